/* Commands that are printed for users to run. */
#pragma once

#include <stdio.h>

/* Writes a space, and @word so that a POSIX shell reads it as it is. */
void shell_put_word(FILE *out, const char *word);
