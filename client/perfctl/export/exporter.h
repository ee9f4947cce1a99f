/*
 * Turns a selection into a file in any format.
 *
 * The problem. `export`, `record` and `optimize` all write profiles, and a profile for the wrong
 * build, or without source lines, fails silently in the compiler.
 *
 * The data. An exporter fetches a recording file from /v1/export, adds it up into a struct
 * profile_data, settles on a binary (choice.h), checks it, and calls the format's write():
 *
 *	CLEANUP(exporter_deinit) struct exporter exporter = { format_find("pprof") };
 *	int r = exporter_fetch(&exporter, client, selection) ?: exporter_write(&exporter, file);
 *
 * The invariants.
 *  - Functions return 0 or a negative errno, which exporter_error() explains. delivery.h prints.
 *  - A binary that the format cannot use is an error. One that gives a poorer profile is a
 *    `caveat`.
 *
 * Writing the formats in the daemon was rejected: they need the user's binaries, DWARF and
 * converters, which a root daemon should not open or run.
 */
#pragma once

#include "perfctl/client.h"
#include "perfctl/export/choice.h"

struct exporter {
	const struct format *format;
	struct profile_data data; /* The caller may set its `options`. */
	struct leads leads;	  /* The caller may add to these. */

	bool is_focused;
	struct problem caveat;	/* What the binary lacks, or another reason to doubt the file. */
	struct problem printed; /* For the caller: the caveat that it last showed. */
};

void exporter_deinit(struct exporter *exporter);

/*
 * Says which binary the file is for, and refuses one that the format cannot use. Without this, a
 * format that needs one gets the one that choose_binary() finds.
 */
int exporter_open_binary(struct exporter *exporter, const char *path);

/* Checks that a converter is there, if the format needs one. */
int exporter_check_tool(struct exporter *exporter);

/*
 * Gets the samples that the parameters of @selection choose. If the call itself failed, returns
 * -EREMOTEIO, and client_response() also says why.
 */
int exporter_fetch(struct exporter *exporter, struct client *client, struct call selection);

/* Settles which binary and which samples the file will hold. Returns -ENODATA if there are none. */
int exporter_focus(struct exporter *exporter);

/* Does exporter_focus(), unless that has been done. The caller checks @file for errors. */
int exporter_write(struct exporter *exporter, FILE *file);

static inline const char *exporter_error(const struct exporter *exporter, int error)
{
	return problem_text(&exporter->data.problem, error);
}

/*
 * Under $DEBUGINFOD_URLS, fetches the debug file of the binary at @path, if that lacks source lines
 * and the format has a use for them. Call it before the binary is opened.
 */
void exporter_fetch_debug_file(const struct exporter *exporter, const char *path);
