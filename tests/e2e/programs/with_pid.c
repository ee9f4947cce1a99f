/* with_pid PID COMMAND...: runs the command as that process of this pid namespace. */
#include <linux/sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	pid_t pid = atoi(argv[1]);
	struct clone_args arguments = {
		.exit_signal = SIGCHLD,
		.set_tid = (uintptr_t)&pid,
		.set_tid_size = 1,
	};
	int status;

	if (syscall(SYS_clone3, &arguments, sizeof(arguments)) == 0) {
		execv(argv[2], argv + 2);
		_exit(127);
	}
	return waitpid(pid, &status, 0) != pid || status != 0;
}
