/* What the kernel says about this machine's CPUs and limits. */
#pragma once

#include "util.h"

/* Sets `flags[cpu]` for each CPU below @n_cpus in a list such as "0-3,8". Others are left alone. */
void cpu_list_parse(const char *list, bool *flags, size_t n_cpus);

/* Changes each time that @cpu goes offline or returns. Asking does not interrupt that CPU. */
uint64_t host_cpu_generation(int cpu);

/* The files that are read every second stay open. */
struct host {
	size_t n_cpus; /* One more than the highest possible CPU. */
	bool *online;
	bool *isolated; /* By isolcpus= or nohz_full=. */
	unsigned int max_sample_rate_hz;
	uint64_t n_hotplug_hints; /* Changes if a CPU may have gone and come back. */
	int uevents_fd;
	int online_fd;
	int sample_rate_fd;
};

int host_init(struct host *host);
void host_deinit(struct host *host);

/* Rereads which CPUs are online, the hints of hotplug, and kernel.perf_event_max_sample_rate. */
int host_refresh(struct host *host);

/* Since the machine started. */
struct host_activity {
	uint64_t busy_ns; /* Outside idle and guests, leaving out isolated CPUs unless asked. */
	uint64_t n_context_switches;
};

int host_read_activity(const struct host *host, bool with_isolated, struct host_activity *ret);

/* Measures what one timer interrupt costs the code that it interrupts. Takes 2 ms. */
uint64_t host_interrupt_cost_ns(void);
