/*
 * Another user of the PMU.
 *
 *   rival calls      records its own calls until it is killed, as `perf record -j any_call,u`
 *   rival briefly    opens such an event and closes it again
 *   rival pinned     takes CPU 0's whole PMU until it is killed
 */
#include <err.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct perf_event_attr attr = { .size = sizeof(attr), .config = PERF_COUNT_HW_CPU_CYCLES };
	int is_pinned = strcmp(argv[1], "pinned") == 0;

	if (is_pinned) {
		attr.pinned = attr.exclusive = 1;
	} else {
		attr.sample_period = 1000003;
		attr.sample_type = PERF_SAMPLE_BRANCH_STACK;
		attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_USER;
		attr.disabled = strcmp(argv[1], "briefly") == 0;
	}
	if (syscall(SYS_perf_event_open, &attr, -is_pinned, is_pinned - 1, -1, 0) < 0)
		err(1, "perf_event_open");
	while (!attr.disabled)
		usleep(is_pinned ? 1000000 : 10);
	return 0;
}
