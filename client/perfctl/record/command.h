/*
 * Runs the command that is being recorded, and waits until it exits or a signal comes. It gets
 * perfctl's descriptors, signal mask and dispositions as they came, and stays in its process group.
 * perfctl is a subreaper (PR_SET_CHILD_SUBREAPER), so it can list what the command leaves running.
 */
#pragma once

#include <signal.h>
#include <sys/wait.h>

#include "util.h"

#define PIDS_MAX 256

struct pids {
	pid_t items[PIDS_MAX];
	size_t n;
};

static inline int shell_status(int wait_status)
{
	return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

struct command {
	bool prints_to_stderr; /* The caller may set it, if standard output is for the profile. */
	pid_t pid;	       /* 0 unless it is running. */
	bool has_exited;
	bool was_interrupted;
	int exit_status; /* As a shell gives it. */
	sigset_t awaited;
	sigset_t old_mask;
	sighandler_t old_on_child;
	struct pids
		inherited; /* Children that perfctl had before, as a shell's `2> >(tee)` makes. */
};

/*
 * From now on, the signals that would end perfctl wait for command_wait(). SIGPIPE is blocked, so
 * that a reader of perfctl's messages cannot cost the recording by going away.
 */
void command_init(struct command *command);

/* Returns 0 once the program has been executed, or a negative errno. */
int command_start(struct command *command, char **arguments);

/*
 * Waits up to @timeout_ns for the command to exit, or for a signal. One that was sent to perfctl
 * alone is passed on. There need be no command.
 */
void command_wait(struct command *command, uint64_t timeout_ns);

/* Lists the processes that stem from the command and still run, parents first, as many as fit. */
void command_list_family(const struct command *command, struct pids *ret);

/* Undoes command_init()'s signal mask, once the command has exited. */
void command_finish(struct command *command);
