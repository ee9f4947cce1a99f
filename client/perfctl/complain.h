/* Messages to the user. Each is one terminal-safe line on stderr. */
#pragma once

#include <stdarg.h>

#include "util.h"

/* Returns EXIT_FAILURE. */
int cli_fail(const char *format, ...) PRINTF(1);
void cli_note(const char *format, ...) PRINTF(1);
void cli_vnote(const char *format, va_list arguments);
