/* The real BPF program, loaded into the kernel as the daemon loads it, but without the daemon. */
#pragma once

#include <linux/perf_event.h>

#include "source/source.h"

struct loaded;

/*
 * @on_window gets each sample of user mode, and with `kernel_branches` of the kernel too. Its
 * branches follow it. Exits if loading fails.
 */
struct loaded *loaded_new(const struct source_settings *settings,
			  void (*on_window)(const struct sample_record *record, void *context),
			  void *context);
void loaded_free(struct loaded *loaded);

/* Opens an event on the thread @tid, with the program attached. Returns its fd, or -errno. */
int loaded_attach(struct loaded *loaded, struct perf_event_attr *attr, pid_t tid);

/* Samples @command and its children, with no stdout, and returns its exit status. */
int loaded_run(struct loaded *loaded, unsigned int hz, char **command);

/* Passes on the windows that have arrived. */
void loaded_drain(struct loaded *loaded);

/* How many instructions the verifier went through. Its limit is a million. */
unsigned int loaded_verified_instructions(const struct loaded *loaded);

/* Prints the last members of a JSON object. */
void print_window_counts(const struct window_counts *counts, uint64_t busy_ns);
