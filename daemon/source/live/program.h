/* The BPF program that takes samples, and the kind of event that runs it. */
#pragma once

#include "event_role.h"
#include "source/hardware/pmu.h"
#include "source/live/tsc.h"
#include "source/settings.h"

/* The maps that programs share with the daemon. They outlive a reload, as a tap does. */
struct shared_maps {
	int rings_fd;
	int lost_fd;
	int room_fd;
	int watches_fd;
	int tsc_fd;
	size_t n_cpus;
	const volatile uint64_t *n_lost;	       /* By channel. */
	struct ring_room *rooms;		       /* By ring. */
	const volatile struct recorder_watch *watches; /* By CPU. */
	struct tsc_lines *tsc_lines;
};

#define SHARED_MAPS_NONE \
	((struct shared_maps){ \
		.rings_fd = -1, .lost_fd = -1, .room_fd = -1, .watches_fd = -1, .tsc_fd = -1 })

/* Logs why if it fails. As the first use of BPF, it also says if this machine cannot run perfd. */
int shared_maps_init(struct shared_maps *maps, size_t n_cpus);
void shared_maps_deinit(struct shared_maps *maps);

struct program;

/*
 * Loads the hardware source for @pmu; or, if that is NULL, the best other that @settings allow.
 * Logs why if it fails.
 */
int program_new(const struct source_settings *settings, const struct shared_maps *maps,
		const struct pmu *pmu, struct program **ret);
struct program *program_ref(struct program *program);
void program_unref(struct program *program);
DEFINE_CLEANUP(struct program *, program_unref)

enum source_kind program_kind(const struct program *program);

/* Why it takes plain samples where the software source was wanted, or else NULL. */
const char *program_shortcoming(const struct program *program);

/* How an event is to run a program. */
struct attachment {
	bool on_timer; /* And not on the PMU. Only the hardware source has the choice. */
	uint64_t period;
	uint64_t tag; /* An EVENT_TAG(), with ROLE_* bits. */
};

/* Adds disabled events that run @program for @target. A thread's are inherited by its children. */
int program_attach(const struct program *program, struct event_target target,
		   struct attachment attachment, struct event_set *set);

/* What to do about a failure to open an event or to load a program, or else "". */
const char *remedy_for(int error);
