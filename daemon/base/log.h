/* Diagnostics on stderr, with priorities where stderr is the journal. */
#pragma once

#include <syslog.h>

#include "util.h"

void log_set_level(int level);

/* Control characters in the message are replaced, so it may hold other people's names. */
void log_message(int level, const char *format, ...) PRINTF(2);

#define log_debug(...) log_message(LOG_DEBUG, __VA_ARGS__)
#define log_info(...) log_message(LOG_INFO, __VA_ARGS__)
#define log_warning(...) log_message(LOG_WARNING, __VA_ARGS__)
#define log_error(...) log_message(LOG_ERR, __VA_ARGS__)

/* Logs an error and yields @error, for `return log_failure(r, ...)`. */
#define log_failure(error, ...) \
	({ \
		int error_ = (error); \
		log_error(__VA_ARGS__); \
		error_; \
	})
