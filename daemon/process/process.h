/*
 * A process: a pid and a start time. It stays the same process across exec, with a new image.
 *
 * Its owner is the one user who matched its real, effective and saved uid, with it dumpable,
 * whenever perfd looked at its current image. If there is no such user, it is root's alone.
 */
#pragma once

#include "process/shared.h"

#define ANCESTORS_MAX 3

/* A process from which this one was forked, directly or not, with no exec since. */
struct ancestor {
	pid_t pid;
	pid_t inner_pid;	/* Or 0 if unknown. */
	uint64_t image_file_ns; /* Its process_image_file_ns(). */
};

struct process {
	/* Each belongs to a later stage, and is NULL until that stage needs it. */
	struct feed *feed;
	struct process_maps *maps;
	struct process_regions *regions;

	struct process *prev, *next; /* Among all that the table lists. */
	pid_t pid;
	pid_t parent;
	pid_t inner_pid; /* In its own pid namespace, or 0 if unknown. */
	pid_t last_tid;	 /* The thread that was last sampled. */
	uid_t uid;
	uid_t euid;
	uid_t owner; /* UID_UNKNOWN until it is first looked at. */
	uint32_t mount_namespace;
	char comm[16]; /* Empty if unknown. */
	char *exe;
	struct cgroup *cgroup;
	struct address_space *space;

	int64_t start_time_ms;	/* Since 1970, or 0 if unknown. */
	int64_t end_time_ms;	/* The same, once it has exited. */
	uint64_t start_ns;	/* On CLOCK_BOOTTIME, or 0 if unknown. */
	uint64_t image_ns;	/* On CLOCK_MONOTONIC: its fork or its last exec. */
	uint64_t image_file_ns; /* The time of day that this was then, or 0. */
	uint64_t exit_ns;
	uint64_t exec_id;	    /* As its last sample had it, or 0. */
	struct ancestor *ancestors; /* Nearest first, and up to ANCESTORS_MAX; or NULL. */
	uint8_t n_ancestors;

	bool exited;
	bool leader_exited;
	bool stale;	     /* Its mappings have to be read from /proc. */
	bool start_exact;    /* `start_ns` comes from a sample. */
	bool new_image;	     /* `owner` is that of an earlier image. */
	bool awaits_program; /* Its next file mapping is its program. */
	bool knows_program;  /* `exe` is more than a guess from `comm`. */
	bool runs_loader; /* It has executed the dynamic linker, and `exe` is what that loaded. */
	bool listed;

	unsigned int n_refs;
	struct process_table *table;
	uint64_t next_scan_ns;
	struct job scan;
	struct process **queue; /* The table's list that it is on, if any. */
	struct process *queue_prev, *queue_next;
	struct holding retirement; /* Its place among the table's `exited`. */
	UT_hash_handle hh;
};

/* Whether it has exited and its last sample is in. */
static inline bool process_has_retired(const struct process *process)
{
	return process->retirement.holder || !process->listed;
}

static inline struct process *process_ref(struct process *process)
{
	process->n_refs++;
	return process;
}

void process_unref(struct process *process);
DEFINE_CLEANUP(struct process *, process_unref)

static inline bool process_is_owned_by(const struct process *process, uid_t uid)
{
	return process->owner != UID_UNKNOWN && process->owner == uid;
}

/* Takes in what a sample, or /proc, says about who the process is. */
void process_observe(struct process *process, const struct task_stamp *stamp);

/* The same from /proc, now. It does not block, and does nothing after exit. */
void process_observe_now(struct process *process);

/* How a reader finds the process's files. */
struct target process_target(const struct process *process);

/* A job, without its type, that touches the process's files. */
struct job process_job(const struct process *process);

/* @queue is one of its table's lists, or NULL. */
void process_move_to_queue(struct process *process, struct process **queue);

void process_set_exited(struct process *process, uint64_t time_ns);

/* The same, unless it has exited already. It moves to `leaving`, to wait for its last samples. */
void process_mark_exited(struct process *process, uint64_t time_ns);

void process_set_start(struct process *process, uint64_t boottime_ns);

/*
 * The earliest mtime that a file can have which its present program has written. After a suspend or
 * a step of the clock, that is by the clock as it was then or as it is now, whichever is earlier.
 */
uint64_t process_image_file_ns(const struct process *process);
void process_set_comm(struct process *process, const char *comm);

/* Forgets the old image's mappings. */
void process_begin_image(struct process *process, uint64_t time_ns);

void process_add_mapping(struct process *process, const struct mapping_event *event);

/* Forgets the mappings, to read them from /proc when they are next needed. */
void process_invalidate(struct process *process);

/* Has a reader fill in what is missing from /proc, unless one did within RESCAN_INTERVAL_NS. */
void process_scan(struct process *process, uint64_t time_ns);

/* Whether a process that started at @boottime_ns must be a later holder of the same pid. */
static inline bool process_started_before(const struct process *process, uint64_t boottime_ns)
{
	/* /proc gives the start only to a clock tick. A sample gives it exactly. */
	uint64_t slack_ns = process->start_exact ? 0 : 10 * NS_PER_MS;

	return process->start_ns && boottime_ns > process->start_ns + slack_ns;
}
