#include "source/live/host.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "source/live/events.h"

#define CPU_FOLDER "/sys/devices/system/cpu/"
#define UEVENTS_PATH "/sys/kernel/uevent_seqnum"
#define SAMPLE_RATE_PATH "/proc/sys/kernel/perf_event_max_sample_rate"

/* The kernel's largest NR_CPUS, and room to list every second one of them. */
#define CPUS_MAX 8192
#define CPU_LIST_MAX (CPUS_MAX * 3)

#define CALIBRATION_PERIOD_NS (200 * NS_PER_US)
#define CALIBRATION_INTERRUPTS 10

void cpu_list_parse(const char *list, bool *flags, size_t n_cpus)
{
	while (*list >= '0' && *list <= '9') {
		char *end;
		unsigned long first = strtoul(list, &end, 10);
		unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;

		for (unsigned long cpu = first; cpu <= last && cpu < n_cpus; cpu++)
			flags[cpu] = true;
		list = end + (*end == ',');
	}
}

static int reread(int fd, char *text, size_t size)
{
	ssize_t n = pread(fd, text, size - 1, 0);

	text[MAX(n, 0)] = '\0';
	return n < 0 ? -errno : 0;
}

static int read_cpu_list(const char *path, bool *flags, size_t n_cpus)
{
	CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
	char list[CPU_LIST_MAX];
	int r;

	if (fd < 0)
		return -errno;
	r = reread(fd, list, sizeof(list));
	cpu_list_parse(list, flags, n_cpus);
	return r;
}

int host_init(struct host *host)
{
	bool possible[CPUS_MAX] = {};
	int r;

	*host = (struct host){ .max_sample_rate_hz = UINT_MAX,
			       .sample_rate_fd = -1,
			       .uevents_fd = -1 };
	host->online_fd = open(CPU_FOLDER "online", O_RDONLY | O_CLOEXEC);
	if (host->online_fd < 0)
		return -errno;
	r = read_cpu_list(CPU_FOLDER "possible", possible, CPUS_MAX);
	if (r < 0)
		return r;

	host->n_cpus = CPUS_MAX;
	while (host->n_cpus > 1 && !possible[host->n_cpus - 1])
		host->n_cpus--;
	host->online = calloc(host->n_cpus, sizeof(bool));
	host->isolated = calloc(host->n_cpus, sizeof(bool));
	if (!host->online || !host->isolated)
		return -ENOMEM;

	/* A kernel that is built without these features lacks their files. */
	read_cpu_list(CPU_FOLDER "isolated", host->isolated, host->n_cpus);
	read_cpu_list(CPU_FOLDER "nohz_full", host->isolated, host->n_cpus);
	host->sample_rate_fd = open(SAMPLE_RATE_PATH, O_RDONLY | O_CLOEXEC);
	host->uevents_fd = open(UEVENTS_PATH, O_RDONLY | O_CLOEXEC);
	return host_refresh(host);
}

void host_deinit(struct host *host)
{
	free(TAKE(host->online));
	free(TAKE(host->isolated));
	closep(&host->online_fd);
	closep(&host->uevents_fd);
	closep(&host->sample_rate_fd);
}

/* drivers/base/topology.c removes this folder when the CPU goes offline, and makes a new one. */
uint64_t host_cpu_generation(int cpu)
{
	char path[sizeof(CPU_FOLDER "cpu-2147483648/topology")];
	struct stat st;

	snprintf(path, sizeof(path), CPU_FOLDER "cpu%d/topology", cpu);
	return stat(path, &st) == 0 ? st.st_ino : 0;
}

/*
 * Hotplug sends a uevent, but for the CPUs that a suspend takes away, which sets the clocks apart.
 * Without the count of uevents, every call is a hint.
 */
static uint64_t count_hotplug_hints(const struct host *host)
{
	uint64_t awake_ns = now_ns(CLOCK_MONOTONIC);
	uint64_t asleep_ms = (now_ns(CLOCK_BOOTTIME) - awake_ns) / NS_PER_MS;
	char text[32];

	if (reread(host->uevents_fd, text, sizeof(text)) < 0)
		return host->n_hotplug_hints + 1;
	return strtoull(text, NULL, 10) + asleep_ms;
}

int host_refresh(struct host *host)
{
	char text[CPU_LIST_MAX];
	int r = reread(host->online_fd, text, sizeof(text));

	if (r < 0)
		return r;
	memset(host->online, 0, host->n_cpus * sizeof(bool));
	cpu_list_parse(text, host->online, host->n_cpus);
	host->n_hotplug_hints = count_hotplug_hints(host);

	/* The kernel allocates a buffer as large as the read. */
	if (reread(host->sample_rate_fd, text, sizeof("4294967295\n")) == 0)
		host->max_sample_rate_hz = MAX(strtoul(text, NULL, 10), 1);
	return 0;
}

/*
 * The columns of a line of /proc/stat are user, nice, system, idle, iowait, irq, softirq, steal,
 * and the guests' parts of user and of nice.
 */
static int64_t busy_ticks(char *columns)
{
	static const int signs[] = { 1, 1, 1, 0, 0, 1, 1, 0, -1, -1 };
	int64_t sum = 0;

	for (size_t i = 0; i < ARRAY_SIZE(signs); i++)
		sum += strtoll(columns, &columns, 10) * signs[i];
	return sum;
}

int host_read_activity(const struct host *host, bool with_isolated, struct host_activity *ret)
{
	CLEANUP(fclosep) FILE *file = fopen("/proc/stat", "re");
	CLEANUP(freep) char *line = NULL;
	uint64_t ticks = 0;
	size_t capacity = 0;

	if (!file)
		return -errno;
	while (getline(&line, &capacity, file) > 0) {
		const char *number = skip_prefix(line, "cpu"), *count = skip_prefix(line, "ctxt ");
		char *columns;

		if (number && *number != ' ') {
			unsigned long cpu = strtoul(number, &columns, 10);

			if (cpu < host->n_cpus && (with_isolated || !host->isolated[cpu]))
				ticks += busy_ticks(columns);
		} else if (count) {
			ret->busy_ns = ticks * (NS_PER_S / sysconf(_SC_CLK_TCK));
			ret->n_context_switches = strtoull(count, NULL, 10);
			return 0;
		}
	}
	return -EIO;
}

/*
 * Spins for one period of the timer, and returns the longest time for which the loop stood
 * still.
 */
static uint64_t longest_pause_ns(void)
{
	uint64_t start = now_ns(CLOCK_MONOTONIC), longest = 0;

	for (uint64_t before = start, now; before - start < CALIBRATION_PERIOD_NS; before = now) {
		now = now_ns(CLOCK_MONOTONIC);
		longest = MAX(longest, now - before);
	}
	return longest;
}

static int compare_times(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

uint64_t host_interrupt_cost_ns(void)
{
	struct perf_event_attr attr = event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
	uint64_t pauses[CALIBRATION_INTERRUPTS];

	attr.disabled = 0;
	attr.sample_period = CALIBRATION_PERIOD_NS;

	CLEANUP(closep) int fd = event_open(&attr, TARGET_THREAD(0));

	if (fd < 0)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(pauses); i++)
		pauses[i] = longest_pause_ns();

	/* The median leaves out the times that we were preempted. */
	qsort(pauses, ARRAY_SIZE(pauses), sizeof(*pauses), compare_times);
	return pauses[ARRAY_SIZE(pauses) / 2];
}
