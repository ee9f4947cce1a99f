/* What the kernel says about this machine's CPUs and limits. */
#pragma once

#include "util.h"

/* Sets `flags[cpu]` for each CPU below @n_cpus in a list such as "0-3,8". Others are left alone. */
void cpu_list_parse(const char *list, bool *flags, size_t n_cpus);

/* The files that are read every second stay open. */
struct host {
	size_t n_cpus; /* One more than the highest possible CPU. */
	bool *online;
	bool *isolated; /* By isolcpus= or nohz_full=. */
	unsigned int max_sample_rate_hz;
	int online_fd;
	int sample_rate_fd;
};

int host_init(struct host *host);
void host_deinit(struct host *host);

/* Rereads which CPUs are online, and kernel.perf_event_max_sample_rate. */
int host_refresh(struct host *host);

/* The time that the online CPUs have not been idle, leaving out isolated ones unless asked. */
int host_busy_ns(const struct host *host, bool with_isolated, uint64_t *ret);

/* Measures what one timer interrupt costs the code that it interrupts. Takes 2 ms. */
uint64_t host_interrupt_cost_ns(void);
