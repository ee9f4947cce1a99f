/* One CPU's rings and its always-on sampling event. */
#pragma once

#include <systemd/sd-event.h>

#include "source/live/host.h"
#include "source/live/intake.h"
#include "source/live/program.h"
#include "source/live/ring.h"

struct cpu;

/* What all CPUs share. */
struct cpu_context {
	sd_event *event;
	const struct shared_maps *maps;
	struct intake *intake;
	/* Called when a ring must be read before the tick. */
	void (*filling)(struct cpu_context *context);

	/* Sees each record of either ring, after the intake has. */
	void (*taken)(struct cpu *cpu, const struct perf_event_header *record);
};

struct cpu {
	struct cpu_context *context;
	int number;
	struct ring rings[RINGS_PER_CPU];
	sd_event_source *wakeups[RINGS_PER_CPU];
	struct event_set events; /* Empty if the CPU is not sampled. */
	struct cpu_activity activity;
	struct event_reading last_reading; /* Of the sampling event, if it is the PMU's. */
	uint64_t generation;		   /* host_cpu_generation(), when it was opened. */
	bool hung_up;
	int last_error;
};

static inline bool cpu_is_open(const struct cpu *cpu)
{
	return cpu->rings[0].control;
}

/* Opens a ring, or replaces one. Whatever was still in the old one is dropped. */
int cpu_open_ring(struct cpu *cpu, bool for_taps, size_t size);
void cpu_close_ring(struct cpu *cpu, bool for_taps);
void cpu_close(struct cpu *cpu);

/* Takes over the disabled @events, closes those that it had, and starts the new ones. */
void cpu_start_sampling(struct cpu *cpu, struct event_set *events);

/* Whether the CPU has been offline since it was opened, which stops its events for good. */
bool cpu_is_dead(const struct cpu *cpu);

/* The share of its always-on ring that has not been read. */
double cpu_ring_fill(struct cpu *cpu);

/* A ring_handler for rings of CPUs. */
void cpu_take_record(struct ring *ring, const struct perf_event_header *record, uint64_t time_ns);
