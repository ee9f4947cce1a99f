#include <fcntl.h>
#include <linux/capability.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "reader/reader.h"

#define HEAP_MAX_BYTES (UINT64_C(1) << 30)
#define OUTPUT_MAX_BYTES (UINT64_C(1) << 30)

/* A kept child is not reused after this long idle, and exits by itself after twice that. */
#define KEEP_S 5

/* Anything else fails with EPERM. fstat() is missing on purpose: newfstatat takes paths too. */
static const int allowed_calls[] = {
	SCMP_SYS(read),		SCMP_SYS(pread64),	SCMP_SYS(write),       SCMP_SYS(pwrite64),
	SCMP_SYS(lseek),	SCMP_SYS(brk),		SCMP_SYS(mmap),	       SCMP_SYS(munmap),
	SCMP_SYS(mremap),	SCMP_SYS(madvise),	SCMP_SYS(exit_group),  SCMP_SYS(close),
	SCMP_SYS(recvmsg),	SCMP_SYS(sendmsg),	SCMP_SYS(sigaltstack), SCMP_SYS(setitimer),
	SCMP_SYS(rt_sigaction), SCMP_SYS(rt_sigreturn), SCMP_SYS(_llseek), /* lseek() on POWER. */
};

static int confine(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	int r = 0;

	if (!filter)
		return -ENOMEM;

#ifndef __SANITIZE_ADDRESS__ /* Its shadow memory would count. */
	setrlimit(RLIMIT_DATA, &(struct rlimit){ HEAP_MAX_BYTES, HEAP_MAX_BYTES });
#endif
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ OUTPUT_MAX_BYTES, OUTPUT_MAX_BYTES });

	if (syscall(SYS_capset, &header, none) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0 ||
	    prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
		r = -errno;
	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(allowed_calls); i++)
		r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed_calls[i], 0);
	if (r == 0)
		r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(fcntl), 1,
				     SCMP_A1(SCMP_CMP_EQ, F_GETFD));
	if (r == 0)
		r = seccomp_load(filter);
	seccomp_release(filter);
	return r;
}

static void close_others(int first, int second)
{
	for (int fd = 0; fd < MAX(first, second); fd++)
		if (fd != first && fd != second)
			close(fd);
	closefrom(MAX(first, second) + 1);
}

/* The child is a fork of the reader, so a request can name its parser by its address. */
static void serve_inputs(int socket, int output)
{
	struct timeval patience = { .tv_sec = 2 * KEEP_S };
	struct reader_message message;
	struct fds inputs;
	int confined;
	ssize_t size;

	close_others(socket, output);
	setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	confined = confine();

	while ((size = reader_message_receive(socket, &message, &inputs)) >= 0) {
		if (message.code > 0)
			message.code = confined
					       ?: ((parser_fn)(uintptr_t)message.code)(
							  inputs.of, output, message.payload);
		fds_close(&inputs);
		reader_message_send(socket, &message, size, NO_FDS.of);
	}
}

void sandbox_stop(struct sandbox *sandbox)
{
	if (sandbox->pid == 0)
		return;
	kill(sandbox->pid, SIGKILL);
	waitpid(EXCHANGE(sandbox->pid, 0), NULL, 0);
	closep(&sandbox->socket);
	closep(&sandbox->output);
}

static int sandbox_start(struct sandbox *sandbox)
{
	CLEANUP(closep)
	int output = memfd_create("perfd-reply", MFD_CLOEXEC), ours = -1, theirs = -1;
	int pair[2];
	pid_t pid;

	if (output < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return -errno;
	ours = pair[0];
	theirs = pair[1];

	pid = fork();
	if (pid < 0)
		return -errno;
	if (pid == 0) {
		serve_inputs(theirs, output);
		_exit(0);
	}
	*sandbox = (struct sandbox){ pid, TAKE_FD(ours), TAKE_FD(output) };
	return 0;
}

static int sandbox_run(struct sandbox *sandbox, struct reader_call *call, const int inputs[2],
		       parser_fn parse, void *state, size_t state_size)
{
	CLEANUP(fds_close) struct fds unasked = NO_FDS;
	struct reader_message message;

	closep(&call->reply_fd);
	call->reply_fd = fcntl(sandbox->output, F_DUPFD_CLOEXEC, 0);
	if (call->reply_fd < 0 || ftruncate(sandbox->output, 0) < 0 ||
	    lseek(sandbox->output, 0, SEEK_SET) < 0)
		return -errno;

	message.code = (uintptr_t)parse;
	memcpy(message.payload, state, state_size);
	if (reader_message_send(sandbox->socket, &message, state_size, inputs) < 0 ||
	    reader_message_receive(sandbox->socket, &message, &unasked) != (ssize_t)state_size) {
		sandbox_stop(sandbox);
		return -EBADMSG;
	}
	if (message.code >= 0)
		memcpy(state, message.payload, state_size);
	return message.code;
}

int reader_sandbox(struct reader_call *call, const int inputs[2], parser_fn parse, void *state,
		   size_t state_size)
{
	CLEANUP(sandbox_stop) struct sandbox sandbox = {};

	return sandbox_start(&sandbox)
		       ?: sandbox_run(&sandbox, call, inputs, parse, state, state_size);
}

int reader_sandbox_kept(struct reader_call *call, uint64_t origin, const int inputs[2],
			parser_fn parse, void *state, size_t state_size)
{
	struct sandbox *sandbox = call->kept;
	int r;

	if (sandbox->origin != origin ||
	    now_ns(CLOCK_MONOTONIC) > sandbox->used_ns + KEEP_S * NS_PER_S)
		sandbox_stop(sandbox);
	r = sandbox->pid ? 0 : sandbox_start(sandbox);
	sandbox->origin = origin;
	r = r ?: sandbox_run(sandbox, call, inputs, parse, state, state_size);
	sandbox->used_ns = now_ns(CLOCK_MONOTONIC);
	return r;
}
