#include "source/hardware/pmu.h"

#include <ctype.h>
#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <sched.h>

#include "event_role.h"
#include "record.h"
#include "source/live/ring.h"

/* About ten samples a millisecond. Zen 3's BRS counts taken branches, which are rarer. */
#define PROBE_PERIOD 200003
#define PROBE_RING_SIZE 65536
#define PROBE_MIN_NS (2 * NS_PER_MS)
#define PROBE_MAX_NS (20 * NS_PER_MS)

/* For a recorder that was too busy to be timed. The sampler corrects it as samples come. */
#define ASSUMED_NS_PER_UNIT 0.4

/* About 100 cycles. It has not been measured. */
#define NS_PER_MSR_WRITE 30

#define AMD_RETIRED_TAKEN_BRANCHES 0xc4

/* The events that can make a PMU record branches, in the order in which they are tried. */
static const struct way {
	uint32_t type;
	uint64_t config;
	bool typed;
	bool is_exclusive;
	const char *needs_event; /* A raw number means something else on another PMU. */
} ways[] = {
	/* Intel LBR and Arch LBR, AMD LbrExtV2, Arm BRBE. */
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, .typed = true },
	/* POWER BHRB refuses TYPE_SAVE with EOPNOTSUPP. */
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	/* AMD BRS refuses every other event, and TYPE_SAVE, with EINVAL. It has counter 0 only. */
	{ PERF_TYPE_RAW, AMD_RETIRED_TAKEN_BRANCHES, .is_exclusive = true,
	  "cpu/events/branch-brs" },
};

/* The first that fits names the hardware. */
static const struct model {
	const char *architecture;
	const char *cpuinfo_word;
	const char *name;

	/*
	 * MSR writes to wipe one entry: see intel_pmu_lbr_reset_64() and amd_pmu_lbr_reset(). It is
	 * 0 where one write wipes the whole recorder.
	 */
	unsigned int n_writes_per_entry;
} models[] = {
	{ "x86_64", "arch_lbr", "Intel Arch LBR" },
	{ "x86_64", "amd_lbr_v2", "AMD LbrExtV2", 2 },
	{ "x86_64", "brs", "AMD BRS" },
	{ "x86_64", "GenuineIntel", "Intel LBR", 3 },
	{ "x86_64", NULL, "LBR", 3 },
	{ "aarch64", NULL, "Arm BRBE" },
	{ "ppc64le", NULL, "POWER BHRB" },
};

struct core_pmu {
	uint32_t type; /* For perf_event_attr; 0 unless the CPU is hybrid. */
	int first_cpu; /* -1 if all its CPUs are offline. */
};

struct core_pmus {
	struct core_pmu items[CORE_PMUS_MAX];
	size_t n;
};

const struct pmu_machine *pmu_this_machine(void)
{
	static const struct pmu_machine machine = {
		.architecture = NATIVE_ARCHITECTURE,
		.devices_path = "/sys/bus/event_source/devices",
		.cpuinfo_path = "/proc/cpuinfo",
		.open = event_open,
		.read = event_read,
	};

	return &machine;
}

/* Looks at the first CPU's entry only: on a large machine the whole file is slow to make. */
static bool cpuinfo_has(const char *path, const char *wanted)
{
	CLEANUP(fclosep) FILE *file = fopen(path, "re");
	CLEANUP(freep) char *line = NULL;
	size_t capacity = 0;

	while (file && getline(&line, &capacity, file) > 1)
		for (char *rest = line, *word; (word = strsep(&rest, " \t\n"));)
			if (streq(word, wanted))
				return true;
	return false;
}

static const struct model *find_model(const struct pmu_machine *machine)
{
	for (const struct model *model = models; model < models + ARRAY_SIZE(models); model++)
		if (streq(model->architecture, machine->architecture) &&
		    (!model->cpuinfo_word ||
		     cpuinfo_has(machine->cpuinfo_path, model->cpuinfo_word)))
			return model;
	return NULL;
}

/* The number that a file starts with, or -1. */
static int read_number(const char *folder, const char *name)
{
	char text[PATH_MAX];

	snprintf(text, sizeof(text), "%s/%s", folder, name);

	CLEANUP(fclosep) FILE *file = fopen(text, "re");

	return file && fgets(text, sizeof(text), file) && isdigit(*text) ? atoi(text) : -1;
}

/* A core PMU that covers only some CPUs lists them in `cpus`. */
static struct core_pmus find_core_pmus(const struct pmu_machine *machine)
{
	struct core_pmus pmus = { .n = 1 };
	char pattern[PATH_MAX];
	glob_t found;

