/* Formats paths, arguments and command lines. */
#pragma once

#include <limits.h>

#include "util.h"

struct word {
	char text[PATH_MAX + 64];
};

/* Formats text on the stack, with room for one path. It lasts until the enclosing block ends. */
#define WORD(...) word_format(&(struct word){}, __VA_ARGS__)
const char *word_format(struct word *word, const char *format, ...) PRINTF(2);

/* Quotes and joins @words, which end with NULL, for a shell. The result is to be freed, or NULL. */
char *shell_words(const char *const *words);
