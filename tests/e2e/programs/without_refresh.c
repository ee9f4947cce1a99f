/* Runs a command, which the kernel kills if it ever asks for PERF_EVENT_IOC_REFRESH. */
#include <err.h>
#include <linux/perf_event.h>
#include <seccomp.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

	if (argc < 2 ||
	    seccomp_rule_add(filter, SCMP_ACT_KILL_PROCESS, SCMP_SYS(ioctl), 1,
			     SCMP_A1(SCMP_CMP_EQ, PERF_EVENT_IOC_REFRESH)) < 0 ||
	    seccomp_load(filter) < 0)
		errx(2, "cannot filter a command's system calls");
	execv(argv[1], argv + 1);
	err(127, "%s", argv[1]);
}