	snprintf(pattern, sizeof(pattern), "%s/*/cpus", machine->devices_path);
	if (glob(pattern, 0, NULL, &found) == 0 && found.gl_pathc > 1) {
		pmus.n = MIN(found.gl_pathc, CORE_PMUS_MAX);
		for (size_t i = 0; i < pmus.n; i++) {
			const char *folder = dirname(found.gl_pathv[i]);

			pmus.items[i] = (struct core_pmu){ read_number(folder, "type"),
							   read_number(folder, "cpus") };
		}
	}
	globfree(&found);
	return pmus;
}

static bool way_applies(const struct way *way, const struct pmu_machine *machine)
{
	char path[PATH_MAX];

	if (!way->needs_event)
		return true;
	snprintf(path, sizeof(path), "%s/%s", machine->devices_path, way->needs_event);
	return access(path, F_OK) == 0;
}

static struct perf_event_attr way_attr(const struct way *way, uint32_t core_pmu)
{
	struct perf_event_attr attr =
		event_attr(way->type, way->config | (uint64_t)core_pmu << PERF_PMU_TYPE_SHIFT);

	/* Or KVM would refuse to start a guest with a mediated PMU: perf_create_mediated_pmu(). */
	attr.exclude_guest = 1;
	attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
	attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER |
				  (way->typed ? PERF_SAMPLE_BRANCH_TYPE_SAVE : 0);
	return attr;
}

static void ask_for_no_branches(struct perf_event_attr *attr)
{
	attr->sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_STACK;
	attr->branch_sample_type = 0;
}

void pmu_set_kernel_branches(struct pmu *pmu, bool kernel_branches)
{
	for (struct perf_event_attr *attr = pmu->attrs; attr < pmu->attrs + pmu->n_attrs; attr++) {
		attr->branch_sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_KERNEL;
		if (attr->branch_sample_type && kernel_branches)
			attr->branch_sample_type |= PERF_SAMPLE_BRANCH_KERNEL;
	}
}

static bool ring_has_branches(struct ring *ring, void *spare)
{
	const struct stack_sample {
		struct perf_event_header header;
		uint32_t pid, tid;
		uint64_t time_ns;
		uint64_t n_branches;
		struct branch branches[];
	} * sample;

	ring_look(ring);
	while ((sample = (const void *)ring_peek(ring, spare))) {
		if (sample->header.type == PERF_RECORD_SAMPLE)
			for (size_t i = 0; i < sample->n_branches; i++)
				if (sample->branches[i].from)
					return true;
		ring_consume(ring, &sample->header);
	}
	return false;
}

/* The probe's events on the calling thread, one for each core PMU. */
struct trial {
	struct ring rings[CORE_PMUS_MAX];
	size_t n_rings;
	bool has_moved;
	cpu_set_t old_cpus;
	uint64_t spare[RECORD_SIZE_MAX / sizeof(uint64_t)];
};

static void trial_deinit(struct trial *trial)
{
	for (size_t i = 0; i < trial->n_rings; i++)
		ring_deinit(&trial->rings[i]);
	if (trial->has_moved)
		sched_setaffinity(0, sizeof(trial->old_cpus), &trial->old_cpus);
}

static void trial_move_to(struct trial *trial, int cpu)
{
	cpu_set_t cpus = {};

	CPU_SET(cpu, &cpus);
	trial->has_moved = sched_getaffinity(0, sizeof(trial->old_cpus), &trial->old_cpus) == 0 &&
			   sched_setaffinity(0, sizeof(cpus), &cpus) == 0;
}

/* Opens the events of the cores that are online and have a recorder, and moves to such a core. */
static int trial_open(struct trial *trial, const struct core_pmus *cores, struct pmu *pmu)
{
	bool some_lack_recorder = false;
	int recording_cpu = -1;

	for (size_t i = 0; i < pmu->n_attrs; i++) {
		struct perf_event_attr attr = pmu->attrs[i];
		int r;

		if (cores->items[i].first_cpu < 0)
			continue;
		attr.disabled = 0;
		attr.sample_period = PROBE_PERIOD;
		attr.sig_data = ROLE_OF_PERFD;
		r = pmu->open(&attr, TARGET_THREAD(0));
		if (r == -EOPNOTSUPP) {
			ask_for_no_branches(&pmu->attrs[i]);
			some_lack_recorder = true;
			continue;
		}
		if (r >= 0)
			r = ring_init(&trial->rings[trial->n_rings], r, PROBE_RING_SIZE);
		if (r < 0)
			return r;
		trial->n_rings++;
		recording_cpu = cores->items[i].first_cpu;
	}
	if (trial->n_rings == 0)
		return -EOPNOTSUPP;
	if (some_lack_recorder)
		trial_move_to(trial, recording_cpu);
	return 0;
}

/* On a hybrid CPU all the events are enabled for the same time, and one runs at a time. */
static struct event_reading trial_read(const struct trial *trial, const struct pmu_machine *machine)
{
	struct event_reading sum = {};

	for (size_t i = 0; i < trial->n_rings; i++) {
		struct event_reading reading = machine->read(trial->rings[i].fd);

		sum.count += reading.count;
		sum.running_ns += reading.running_ns;
		sum.enabled_ns = MAX(sum.enabled_ns, reading.enabled_ns);
	}
	return sum;
}

