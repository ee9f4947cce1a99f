/* The real BPF program, loaded into the kernel as the daemon loads it, but without the daemon. */
#pragma once

#include <linux/perf_event.h>

#include "record.h"
#include "util.h"

struct loaded;

/* @on_window gets each user-mode sample, whose branches follow it. Exits if loading fails. */
struct loaded *loaded_new(unsigned int window_instructions,
			  void (*on_window)(const struct sample_record *record, void *context),
			  void *context);
void loaded_free(struct loaded *loaded);

/* Opens an event on the thread @tid, with the program attached. Returns its fd, or -errno. */
int loaded_attach(struct loaded *loaded, struct perf_event_attr *attr, pid_t tid);

/* Passes on the windows that have arrived. */
void loaded_drain(struct loaded *loaded);

/* How many instructions the verifier went through. Its limit is a million. */
unsigned int loaded_verified_instructions(const struct loaded *loaded);
