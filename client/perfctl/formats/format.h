/*
 * The file formats that optimizers and viewers read. docs/profiles.md describes each.
 *
 * The problem. Each consumer wants the same counts with other addresses and in another encoding,
 * and needs other sections in the binary.
 *
 * The data. A struct format is a row of properties and callbacks, defined in format_NAME.c. Its
 * write() gets a struct profile_data: call stacks, and one binary's branches as arcs (arcs.h).
 *
 * The invariants.
 *  - Places are file offsets until write() turns them into its consumer's addresses.
 *  - check() needs only the binary, so `record` can refuse before the command runs.
 *
 * Writing only a perf.data, for each consumer's own converter, was rejected: perfd keeps counts and
 * not samples, so branch stacks would have to be made up, as format_perf_script.c must.
 */
#pragma once

#include "perfctl/formats/profile_data.h"
#include "perfctl/word.h"

enum format_content {
	CONTENT_EVERYTHING, /* A recording file. */
	CONTENT_STACKS,	    /* Samples by call stack, of one binary or of all. */
	CONTENT_BRANCHES,   /* Branches and ranges in one binary. */
};

/* Whether a format's consumer can use a binary. */
enum fitness {
	FIT,
	FIT_BUT_LACKING, /* The file can be written, but will do less good than it could. */
	UNFIT,
};

/* What to do with the file. Each is to be freed, and may be NULL. */
struct next_step {
	char *command; /* For a shell. */
	char *flags;   /* To add to the compiler's. */
};

struct format {
	const char *name;
	const char *media_type;
	enum format_content content;
	bool needs_binary;
	bool needs_lines;  /* It ends up as counts by source line, so code without DWARF is lost. */
	bool has_labels;   /* It tells programs and threads apart. */
	bool has_contexts; /* It uses the call stacks of branches. */

	/* Optional. Unless it returns FIT, @problem says what is missing and how to get it. */
	enum fitness (*check)(const struct image *image, struct problem *problem);

	/* Optional. Finds the converter that write() runs; @image need not be open. */
	char *(*find_tool)(const struct image *image, const struct format_options *options,
			   struct problem *problem);

	/* Returns 0 or a negative errno, and may set the data's `problem`. */
	int (*write)(struct profile_data *data, FILE *file);

	/* Optional. @path is where the file has been written, and is absolute. */
	struct next_step (*next)(const struct profile_data *data, const char *path);
};

extern const struct format format_recording, format_folded, format_pprof, format_go;
extern const struct format format_bolt, format_clang, format_gcc, format_propeller;
extern const struct format format_llvm, format_autofdo, format_autofdo_offsets, format_perf_script;

#define FORMAT_NAMES \
	"perfd, folded, pprof, clang, gcc, go, bolt, propeller, llvm, autofdo, autofdo-offsets " \
	"or perf-script"

#define MEDIA_TEXT "text/plain; charset=utf-8"
#define MEDIA_BINARY "application/octet-stream"

/* Finds a format by name, in any letter case. NULL if there is none. */
const struct format *format_find(const char *name);

/* The rest is for the formats themselves. */

/*
 * These return FIT if there are source lines, and else name the compiler @flags that give them. The
 * first also takes a debug file's lines, and else returns UNFIT. The second is for a converter that
 * the user runs, which reads only the binary itself; it returns FIT_BUT_LACKING.
 */
enum fitness format_require_lines(const struct image *image, const char *flags,
				  struct problem *problem);
enum fitness format_advise_lines(const struct image *image, const char *flags,
				 struct problem *problem);

/*
 * A next step from @words, which end with NULL. An LLVM tool gets the name of its newest version.
 */
struct next_step format_next_command(const char **words);
struct next_step format_next_flags(const char *const *words);

/* What the formats that llvm-profgen reads have in common. @option is its name for the input. */
enum fitness profgen_check(const struct image *image, struct problem *problem);
struct next_step profgen_next(const struct profile_data *data, const char *option,
			      const char *path);

/* Turns a file offset into the address that a text format of llvm-profgen or AutoFDO has. */
typedef uint64_t (*place_fn)(const struct image *image, uint64_t offset);

/*
 * Those formats' sections: the number of lines, then `start-end:count` or `from->to:count` on each.
 */
int format_write_ranges(const struct profile_data *data, place_fn place, FILE *file);
int format_write_edges(const struct profile_data *data, place_fn place, FILE *file);
