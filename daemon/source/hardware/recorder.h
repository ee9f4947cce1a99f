/*
 * Decides when always-on sampling should hold the CPU's branch recorder. Arithmetic only.
 *
 * The problem. A CPU has one recorder, with one filter. Linux puts a CPU's events on the PMU before
 * a task's, so an event that conflicts with perfd's opens without an error and never runs. Where
 * two do run, the filter of the later one thins the stacks of both.
 *
 * The rule. perfd gives way. As soon as BPF sees another tool's event that wants branches (a
 * *rival*), perfd closes its events and samples with a timer, without branches. The timer's samples
 * keep looking for rivals, and perfd takes the recorder back once they have seen none for
 * `wait_ns`. That wait doubles if perfd has to give way again soon.
 *
 * Holding the recorder for a few milliseconds each second would need no watching. It was rejected
 * because it wakes idle CPUs, and leaves most moments without branches on a machine that nobody
 * else profiles.
 */
#pragma once

#include "source/hardware/pmu.h"
#include "source/settings.h"

#define RECORDER_WAIT_MIN_NS (5 * NS_PER_S)
#define RECORDER_WAIT_MAX_NS (320 * NS_PER_S)

/* The share of the machine that wiping the recorder at context switches may take. */
#define WIPE_BUDGET 0.002

struct recorder {
	enum recorder_state state;
	struct pmu pmu;	   /* Valid unless `state` is RECORDER_UNUSED. */
	const char *fault; /* If set, why another source runs although the hardware was wanted. */
	uint64_t n_handovers;

	uint64_t judged_ns;
	enum recorder_state trouble; /* The latest: shared or lost. */
	uint64_t trouble_ns;
	uint64_t wait_ns; /* From `trouble_ns` until perfd takes the recorder back; or 0. */
	double debt_ns;	  /* What wipes have cost a CPU beyond the budget. */
};

/* What has happened since the last judgement. */
struct recorder_signs {
	bool has_rival;
	bool is_lost;
	bool is_borrowed; /* A tap uses a recorder that serves only one event. */
	double wipe_ns;	  /* On the average CPU. */
};

/* Returns the state that @recorder should be in. The caller brings that about, and sets `state`. */
enum recorder_state recorder_judge(struct recorder *recorder, struct recorder_signs signs,
				   uint64_t time_ns);

static inline bool recorder_is_contested(const struct recorder *recorder)
{
	return recorder->state == RECORDER_SHARED || recorder->state == RECORDER_LOST;
}
