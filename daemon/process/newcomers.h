/*
 * Looks at new programs while they still run.
 *
 * Events are read ten times a second, and by then a test program may have been deleted, or its
 * container gone. So bpf/new_programs.bpf.c wakes the daemon when a program starts that is not part
 * of the installed system. A few milliseconds later its libraries are mapped too, and it is looked
 * at; and twice more for those that it opens by itself.
 */
#pragma once

#include "process/table.h"

#define NEWCOMERS_MAX 64

struct newcomers {
	/* pipeline.c sets these. */
	struct process_table *processes;
	void (*catch_up)(void *context); /* Delivers the source's events up to now. */
	void (*look)(void *context, struct process *process);
	void *context;

	struct bpf_link *link;
	struct ring_buffer *news;
	int news_fd;
	sd_event_source *wakeup;
	sd_event_source *timer;

	uint64_t since_ns; /* Programs that have started since then are looked at. */
	uint64_t looked_ns;
	size_t n_looks; /* Since BPF last reported an exec. */

	pid_t latest[NEWCOMERS_MAX]; /* A ring of the last processes that called exec. */
	size_t n_execs;
};

/* If it fails, programs are looked at only when they are sampled. */
int newcomers_start(struct newcomers *newcomers, sd_event *event);
void newcomers_deinit(struct newcomers *newcomers);

static inline void newcomers_take_exec(struct newcomers *newcomers, const struct process *process)
{
	newcomers->latest[newcomers->n_execs++ % NEWCOMERS_MAX] = process->pid;
}