/* Takes branches until the PMU reports some. A hypervisor may offer one that never does. */
static int try_events(const struct pmu_machine *machine, const struct core_pmus *cores,
		      struct pmu *pmu)
{
	CLEANUP(trial_deinit) struct trial trial;
	struct event_reading start, end;
	uint64_t start_ns, spent_ns;
	bool delivered = false;
	int r;

	trial.n_rings = 0;
	trial.has_moved = false;
	r = trial_open(&trial, cores, pmu);
	if (r < 0)
		return r;

	start = trial_read(&trial, machine);
	start_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
	do {
		for (volatile unsigned int i = 0; i < 50000; i++)
			continue;
		for (size_t i = 0; i < trial.n_rings && !delivered; i++)
			delivered = ring_has_branches(&trial.rings[i], trial.spare);
		spent_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
	} while (spent_ns < (delivered ? PROBE_MIN_NS : PROBE_MAX_NS));
	end = trial_read(&trial, machine);

	/*
	 * An event that conflicts with a CPU-wide one opens without an error, and then never runs.
	 */
	if (event_was_displaced(start, end))
		return -EBUSY;
	pmu->ns_per_unit = (double)spent_ns / (double)MAX(end.count - start.count, PROBE_PERIOD);
	return delivered ? 0 : -ENODATA;
}

static const char *refusal_cause(int error)
{
	switch (error) {
	case -ENOENT:
	case -ENODEV:
		return "this machine has no PMU, as in most virtual machines";
	case -EOPNOTSUPP:
	case -EINVAL:
		return "the PMU does not record branches";
	case -ENODATA:
		return "the PMU accepts the event but delivers no branches";
	case -EACCES:
	case -EPERM:
		return "the kernel does not permit perfd to use the PMU";
	default:
		return "the PMU's event could not be opened";
	}
}

int pmu_probe(const struct pmu_machine *machine, bool kernel_branches, struct pmu *ret,
	      const char **ret_why)
{
	struct core_pmus cores = find_core_pmus(machine);
	int failure = 0;

	for (const struct way *way = ways; way < ways + ARRAY_SIZE(ways); way++) {
		struct pmu pmu = {
			.open = machine->open,
			.typed = way->typed,
			.is_exclusive = way->is_exclusive,
			.n_attrs = cores.n,
			.ns_per_unit = ASSUMED_NS_PER_UNIT,
		};
		int r;

		if (!way_applies(way, machine))
			continue;
		for (size_t i = 0; i < cores.n; i++)
			pmu.attrs[i] = way_attr(way, cores.items[i].type);
		pmu_set_kernel_branches(&pmu, kernel_branches);

		r = try_events(machine, &cores, &pmu);
		if (r == 0 || r == -EBUSY) {
			const struct model *model = find_model(machine);
			int depth = read_number(machine->devices_path, "cpu/caps/branches");

			if (!model)
				break;
			pmu.name = model->name;
			pmu.is_busy = r == -EBUSY;
			pmu.wipe_ns = NS_PER_MSR_WRITE * model->n_writes_per_entry * MAX(depth, 0);
			*ret = pmu;
			return 0;
		}
		/* EOPNOTSUPP and EINVAL name no cause, so another way's error takes their place. */
		if (failure == 0 || failure == -EOPNOTSUPP || failure == -EINVAL)
			failure = r;
	}

	failure = failure ?: -EOPNOTSUPP;
	*ret_why = refusal_cause(failure);
	return failure;
}

int pmu_open_events(const struct pmu *pmu, struct event_target target, struct event_set *set)
{
	size_t n_before = set->n;
	int refusal = -ENOENT;

	for (size_t i = 0; i < pmu->n_attrs; i++) {
		int r = pmu->open(&pmu->attrs[i], target);

		/* A hybrid CPU's PMU without an online CPU says ENOMEM: allocate_fake_cpuc(). */
		if (r == -ENOENT || r == -ENOMEM) {
			refusal = r == -ENOMEM ? r : refusal;
			continue;
		}
		if (r >= 0)
			r = event_set_add(set, r);
		if (r < 0)
			return r;
	}
	return set->n > n_before ? 0 : refusal;
}

/* Installing an enabled event on a CPU reschedules the others: ctx_resched(). */
void pmu_restore_filter(const struct pmu *pmu, int cpu)
{
	CLEANUP(event_set_deinit) struct event_set events = {};
	struct pmu counter = *pmu;

	for (size_t i = 0; i < counter.n_attrs; i++) {
		ask_for_no_branches(&counter.attrs[i]);
		counter.attrs[i].disabled = 0;
		counter.attrs[i].pinned = 1;
	}
	pmu_open_events(&counter, TARGET_CPU(cpu), &events);
}
