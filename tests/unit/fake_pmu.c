#include "fake_pmu.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "perf_records.h"

#define LARGE_CORES 4
#define SMALL_CORES 10
#define FDS_MAX 4096

struct fake_world fake_world;

static struct {
	enum fake_driver driver;
	struct pmu_machine machine;
	char folder[32], cpuinfo_path[48];
	struct fake_event {
		uint64_t id; /* Tells it from a later holder of the descriptor. */
		struct perf_event_attr attr;
		bool is_on_cpu;
		uint64_t opened_ns;
	} events[FDS_MAX];
} fake;

static uint64_t id_of(int fd)
{
	struct stat status;
	uint64_t id;

	if (ioctl(fd, PERF_EVENT_IOC_ID, &id) == 0)
		return id;
	return fcntl(fd, F_GET_SEALS) >= 0 && fstat(fd, &status) == 0 ? ~status.st_ino : 0;
}

static bool is_open(int fd)
{
	return fake.events[fd].id && fake.events[fd].id == id_of(fd);
}

/* __intel_shared_reg_get_constraints() and amd_get_event_constraints_f19h(). */
static bool conflict(uint64_t a, uint64_t b)
{
	if (!a || !b)
		return false;
	if (fake.driver == FAKE_INTEL || fake.driver == FAKE_HYBRID)
		return (a ^ b) & ~(uint64_t)PERF_SAMPLE_BRANCH_TYPE_SAVE;
	return fake.driver == FAKE_BRS;
}

/* perf_event_sched_in(): a CPU's events go on before a task's. */
bool fake_pmu_would_run(uint64_t filter)
{
	for (int fd = 0; fd < FDS_MAX; fd++)
		if (is_open(fd) && fake.events[fd].is_on_cpu &&
		    conflict(filter, fake.events[fd].attr.branch_sample_type))
			return false;
	return !conflict(filter, fake_world.cpu_wide_filter);
}

bool fake_pmu_admits_guest(void)
{
	for (int fd = 0; fd < FDS_MAX; fd++)
		if (is_open(fd) && !fake.events[fd].attr.exclude_guest)
			return false;
	return true;
}

static bool runs(const struct fake_event *event)
{
	uint64_t filter = event->attr.branch_sample_type;

	if (event->is_on_cpu)
		return !fake_world.is_pinned || !conflict(filter, fake_world.cpu_wide_filter);
	return fake_pmu_would_run(filter);
}

static struct event_reading fake_read(int fd)
{
	uint64_t enabled_ns = now_ns(CLOCK_MONOTONIC) - fake.events[fd].opened_ns;
	uint64_t running_ns = runs(&fake.events[fd]) ? enabled_ns : 0;

	return (struct event_reading){ running_ns, enabled_ns, running_ns };
}

static int refuse_hybrid(const struct perf_event_attr *attr, struct event_target target)
{
	uint64_t pmu = attr->config >> PERF_PMU_TYPE_SHIFT ?: LARGE_CORES;

	if (target.cpu >= 0 && pmu != (target.cpu < 2 ? LARGE_CORES : SMALL_CORES))
		return -ENOENT;
	if (pmu == SMALL_CORES && fake_world.small_cores_are_offline)
		return -ENOMEM;
	if (pmu == SMALL_CORES && fake.driver == FAKE_BRBE_ON_SOME && attr->branch_sample_type)
		return -EOPNOTSUPP;
	return 0;
}

