/*
 * Runs other programs on perfctl's behalf, such as llvm-profgen and llvm-bolt. What they read and
 * write lies in memory, so nothing is left behind however perfctl ends.
 */
#pragma once

#include <limits.h>

#include "perfctl/profile/problem.h"

struct scratch {
	FILE *file;
	char path[32]; /* By which a helper can open it. */
};

/* These return 0 or a negative errno. */
int scratch_init(struct scratch *scratch);
void scratch_deinit(struct scratch *scratch);

/* Writes all that @scratch holds to @out. */
int scratch_copy(struct scratch *scratch, FILE *out);

/*
 * The name by which to run one of LLVM's tools, to be freed: @chosen unless that is NULL, else the
 * one of @version if it is installed, else the newest. NULL, with @problem set, if there is none.
 * Debian's @package, with a version added, has the tool.
 */
char *helper_find_llvm(const char *name, const char *package, int version, const char *chosen,
		       struct problem *problem);

/*
 * Runs @arguments, which end with NULL, and waits. Leaves what it printed in @ret_log, to be freed,
 * unless that is NULL. If it fails, @problem has the last lines of that.
 */
int helper_run(const char *const *arguments, char **ret_log, struct problem *problem);

/* Returns a command line that a shell turns back into these words, to be freed; or NULL. */
char *shell_words(const char *const *words);

struct word {
	char text[PATH_MAX + 64];
};

/* Formats one word with a path in it. It lasts as long as the block that the macro stands in. */
#define WORD(...) word_format(&(struct word){}, __VA_ARGS__)
const char *word_format(struct word *word, const char *format, ...) PRINTF(2);
