#include "perfctl/profile/command.h"

#include <fcntl.h>
#include <sys/wait.h>

void command_init(struct command *command)
{
	static const int endings[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };

	*command = (struct command){ .old_on_child = signal(SIGCHLD, SIG_DFL) };
	sigemptyset(&command->awaited);
	sigaddset(&command->awaited, SIGCHLD);
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
		struct sigaction action;

		/* A blocked signal is queued even if it is ignored, which would defeat nohup. */
		if (sigaction(endings[i], NULL, &action) == 0 &&
		    (action.sa_handler != SIG_IGN || endings[i] != SIGHUP))
			sigaddset(&command->awaited, endings[i]);
	}
	sigprocmask(SIG_BLOCK, &command->awaited, &command->old_mask);
}

static _Noreturn void become(const struct command *command, char **arguments, int error_fd)
{
	signal(SIGCHLD, command->old_on_child);
	sigprocmask(SIG_SETMASK, &command->old_mask, NULL);
	execvp(arguments[0], arguments);
	_exit(write(error_fd, &(int){ errno }, sizeof(int)) < 0 ? 126 : 127);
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
	pid = fork();
	if (pid < 0)
		return -errno;
	if (pid == 0)
		become(command, arguments, writer);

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

	if (number > 0 && number != SIGCHLD) {
		command->was_interrupted = true;

		/* What the terminal sends, it sends to the command as well. */
		if (command->pid && info.si_code != SI_KERNEL && info.si_pid != command->pid)
			kill(command->pid, number);
	}
	if (command->pid && waitpid(command->pid, &status, WNOHANG) == command->pid) {
		command->pid = 0;
		command->has_exited = true;
		command->exit_status =
			WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
	}
}
