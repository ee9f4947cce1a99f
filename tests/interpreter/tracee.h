/* A thread under ptrace, whose memory the native interpreter can read. Failures of ptrace exit. */
#pragma once

#include "native.h"

struct mapping {
	uint64_t start, end;
	uint64_t rights;
	bool is_vvar;
};

struct tracee {
	struct host host;
	pid_t pid; /* Of the process. */
	pid_t tid; /* Of the thread that is stopped. */
	struct user_regs_struct regs;
	struct mapping *mappings;
	size_t n_mappings, mappings_capacity;
	bool read_vvar; /* Since it stopped. The kernel rewrites those pages. */
	int signal;	/* That it is owed when it goes on. */
};

/* The XSAVE area, in the standard layout. */
struct vector_state {
	uint8_t bytes[16384];
	size_t size;
};

bool is_fault(int signal);

/* Keeps us and our children on one CPU, where stepping is fastest and rseq stays still. */
void stay_on_this_cpu(void);

/*
 * Lets @command run for up to @max_us at random, then stops a thread of it in user code. It starts
 * the command whenever that is not running. With @any_thread false it is always the first thread.
 */
void tracee_stop_at_random(struct tracee *tracee, char **command, uint64_t *random, uint64_t max_us,
			   bool any_thread);

/* Stops thread @tid. False if it is gone. */
bool tracee_stop(struct tracee *tracee, pid_t tid);
void tracee_resume(struct tracee *tracee);
void tracee_deinit(struct tracee *tracee);

/* Runs one instruction, and updates `regs`. Returns 0, or the signal that came instead. */
int tracee_step(struct tracee *tracee);

/* Runs it until an int3, and updates `regs`. Returns 0, or the signal of a fault. Others wait. */
int tracee_run_to_trap(struct tracee *tracee);

/* Has it make a system call: the number and four arguments, after which come -1 and 0. */
uint64_t tracee_system_call(struct tracee *tracee, const uint64_t call[5]);

void tracee_write(const struct tracee *tracee, uint64_t address, const void *buffer, size_t size);

/* Returns how many bytes it could read. */
size_t tracee_read(const struct tracee *tracee, void *buffer, uint64_t address, size_t size);

void tracee_set_registers(const struct tracee *tracee);
void tracee_get_vectors(const struct tracee *tracee, struct vector_state *ret);
void tracee_set_vectors(const struct tracee *tracee, struct vector_state *state);

/* The 8 bytes at @offset of a vector register, or a mask register. NULL if the CPU has none. */
uint8_t *vector_word(struct vector_state *state, unsigned int number, unsigned int offset);
uint8_t *mask_word(struct vector_state *state, unsigned int number);
