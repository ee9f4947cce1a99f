#include "reader/reader.h"

#include <signal.h>
#include <sys/prctl.h>

#include "base/memory.h"

int reader_serve(const reader_task_fn tasks[N_READER_TASKS])
{
	struct reader_message message;
	struct sandbox kept = {};
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	prctl(PR_SET_NAME, "perfd-reader");
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	closefrom(READER_SOCKET_FD + 1);
	memory_prepare();

	for (;;) {
		struct reader_call call = { .kept = &kept,
					    .payload = message.payload,
					    .reply_fd = -1 };
		CLEANUP(fds_close) struct fds given = NO_FDS;
		int r = reader_message_receive(READER_SOCKET_FD, &message, &given);

		if (r < 0)
			return r == -EPIPE ? 0 : r;
		call.request_fd = TAKE_FD(given.of[0]);
		if (message.code >= 0 && message.code < N_READER_TASKS)
			message.code = tasks[message.code](&call);

		r = reader_message_send(READER_SOCKET_FD, &message, call.reply_size,
					(int[]){ call.reply_fd, -1 });
		closep(&call.request_fd);
		closep(&call.reply_fd);
		if (r < 0)
			return r;
	}
}
