#include "source/live/events.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>

int event_open(const struct perf_event_attr *attr, struct event_target target)
{
	struct perf_event_attr writable = *attr;
	long fd = syscall(SYS_perf_event_open, &writable, target.pid, target.cpu, -1,
			  target.flags | PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : (int)fd;
}

struct perf_event_attr event_attr(uint32_t type, uint64_t config)
{
	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.type = type,
		.config = config,
		.disabled = 1,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
}

int event_set_add(struct event_set *set, int fd)
{
	if (RESERVE(set->fds, set->capacity, set->n + 1) < 0) {
		close(fd);
		return -ENOMEM;
	}
	set->fds[set->n++] = fd;
	return 0;
}

int event_set_control(const struct event_set *set, unsigned long request, int argument)
{
	int r = 0;

	for (size_t i = 0; i < set->n; i++)
		if (ioctl(set->fds[i], request, argument) < 0 && r == 0)
			r = -errno;
	return r;
}

void event_set_deinit(struct event_set *set)
{
	for (size_t i = 0; i < set->n; i++)
		close(set->fds[i]);
	free(set->fds);
	*set = (struct event_set){};
}
