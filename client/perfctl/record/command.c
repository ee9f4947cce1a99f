#include "perfctl/record/command.h"

#include <fcntl.h>
#include <sys/prctl.h>

#include "perfctl/word.h"

void command_init(struct command *command)
{
	static const int signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2 };
	sigset_t blocked;

	*command = (struct command){ .old_on_child = signal(SIGCHLD, SIG_DFL) };
	sigemptyset(&command->awaited);
	sigaddset(&command->awaited, SIGCHLD);
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
		struct sigaction action;

		/* A blocked signal is queued even if it is ignored, which would defeat nohup. */
		if (sigaction(signals[i], NULL, &action) == 0 &&
		    (action.sa_handler != SIG_IGN || signals[i] != SIGHUP))
			sigaddset(&command->awaited, signals[i]);
	}
	blocked = command->awaited;
	sigaddset(&blocked, SIGPIPE);
	sigprocmask(SIG_BLOCK, &blocked, &command->old_mask);
}

static _Noreturn void execute(const struct command *command, char **arguments, int error_fd)
{
	signal(SIGCHLD, command->old_on_child);
	sigprocmask(SIG_SETMASK, &command->old_mask, NULL);
	if (command->prints_to_stderr)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	execvp(arguments[0], arguments);
	_exit(write(error_fd, &(int){ errno }, sizeof(int)) < 0 ? 126 : 127);
}

static bool has_pid(const struct pids *pids, pid_t pid)
{
	for (size_t i = 0; i < pids->n; i++)
		if (pids->items[i] == pid)
			return true;
	return false;
}

/* A process's children are listed by the thread that made them. */
static void add_children(pid_t parent, const struct pids *ignored, struct pids *pids)
{
	CLEANUP(closedirp) DIR *tasks = opendir(WORD("/proc/%d/task", parent));
	CLEANUP(freep) char *word = NULL;
	const struct dirent *task;
	size_t capacity = 0;

	while (tasks && (task = readdir(tasks))) {
		CLEANUP(fclosep)
		FILE *file = fopen(WORD("/proc/%d/task/%s/children", parent, task->d_name), "re");

		while (file && pids->n < PIDS_MAX && getdelim(&word, &capacity, ' ', file) > 0) {
			pid_t pid = (pid_t)strtol(word, NULL, 10);

			if (!has_pid(ignored, pid))
				pids->items[pids->n++] = pid;
		}
	}
}

void command_list_family(const struct command *command, struct pids *ret)
{
	ret->n = 0;
	add_children(getpid(), &command->inherited, ret);
	for (size_t i = 0; i < ret->n; i++)
		add_children(ret->items[i], &command->inherited, ret);
}

int command_start(struct command *command, char **arguments)
{
	CLEANUP(closep) int reader = -1, writer = -1;
	int ends[2], error;
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return -errno;
	reader = ends[0];
	writer = ends[1];
	add_children(getpid(), &(struct pids){}, &command->inherited);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	pid = fork();
	if (pid < 0)
		return -errno;
	if (pid == 0)
		execute(command, arguments, writer);

	closep(&writer);
	if (read(reader, &error, sizeof(error)) == sizeof(error)) {
		waitpid(pid, NULL, 0);
		return -error;
	}
	command->pid = pid;
	return 0;
}

void command_wait(struct command *command, uint64_t timeout_ns)
{
	struct timespec timeout = { timeout_ns / NS_PER_S, timeout_ns % NS_PER_S };
	siginfo_t info;
	int number = sigtimedwait(&command->awaited, &info, &timeout), status;
	pid_t pid;

	if (number > 0 && number != SIGCHLD) {
		command->was_interrupted |= number != SIGUSR1 && number != SIGUSR2;

		/* What the terminal sends, it sends to the command as well. */
		if (command->pid && info.si_code != SI_KERNEL && info.si_pid != command->pid)
			kill(command->pid, number);
	}
	while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
		if (pid != command->pid)
			continue;
		command->pid = 0;
		command->has_exited = true;
		command->exit_status = shell_status(status);
	}
}

void command_finish(struct command *command)
{
	prctl(PR_SET_CHILD_SUBREAPER, 0);
	sigprocmask(SIG_SETMASK, &command->old_mask, NULL);
}
