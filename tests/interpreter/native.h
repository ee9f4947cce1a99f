/* The interpreter, compiled from the same source as the BPF program but for this process. */
#pragma once

#include <sys/user.h>

#include "util.h"
#include "x86/flags.h"

/* Stands in for the page walk and for bpf_probe_read_user(). See x86/memory.h. */
struct host {
	uint64_t (*page)(struct host *host, uint64_t address);
	bool (*read)(struct host *host, void *line, uint64_t address);
};

/* Exits if there is no memory. Release it with free(). */
struct machine *native_new(struct host *host);

void native_start(struct machine *m, const struct user_regs_struct *regs);

/* These return GO_ON or an enum window_end. */
int native_decode(struct machine *m, struct instruction *ret);
int native_step(struct machine *m);

/* Leaves the outcome in `record` and `branches`. */
void native_run(struct machine *m, unsigned int budget);

/* The general register with that number in the instruction set. */
unsigned long long *general_register(struct user_regs_struct *regs, unsigned int number);
