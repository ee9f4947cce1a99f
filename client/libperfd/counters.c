#include <perfd/counters.h>

#include <inttypes.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "counter_page.h"
#include "events.h"
#include "regions/ticks.h"

#define SEPARATORS ", \t\r\n"

struct counter {
	const char *name;
	int fd; /* Or the negative errno that says why it is unavailable. */
	struct perf_event_mmap_page *page;
};

struct perfd_counters {
	uint64_t thread;
	unsigned int n_forks;
	int leader;
	bool has_pages; /* Every counter that opened has one. */
	size_t n_counters;
	struct counter counters[PERFD_COUNTERS_MAX];
	char names[];
};

/* Counters follow the thread that opened them, and fork() does not copy their pages. */
static _Atomic uint64_t n_threads;
static _Thread_local uint64_t thread_number;
static unsigned int n_forks;

static void count_fork(void)
{
	n_forks++;
}

static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, count_fork);
}

#ifdef TICKS_X86
static uint64_t rdpmc(uint32_t number)
{
	uint32_t low, high;

	__asm__ volatile("lfence; rdpmc" : "=a"(low), "=d"(high) : "c"(number) : "memory");
	return (uint64_t)high << 32 | low;
}
#else
static uint64_t (*const rdpmc)(uint32_t number) = NULL;
#endif

static struct perf_event_mmap_page *map_page(int fd, const struct perf_event_attr *attr)
{
	uint64_t (*read_counter)(uint32_t) = rdpmc;
	void *page;

	if (!read_counter || attr->type == PERF_TYPE_SOFTWARE)
		return NULL;
	page = mmap(NULL, getpagesize(), PROT_READ, MAP_SHARED, fd, 0);
	return page == MAP_FAILED ? NULL : page;
}

static int add_counter(struct perfd_counters *group, const char *name)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.disabled = group->leader < 0,
		.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED |
			       PERF_FORMAT_TOTAL_TIME_RUNNING,
	};
	struct counter *counter;

	if (perfd_event_parse(name, &attr) < 0)
		return -EINVAL;
	if (group->n_counters == PERFD_COUNTERS_MAX)
		return -E2BIG;

	counter = &group->counters[group->n_counters++];
	counter->name = name;
	counter->fd =
		syscall(SYS_perf_event_open, &attr, 0, -1, group->leader, PERF_FLAG_FD_CLOEXEC);
	if (counter->fd < 0) {
		counter->fd = -errno;
		return 0;
	}
	if (group->leader < 0)
		group->leader = counter->fd;
	if (group->has_pages)
		counter->page = map_page(counter->fd, &attr);
	group->has_pages = counter->page;
	return 0;
}

DEFINE_CLEANUP(struct perfd_counters *, perfd_counters_close)

int perfd_counters_open(const char *events, struct perfd_counters **ret)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	size_t size = strlen(events) + 1;
	CLEANUP(perfd_counters_closep)
	struct perfd_counters *group = calloc(1, sizeof(*group) + size);
	char *rest;

	if (!group)
		return -ENOMEM;
	pthread_once(&once, watch_forks);
	if (!thread_number)
		thread_number = ++n_threads;
	group->thread = thread_number;
	group->n_forks = n_forks;
	group->leader = -1;
	group->has_pages = true;
	memcpy(group->names, events, size);

	for (char *name = strtok_r(group->names, SEPARATORS, &rest); name;
	     name = strtok_r(NULL, SEPARATORS, &rest)) {
		int r = add_counter(group, name);

		if (r < 0)
			return r;
	}
	if (group->n_counters == 0)
		return -EINVAL;
	if (group->leader >= 0 && ioctl(group->leader, PERF_EVENT_IOC_ENABLE, 0) < 0)
		return -errno;

	*ret = TAKE(group);
	return 0;
}

void perfd_counters_close(struct perfd_counters *group)
{
	for (size_t i = 0; group && i < group->n_counters; i++) {
		if (group->counters[i].page && group->n_forks == n_forks)
			munmap(group->counters[i].page, getpagesize());
		closep(&group->counters[i].fd);
	}
	free(group);
}

size_t perfd_counters_size(const struct perfd_counters *group)
{
	return group ? group->n_counters : 0;
}

const char *perfd_counters_name(const struct perfd_counters *group, size_t index)
{
	return index < perfd_counters_size(group) ? group->counters[index].name : NULL;
}

int perfd_counters_error(const struct perfd_counters *group, size_t index)
{
	return index < perfd_counters_size(group) ? MIN(group->counters[index].fd, 0) : -EINVAL;
}

