/*
 * What every source yields: samples, and the events that say whose code they hit.
 *
 * Calls come in time order, on CLOCK_MONOTONIC for a live source and on the perf.data's clock for a
 * replay. Pids are those of perfd's pid namespace; a live source passes on nothing from outside it.
 * Pointers are valid for the call only.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/build_id.h"
#include "record.h"

/* Mappings of the kernel and its modules carry this pid, as they do in perf.data. */
#define PID_KERNEL ((pid_t)-1)

/* Addresses, innermost first: an instruction's, then return addresses. */
struct chain {
	const uint64_t *addresses;
	size_t n;
	bool is_cut; /* The kernel has stopped at its limit on depth. */
};

/* A part of a thread's stack. Its address and size are multiples of 8. */
struct stack_piece {
	uint64_t address;
	size_t size;
	const void *bytes;
};

/* An x86-64 thread as it was in user mode, to be unwound. */
struct user_stack {
	uint64_t registers[17]; /* By DWARF's numbers, with the instruction pointer last. */
	struct window_return returned;
	bool is_in_system_call;
	bool is_32_bit;
	const struct stack_piece *pieces;
	size_t n_pieces;
};

struct sample {
	uint64_t time_ns;
	uint64_t ip;
	uint64_t cpu_ns; /* The CPU time that the sample stands for, or 0 if that is unknown. */
	pid_t pid;
	pid_t tid;
	uint32_t recording; /* The recording that it belongs to, or 0 for always-on sampling. */
	bool kernel;
	bool is_window; /* Its branches come after `ip`, and include those that fell through. */
	const struct task_stamp *stamp; /* NULL if the source knows nothing of the task. */
	const char *thread;		/* Its name, or NULL if that is the process's. */
	const struct branch *branches;	/* Oldest first. May hold empty and wrong-path entries. */
	size_t n_branches;

	/* Call stacks that the kernel has walked. Either may be empty. */
	struct chain kernel_chain;
	struct chain user_chain;
	const struct user_stack *user_stack; /* Or NULL. It takes the place of `user_chain`. */
};

/* An executable mapping. It replaces whatever it overlaps. */
struct mapping_event {
	uint64_t time_ns;
	pid_t pid;
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	dev_t device; /* These three are 0 where the record has none. */
	uint64_t inode;
	uint64_t generation;
	struct build_id build_id; /* If the source knows it. */
	/* It may be from another machine, so only the build id identifies the file. */
	bool is_foreign;
	const char *path; /* As the kernel gives it: a path, "//anon", "[vdso]" and so on. */
};

/* The kernel has made or removed code at run time, such as a BPF program's. */
struct kernel_code_event {
	uint64_t time_ns;
	uint64_t start;
	uint64_t size;
	const char *name;
	bool is_removed;
};

/* About a process, not a thread. */
struct task_event {
	enum {
		TASK_FORK,	  /* A new process, made by `parent`. */
		TASK_EXEC,	  /* With its new `comm`. */
		TASK_RENAME,	  /* The leader has a new `comm`. */
		TASK_LEADER_EXIT, /* Other threads may live on. */
	} kind;
	uint64_t time_ns;
	pid_t pid;
	pid_t parent;
	const char *comm;
};

struct sink {
	void *context;
	void (*sample)(void *context, const struct sample *sample);
	void (*mapping)(void *context, const struct mapping_event *event);
	void (*task)(void *context, const struct task_event *event);

	void (*kernel_code)(void *context, const struct kernel_code_event *event);

	/* Mapping or task events may have been lost since the last call of any kind. */
	void (*lost)(void *context);

	/* Everything up to @time_ns has been delivered. */
	void (*batch_end)(void *context, uint64_t time_ns);

	/* For a replay: returns once the sink has dealt with all that it was given. */
	void (*settle)(void *context);

	/*
	 * For a replay: copies up to @size bytes of code from the local file that is mapped at
	 * @address, if its build id matches. Returns how many, or a negative errno. It may block.
	 */
	ssize_t (*read_code)(void *context, pid_t pid, uint64_t address, void *buffer, size_t size);
};
