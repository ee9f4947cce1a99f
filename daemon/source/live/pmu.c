#include "source/live/pmu.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>

#include "record.h"
#include "source/live/ring.h"

/* About ten samples a millisecond. Zen 3's BRS counts taken branches, which are rarer. */
#define PROBE_PERIOD 200003
#define PROBE_RING_SIZE 65536
#define PROBE_MIN_NS (2 * NS_PER_MS)
#define PROBE_MAX_NS (20 * NS_PER_MS)

/* BRS wants a period above its depth of 16; a shorter one than this is absurd for any PMU. */
#define MIN_PERIOD 1000

#define AMD_RETIRED_TAKEN_BRANCHES 0xc4

static const struct way {
	uint32_t type;
	uint64_t config;
	bool typed;
	const char *needs_event; /* A raw number means something else on another PMU. */
} ways[] = {
	/* Intel LBR and Arch LBR, AMD LbrExtV2, Arm BRBE. */
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, true, NULL },
	/* POWER BHRB refuses TYPE_SAVE with EOPNOTSUPP. */
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, false, NULL },
	/* AMD BRS refuses every other event, and TYPE_SAVE, with EINVAL. */
	{ PERF_TYPE_RAW, AMD_RETIRED_TAKEN_BRANCHES, false, "cpu/events/branch-brs" },
};

/* The first that fits names the hardware. */
static const struct {
	const char *architecture;
	const char *cpuinfo_word;
	const char *name;
} names[] = {
	{ "x86_64", "arch_lbr", "Intel Arch LBR" },
	{ "x86_64", "amd_lbr_v2", "AMD LbrExtV2" },
	{ "x86_64", "brs", "AMD BRS" },
	{ "x86_64", "GenuineIntel", "Intel LBR" },
	{ "x86_64", NULL, "LBR" },
	{ "aarch64", NULL, "Arm BRBE" },
	{ "ppc64le", NULL, "POWER BHRB" },
};

struct core_pmus {
	uint32_t types[CORE_PMUS_MAX];
	size_t n;
};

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

static const char *hardware_name(const struct pmu_machine *machine)
{
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (streq(names[i].architecture, machine->architecture) &&
		    (!names[i].cpuinfo_word ||
		     cpuinfo_has(machine->cpuinfo_path, names[i].cpuinfo_word)))
			return names[i].name;
	return NULL;
}

static uint32_t read_type_beside(const char *cpus_path)
{
	char text[PATH_MAX];

	snprintf(text, sizeof(text), "%.*stype", (int)(strlen(cpus_path) - strlen("cpus")),
		 cpus_path);

	CLEANUP(fclosep) FILE *file = fopen(text, "re");

	return file && fgets(text, sizeof(text), file) ? strtoul(text, NULL, 10) : 0;
}

/* A core PMU that covers only some CPUs lists them in `cpus`. Type 0 stands for the only one. */
static struct core_pmus find_core_pmus(const struct pmu_machine *machine)
{
	struct core_pmus pmus = { .n = 1 };
	char pattern[PATH_MAX];
	glob_t found;

	snprintf(pattern, sizeof(pattern), "%s/*/cpus", machine->devices_path);
	if (glob(pattern, 0, NULL, &found) == 0 && found.gl_pathc > 1) {
		pmus.n = MIN(found.gl_pathc, CORE_PMUS_MAX);
		for (size_t i = 0; i < pmus.n; i++)
			pmus.types[i] = read_type_beside(found.gl_pathv[i]);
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

static struct perf_event_attr way_attr(const struct way *way, uint32_t core_pmu,
				       bool kernel_branches)
{
	struct perf_event_attr attr =
		event_attr(way->type, way->config | (uint64_t)core_pmu << PERF_PMU_TYPE_SHIFT);

	attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
	attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER |
				  (kernel_branches ? PERF_SAMPLE_BRANCH_KERNEL : 0) |
				  (way->typed ? PERF_SAMPLE_BRANCH_TYPE_SAVE : 0);
	return attr;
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

struct trial {
	struct ring rings[CORE_PMUS_MAX];
	size_t n_rings;
	uint64_t spare[RECORD_SIZE_MAX / sizeof(uint64_t)];
};

static void trial_deinit(struct trial *trial)
{
	for (size_t i = 0; i < trial->n_rings; i++)
		ring_deinit(&trial->rings[i]);
}

static int trial_open(struct trial *trial, const struct pmu_machine *machine, const struct pmu *pmu)
{
	for (size_t i = 0; i < pmu->n_attrs; i++) {
		struct perf_event_attr attr = pmu->attrs[i];
		int r;

		attr.disabled = 0;
		attr.sample_period = PROBE_PERIOD;
		r = machine->open(&attr, TARGET_THREAD(0));
		if (r >= 0)
			r = ring_init(&trial->rings[i], r, PROBE_RING_SIZE);
		if (r < 0)
			return r;
		trial->n_rings++;
	}
	return 0;
}

static uint64_t trial_count(const struct trial *trial)
{
	uint64_t sum = 0, count;

	for (size_t i = 0; i < trial->n_rings; i++)
		if (read(trial->rings[i].fd, &count, sizeof(count)) == sizeof(count))
			sum += count;
	return sum;
}

/* Takes branches until the PMU reports some. A hypervisor may offer one that never does. */
static int try_events(const struct pmu_machine *machine, struct pmu *pmu)
{
	CLEANUP(trial_deinit) struct trial trial;
	uint64_t start_ns, start_count, spent_ns, count;
	bool delivered = false;
	int r;

	trial.n_rings = 0;
	r = trial_open(&trial, machine, pmu);
	if (r < 0)
		return r;

	start_count = trial_count(&trial);
	start_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
	do {
		for (volatile unsigned int i = 0; i < 50000; i++)
			continue;
		for (size_t i = 0; i < trial.n_rings && !delivered; i++)
			delivered = ring_has_branches(&trial.rings[i], trial.spare);
		spent_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
	} while (spent_ns < (delivered ? PROBE_MIN_NS : PROBE_MAX_NS));

	count = trial_count(&trial) - start_count;
	pmu->ns_per_unit = (double)spent_ns / (double)MAX(count, PROBE_PERIOD);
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
	case -EBUSY:
		return "another tool holds the PMU's branch recorder";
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
		struct pmu pmu = { .typed = way->typed,
				   .n_attrs = cores.n,
				   .min_period = MIN_PERIOD };
		int r;

		if (!way_applies(way, machine))
			continue;
		for (size_t i = 0; i < cores.n; i++)
			pmu.attrs[i] = way_attr(way, cores.types[i], kernel_branches);

		r = try_events(machine, &pmu);
		if (r == 0) {
			pmu.name = hardware_name(machine);
			if (!pmu.name)
				break;
			*ret = pmu;
			return 0;
		}
		/* A plain refusal says least, and should not hide what another way found. */
		if (failure == 0 || failure == -EOPNOTSUPP || failure == -EINVAL)
			failure = r;
	}

	failure = failure ?: -EOPNOTSUPP;
	*ret_why = refusal_cause(failure);
	return failure;
}

int pmu_open_events(int (*open)(const struct perf_event_attr *, struct event_target),
		    const struct perf_event_attr *attrs, size_t n_attrs, struct event_target target,
		    struct event_set *set)
{
	size_t n_before = set->n;

	for (size_t i = 0; i < n_attrs; i++) {
		int r = open(&attrs[i], target);

		if (r >= 0)
			r = event_set_add(set, r);
		if (r < 0 && r != -ENOENT)
			return r;
	}
	return set->n > n_before ? 0 : -ENOENT;
}