static bool snapshot_from_pages(const struct perfd_counters *group, struct perfd_snapshot *ret)
{
	for (size_t i = 0; i < group->n_counters; i++) {
		const struct counter *counter = &group->counters[i];
		struct counter_reading reading;

		if (counter->fd < 0)
			continue;
		if (!counter_page_read(counter->page, rdpmc, ticks_now, &reading))
			return false;
		ret->values[i] = reading.value;
		if (counter->fd == group->leader) {
			ret->enabled_ns = reading.enabled_ns;
			ret->running_ns = reading.running_ns;
		}
	}
	return true;
}

static int snapshot_from_kernel(const struct perfd_counters *group, struct perfd_snapshot *ret)
{
	struct {
		uint64_t n_values;
		struct perfd_snapshot packed;
	} reply;
	ssize_t size = read(group->leader, &reply, sizeof(reply));
	size_t n_taken = 0;

	if (size <= 0)
		return size < 0 ? -errno : -EIO;
	ret->enabled_ns = reply.packed.enabled_ns;
	ret->running_ns = reply.packed.running_ns;
	for (size_t i = 0; i < group->n_counters && n_taken < reply.n_values; i++)
		if (group->counters[i].fd >= 0)
			ret->values[i] = reply.packed.values[n_taken++];
	return 0;
}

static void snapshot_clear(struct perfd_snapshot *snapshot)
{
	snapshot->enabled_ns = snapshot->running_ns = 0;
	for (size_t i = 0; i < PERFD_COUNTERS_MAX; i++)
		snapshot->values[i] = PERFD_UNAVAILABLE;
}

int perfd_counters_snapshot(const struct perfd_counters *group, struct perfd_snapshot *ret)
{
	int r;

	snapshot_clear(ret);
	if (!group)
		return -EINVAL;
	if (group->thread != thread_number || group->n_forks != n_forks)
		return -ESRCH;
	if (group->leader < 0 || (group->has_pages && snapshot_from_pages(group, ret)))
		return 0;

	r = snapshot_from_kernel(group, ret);
	if (r < 0)
		snapshot_clear(ret);
	return r;
}

void perfd_counters_subtract(const struct perfd_snapshot *after,
			     const struct perfd_snapshot *before, struct perfd_counts *ret)
{
	int64_t running_ns = (int64_t)(after->running_ns - before->running_ns);
	int64_t missed_ns = (int64_t)(after->enabled_ns - before->enabled_ns) - running_ns;

	if (missed_ns <= 0)
		ret->coverage = 1;
	else if (running_ns <= 0)
		ret->coverage = 0;
	else
		ret->coverage = (double)running_ns / (double)(running_ns + missed_ns);

	for (size_t i = 0; i < PERFD_COUNTERS_MAX; i++) {
		uint64_t value = after->values[i] - before->values[i];

		if (after->values[i] == PERFD_UNAVAILABLE || after->values[i] < before->values[i] ||
		    ret->coverage == 0)
			value = PERFD_UNAVAILABLE;
		else if (ret->coverage < 1)
			value = (uint64_t)((double)value / ret->coverage + 0.5);
		ret->values[i] = value;
	}
}

static int compare_values(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

int perfd_counters_aggregate(const struct perfd_counts *runs, size_t n_runs,
			     struct perfd_aggregate *ret)
{
	CLEANUP(freep) uint64_t *values = NULL;
	double coverage = 1;

	if (n_runs == 0)
		return -EINVAL;
	values = calloc(n_runs, sizeof(*values));
	if (!values)
		return -ENOMEM;

	for (size_t event = 0; event < PERFD_COUNTERS_MAX; event++) {
		size_t n = 0;

		values[0] = PERFD_UNAVAILABLE;
		for (size_t run = 0; run < n_runs; run++) {
			if (runs[run].values[event] != PERFD_UNAVAILABLE) {
				values[n++] = runs[run].values[event];
				coverage = MIN(coverage, runs[run].coverage);
			}
		}
		n = MAX(n, 1);
		qsort(values, n, sizeof(*values), compare_values);
		ret->min.values[event] = values[0];
		ret->median.values[event] = values[(n - 1) / 2];
		ret->max.values[event] = values[n - 1];
	}
	ret->min.coverage = ret->median.coverage = ret->max.coverage = coverage;
	return 0;
}

int perfd_counters_print(const struct perfd_counters *group, const struct perfd_counts *counts,
			 FILE *stream)
{
	for (size_t i = 0; i < perfd_counters_size(group); i++) {
		const char *name = group->counters[i].name;

		if (counts->values[i] == PERFD_UNAVAILABLE)
			fprintf(stream, "%15s  %s (%s)\n", "unavailable", name,
				perfd_event_refusal(perfd_counters_error(group, i)));
		else
			fprintf(stream, "%15" PRIu64 "  %s%s\n", counts->values[i], name,
				counts->coverage < 1 ? " (scaled)" : "");
	}
	return ferror(stream) ? -EIO : 0;
}
