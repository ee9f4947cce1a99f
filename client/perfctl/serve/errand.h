/*
 * Runs one of perfctl's own commands for the dashboard, in a process of its own. So the page shows
 * exactly what the command does, and a binary that crashes its parser costs only that request.
 */
#pragma once

#include "perfctl/verb.h"

#define ERRAND_WORDS_MAX 32

struct errand {
	char *words[ERRAND_WORDS_MAX + 1];
	size_t n_words;
	bool failed;

	struct buffer output;
	char notes[2048]; /* The command's standard error, as one terminal-safe line. */
};

void errand_deinit(struct errand *errand);

/* Adds one word to the command line. */
void errand_add(struct errand *errand, const char *format, ...) PRINTF(2);

/* Runs it against @invocation's perfd. Returns 0, or -EIO with the cause in `notes`. */
int errand_run(struct errand *errand, const struct invocation *invocation);
