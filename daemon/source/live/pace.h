/*
 * How often to sample, so that sampling never takes more than 30% of a CPU, and never outruns the
 * daemon. Arithmetic only.
 *
 * The kernel limits the time in PMU interrupts, but not that in a timer's BPF program.
 */
#pragma once

#include "util.h"

#define DUTY_LIMIT 0.30

/* What is left for always-on sampling while taps run. */
#define DUTY_LIMIT_BESIDE_TAPS 0.10

/* What interpreting costs in large programs. */
#define ASSUMED_NS_PER_INSTRUCTION 80

/* What samples cost on one CPU. */
struct load {
	uint64_t n_samples;
	uint64_t busy_ns;
};

static inline void load_add(struct load *load, uint64_t busy_ns)
{
	load->n_samples++;
	load->busy_ns += busy_ns;
}

/* The highest rate up to @wanted_hz at which samples of @cost_ns stay within @duty. At least 1. */
unsigned int pace_limit(unsigned int wanted_hz, double cost_ns, double duty);

/*
 * The rate to go on with. A change interrupts every CPU, so a throttled rate keeps a margin below
 * the limit, and rises only by a clear step, and only if @may_rise.
 */
unsigned int pace_adjust(unsigned int current_hz, unsigned int wanted_hz, double cost_ns,
			 double duty, bool may_rise);

/*
 * The period of an inherited event cannot be changed, so a tap that overspends is paused instead.
 * Adds an interval to @debt_ns, and returns whether the tap should sit out the next one.
 */
bool pace_settle(double *debt_ns, bool is_paused, double busy_ns, uint64_t elapsed_ns);

/* What the daemon finds as it begins a batch. */
struct backlog {
	double fill;	 /* The unread share of the fullest ring. */
	uint64_t age_ns; /* Since the last batch. */
};

/*
 * Holds the rate down while the daemon gets too little CPU time to read all samples. A full ring
 * would lose mappings too, and reading those from /proc again would slow the daemon further.
 */
struct brake {
	unsigned int limit_hz; /* 0 while it is off. */
	uint64_t calm_since_ns;
};

/*
 * Halves or holds the rate by the @backlog at @time_ns, and raises it in steps after calm. Returns
 * the highest rate, up to @wanted_hz, to go on with.
 */
unsigned int brake_update(struct brake *brake, struct backlog backlog, unsigned int current_hz,
			  unsigned int wanted_hz, uint64_t time_ns);

/* Learns how much CPU time a count of a hardware event stands for, as the clock speed varies. */
struct unit_meter {
	double ns_per_unit;
	uint64_t n_units; /* The periods of the samples since the CPUs' busy time was `busy_ns`. */
	uint64_t n_samples;
	uint64_t busy_ns;
};

/* Whether enough has been sampled for unit_meter_update() to be worth its reading. */
bool unit_meter_is_due(const struct unit_meter *meter);

/* With no samples counted, this only starts a new interval. */
void unit_meter_update(struct unit_meter *meter, uint64_t busy_ns);
