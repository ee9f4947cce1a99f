/* The file formats that optimizers and viewers read. docs/profiles.md gives each one's grammar. */
#pragma once

#include "perfctl/profile/catalog.h"

/* What there is to write. */
struct profile_data {
	const struct catalog *catalog;
	struct image image; /* Not open if the format takes all binaries, and none was named. */
	const char *sampled_path; /* Where that binary was when perfd first saw it, or NULL. */
	struct arcs branches;	  /* Both are of that image, merged, and lie within its code. */
	struct arcs samples;
};

struct format {
	const char *name;
	bool takes_all_binaries; /* It shows samples, and needs no branches. */

	/* Returns 0, a negative errno, or an exit status for a failure that it has reported. */
	int (*write)(const struct profile_data *data, FILE *file);

	/* The program that reads it, and its arguments, in which FILE and BINARY get replaced. */
	const char *consumer;
	const char *arguments;

	/* What the consumer needs in the binary, and what to say if that is missing. */
	const char *needed_section;
	const char *advice;
};

extern const struct format format_bolt, format_llvm, format_autofdo, format_autofdo_offsets;
extern const struct format format_perf_script, format_pprof;

#define FORMAT_NAMES "bolt, llvm, autofdo, autofdo-offsets, perf-script or pprof"
#define ADVICE_DEBUG_INFO "has no debug information, which its consumer needs: compile with -g"

/* Whatever its letter case. NULL if there is none. */
const struct format *format_find(const char *name);

/* Whether @entry belongs in the file. A binary's JIT code does if the format can hold it. */
bool profile_data_includes(const struct profile_data *data, const struct format *format,
			   json_object *entry);

/* Leaves out of @data what does not lie in its image's code, and merges the rest. */
int profile_data_clean(struct profile_data *data);

/* How the text formats of llvm-profgen and AutoFDO write a place. */
typedef uint64_t (*place_fn)(const struct image *image, uint64_t offset);

/* Their sections: the number of lines, then `start-end:count` or `from->to:count` on each. */
int format_write_ranges(const struct profile_data *data, place_fn place, FILE *file);
int format_write_edges(const struct profile_data *data, place_fn place, FILE *file);
