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
		.read_format = EVENT_READ_FORMAT,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
}

struct event_reading event_read(int fd)
{
	struct event_reading reading;

	if (read(fd, &reading, sizeof(reading)) != sizeof(reading))
		return (struct event_reading){};
	return reading;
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

int event_set_control(const struct event_set *set, unsigned long request, uintptr_t argument)
{
	int r = 0;

	for (size_t i = 0; i < set->n; i++)
		if (ioctl(set->fds[i], request, argument) < 0 && r == 0)
			r = -errno;
	return r;
}

int event_set_restart(const struct event_set *set, uint64_t period)
{
	return event_set_control(set, PERF_EVENT_IOC_PERIOD, (uintptr_t)&period);
}

void event_set_truncate(struct event_set *set, size_t n)
{
	while (set->n > n)
		close(set->fds[--set->n]);
}

void event_set_deinit(struct event_set *set)
{
	event_set_truncate(set, 0);
	free(set->fds);
	*set = (struct event_set){};
}
