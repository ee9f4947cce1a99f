#include <fcntl.h>
#include <linux/capability.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "reader/reader.h"

#define HEAP_MAX_BYTES (UINT64_C(1) << 30)
#define OUTPUT_MAX_BYTES (UINT64_C(1) << 30)

/* Shared with the child. */
struct outcome {
	int64_t result;
	char state[];
};

/* Anything else fails with EPERM. fstat() is missing on purpose: newfstatat takes paths too. */
static const int allowed_calls[] = {
	SCMP_SYS(read),	  SCMP_SYS(pread64), SCMP_SYS(write),	   SCMP_SYS(pwrite64),
	SCMP_SYS(lseek),  SCMP_SYS(brk),     SCMP_SYS(mmap),	   SCMP_SYS(munmap),
	SCMP_SYS(mremap), SCMP_SYS(madvise), SCMP_SYS(exit_group), SCMP_SYS(sigaltstack),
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

static void close_others(const int inputs[2], int output)
{
	int highest = MAX(output, MAX(inputs[0], inputs[1]));

	for (int fd = 0; fd < highest; fd++)
		if (fd != output && fd != inputs[0] && fd != inputs[1])
			close(fd);
	closefrom(highest + 1);
}

int reader_sandbox(struct reader_call *call, const int inputs[2],
		   int (*parse)(const int inputs[2], int output, void *state), void *state,
		   size_t state_size)
{
	size_t size = sizeof(struct outcome) + state_size;
	struct outcome *outcome;
	int status = -1, r;
	pid_t child;

	closep(&call->reply_fd);
	call->reply_fd = memfd_create("perfd-reply", MFD_CLOEXEC);
	if (call->reply_fd < 0)
		return -errno;
	outcome = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (outcome == MAP_FAILED)
		return -errno;
	memcpy(outcome->state, state, state_size);

	child = fork();
	if (child == 0) {
		close_others(inputs, call->reply_fd);
		outcome->result = confine() ?: parse(inputs, call->reply_fd, outcome->state);
		_exit(0);
	}

	if (child < 0 || waitpid(child, &status, 0) < 0)
		r = -errno;
	else
		r = status == 0 ? (int)outcome->result : -EBADMSG;
	if (r >= 0)
		memcpy(state, outcome->state, state_size);
	munmap(outcome, size);
	return r;
}