static int refuse(const struct perf_event_attr *attr, struct event_target target)
{
	uint64_t filter = attr->branch_sample_type & ~(uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL;
	bool has_branches = attr->sample_type & PERF_SAMPLE_BRANCH_STACK;

	if (has_branches && !filter)
		return -EINVAL;
	if (fake_world.has_mediated_guest && !attr->exclude_guest)
		return -EOPNOTSUPP;
	if (fake_world.traces && has_branches)
		return -EBUSY;

	switch (fake.driver) {
	case FAKE_HYBRID:
	case FAKE_BRBE_ON_SOME:
		return refuse_hybrid(attr, target);
	case FAKE_BRS:
		if (has_branches &&
		    (attr->type != PERF_TYPE_RAW || attr->config != 0xc4 || attr->freq ||
		     attr->sample_period <= 16 || filter != PERF_SAMPLE_BRANCH_ANY))
			return -EINVAL;
		return attr->exclude_idle ? -EINVAL : 0;
	case FAKE_BRBE:
		return attr->exclude_idle || filter & PERF_SAMPLE_BRANCH_CALL_STACK ? -EOPNOTSUPP
										    : 0;
	case FAKE_BHRB:
	case FAKE_SILENT:
		return filter & PERF_SAMPLE_BRANCH_TYPE_SAVE ? -EOPNOTSUPP : 0;
	case FAKE_NO_RECORDER:
		/* Raw event 0xc4 means something else here, and must not be tried. */
		assert_int_not_equal(attr->type, PERF_TYPE_RAW);
		return -EOPNOTSUPP;
	case FAKE_NO_PMU:
		return -ENOENT;
	case FAKE_FORBIDDEN:
		return -EACCES;
	default:
		return 0;
	}
}

/* A ring that holds one sample, with a branch or with an empty slot. */
static int open_file(uint64_t from)
{
	struct perf_event_mmap_page control = {};
	int fd = memfd_create("event", MFD_CLOEXEC);
	struct blob blob = {};

	add_record(&blob, PERF_RECORD_SAMPLE, 0, WORDS(PAIR(1, 1), 10, 1, from, 0x20, 0));
	control.data_head = blob.size;
	assert_int_equal(ftruncate(fd, 1 << 20), 0);
	assert_true(pwrite(fd, &control, sizeof(control), 0) > 0);
	assert_true(pwrite(fd, blob.bytes, blob.size, getpagesize()) > 0);
	return fd;
}

static int open_timer(struct perf_event_attr attr, struct event_target target)
{
	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_CPU_CLOCK;
	attr.sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_STACK;
	return event_open(&attr, target);
}

static int fake_open(const struct perf_event_attr *attr, struct event_target target)
{
	struct fake_event event = { 0, *attr, target.cpu >= 0, now_ns(CLOCK_MONOTONIC) };
	int fd = refuse(attr, target);

	if (fd == 0 && fake_world.has_real_timers && target.pid != 0)
		fd = open_timer(*attr, target);
	else if (fd == 0)
		fd = open_file(fake.driver != FAKE_SILENT && runs(&event) ? 0x10 : 0);
	if (fd < 0)
		return fd;
	assert_true(fd < FDS_MAX);
	event.id = id_of(fd);
	fake.events[fd] = event;

	/* intel_pmu_lbr_add(), for this event; or for the others, which ctx_resched() adds anew. */
	if (attr->branch_sample_type)
		fake_world.last_filter = attr->branch_sample_type;
	else if (event.is_on_cpu && !attr->disabled)
		fake_world.last_filter = fake_world.cpu_wide_filter;
	return fd;
}

static void put_file(const char *name, const char *text)
{
	CLEANUP(fclosep) FILE *file = NULL;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", fake.folder, name);
	for (char *slash = path + strlen(fake.folder); (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
	file = fopen(path, "we");
	assert_non_null(file);
	fprintf(file, "%s\n", text);
}

const struct pmu_machine *fake_pmu_begin(enum fake_driver driver, const char *architecture,
					 const char *cpuinfo)
{
	memset(&fake, 0, sizeof(fake));
	fake_world = (struct fake_world){};
	fake.driver = driver;
	assert_non_null(mkdtemp(strcpy(fake.folder, "/tmp/perfd-pmu-XXXXXX")));
	snprintf(fake.cpuinfo_path, sizeof(fake.cpuinfo_path), "%s/cpuinfo", fake.folder);
	fake.machine = (struct pmu_machine){ architecture, fake.folder, fake.cpuinfo_path,
					     fake_open, fake_read };

	put_file("cpuinfo", cpuinfo);
	if (driver == FAKE_BRS)
		put_file("cpu/events/branch-brs", "event=0xc4");
	if (driver == FAKE_HYBRID || driver == FAKE_BRBE_ON_SOME) {
		put_file("cpu_core/cpus", "0-1");
		put_file("cpu_core/type", "4");
		put_file("cpu_atom/cpus", "2-3");
		put_file("cpu_atom/type", "10");
	} else {
		put_file("cpu/caps/branches", driver == FAKE_INTEL ? "32" : "16");
	}
	return &fake.machine;
}

void fake_pmu_unplug(void)
{
	fake_world.small_cores_are_offline = true;
	put_file("cpu_atom/cpus", "");
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *where)
{
	return remove(path);
}

void fake_pmu_end(void)
{
	nftw(fake.folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}
