/* How exports spell a frame, for formats that have only a line of text for it. */
#pragma once

#include "profile/labels.h"

/*
 * Returns the function's name, with its offset if its file has another of that name; or else the
 * module in brackets. The caller frees it. NULL without memory.
 */
char *frame_name(const struct label *label);

/* Puts '?' for control characters and for bytes that are not UTF-8, in place. Returns @text. */
char *frame_name_clean(char *text);
