/*
 * What every source yields: samples, and the events that say whose code they hit.
 *
 * Calls come in time order, on CLOCK_MONOTONIC for a live source and on the recording's clock for
 * a replay. Pids are those of perfd's pid namespace; a live source passes on nothing from outside
 * it. Pointers are valid for the call only.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "record.h"

/* Mappings of the kernel and its modules carry this pid, as they do in perf.data. */
#define PID_KERNEL ((pid_t)-1)

#define BUILD_ID_MAX 20

struct build_id {
	uint8_t size; /* 0 if there is none. */
	uint8_t bytes[BUILD_ID_MAX];
};

/* A branch that was seen @count times, each time followed by the same one. */
struct counted_branch {
	struct branch branch; /* Without its cycles. May be an empty or wrong-path entry. */
	struct branch next;   /* Of its flags, only the type. Empty if none is known. */
	uint64_t count;
	uint64_t cycles;
};

struct sample {
	uint64_t time_ns;
	uint64_t ip;
	uint64_t cpu_ns; /* The CPU time that the sample stands for, or 0 if that is unknown. */
	pid_t pid;
	pid_t tid;
	uint32_t recording; /* The recording that it belongs to, or 0 for always-on sampling. */
	bool kernel;
	const struct task_stamp *stamp; /* NULL in a replay. */
	const struct branch *branches;	/* Oldest first. May hold empty and wrong-path entries. */
	size_t n_branches;

	/*
	 * A replay adds up what is equal. Then `counted` is not NULL, and takes the place of
	 * `branches`. It holds branches of any of the process's samples.
	 */
	uint32_t n_repeats; /* Further samples at `ip`, which `cpu_ns` includes. */
	const struct counted_branch *counted;
	size_t n_counted;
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
	struct build_id build_id; /* In a replay: from the record or from the file's table. */
	const char *path; /* As the kernel gives it: a path, "//anon", "[vdso]" and so on. */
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

	/* Mapping or task events may have been lost since the last call of any kind. */
	void (*lost)(void *context);

	/* Everything up to @time_ns has been delivered. */
	void (*batch_end)(void *context, uint64_t time_ns);

	/*
	 * For a replay: copies up to @size bytes of code from the local file that is mapped at
	 * @address, if its build id matches. Returns how many, or a negative errno. It may block.
	 */
	ssize_t (*read_code)(void *context, pid_t pid, uint64_t address, void *buffer, size_t size);
};
