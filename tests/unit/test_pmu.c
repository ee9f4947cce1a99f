/* Each fake driver refuses what its model in Linux refuses, with the same error. */
#include <ftw.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "perf_records.h"
#include "source/live/pmu.h"

#define PRIVILEGE_BITS PERF_SAMPLE_BRANCH_PLM_ALL
#define CPU_CORE 4
#define CPU_ATOM 10

/* A ring that holds one sample, with a branch or with an empty slot. */
static int fake_event(uint64_t from)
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

static int open_lbr(const struct perf_event_attr *attr, struct event_target target)
{
	if (!(attr->sample_type & PERF_SAMPLE_BRANCH_STACK) ||
	    !(attr->branch_sample_type & ~PRIVILEGE_BITS))
		return -EINVAL;
	return fake_event(0x10);
}

/* CPUs 0 and 1 are the large cores. */
static int open_hybrid(const struct perf_event_attr *attr, struct event_target target)
{
	uint64_t pmu = attr->config >> PERF_PMU_TYPE_SHIFT ?: CPU_CORE;

	if (target.cpu >= 0 && pmu != (target.cpu < 2 ? CPU_CORE : CPU_ATOM))
		return -ENOENT;
	return pmu == CPU_CORE || pmu == CPU_ATOM ? open_lbr(attr, target) : -ENOENT;
}

static int open_brs(const struct perf_event_attr *attr, struct event_target target)
{
	if (attr->type != PERF_TYPE_RAW || attr->config != 0xc4 || attr->freq ||
	    attr->sample_period <= 16 || attr->exclude_idle ||
	    (attr->branch_sample_type & ~PRIVILEGE_BITS) != PERF_SAMPLE_BRANCH_ANY)
		return -EINVAL;
	return open_lbr(attr, target);
}

static int open_brbe(const struct perf_event_attr *attr, struct event_target target)
{
	const uint64_t refused = PERF_SAMPLE_BRANCH_ABORT_TX | PERF_SAMPLE_BRANCH_IN_TX |
				 PERF_SAMPLE_BRANCH_NO_TX | PERF_SAMPLE_BRANCH_CALL_STACK;

	if (attr->branch_sample_type & refused || attr->exclude_idle)
		return -EOPNOTSUPP;
	return open_lbr(attr, target);
}

static int open_bhrb(const struct perf_event_attr *attr, struct event_target target)
{
	if (attr->branch_sample_type & PERF_SAMPLE_BRANCH_TYPE_SAVE)
		return -EOPNOTSUPP;
	return open_lbr(attr, target);
}

static int open_without_pmu(const struct perf_event_attr *attr, struct event_target target)
{
	return -ENOENT;
}

/* Raw event 0xc4 means something else here, and must not be tried. */
static int open_without_recorder(const struct perf_event_attr *attr, struct event_target target)
{
	assert_int_not_equal(attr->type, PERF_TYPE_RAW);
	return -EOPNOTSUPP;
}

static int open_silent(const struct perf_event_attr *attr, struct event_target target)
{
	return attr->branch_sample_type & PERF_SAMPLE_BRANCH_TYPE_SAVE ? -EOPNOTSUPP
								       : fake_event(0);
}

static int open_held(const struct perf_event_attr *attr, struct event_target target)
{
	return -EBUSY;
}

static int open_forbidden(const struct perf_event_attr *attr, struct event_target target)
{
	return -EACCES;
}

static const struct machine {
	const char *title;
	const char *architecture;
	const char *cpuinfo;
	int (*open)(const struct perf_event_attr *attr, struct event_target target);
	const char *outcome; /* The name, or a part of the cause. */
	size_t n_attrs;	     /* 0 if the probe fails. */
	bool typed;
} machines[] = {
	{ "Skylake", "x86_64", "GenuineIntel", open_lbr, "Intel LBR", 1, true },
	{ "Sapphire Rapids", "x86_64", "GenuineIntel arch_lbr", open_lbr, "Intel Arch LBR", 1,
	  true },
	{ "Alder Lake", "x86_64", "GenuineIntel arch_lbr", open_hybrid, "Intel Arch LBR", 2, true },
	{ "Zen 4", "x86_64", "AuthenticAMD ibrs amd_lbr_v2", open_lbr, "AMD LbrExtV2", 1, true },
	{ "Zen 3", "x86_64", "AuthenticAMD ibrs brs", open_brs, "AMD BRS", 1, false },
	{ "Neoverse V3", "aarch64", "fp asimd", open_brbe, "Arm BRBE", 1, true },
	{ "POWER10", "ppc64le", "POWER10", open_bhrb, "POWER BHRB", 1, false },
	{ "Zen 2", "x86_64", "AuthenticAMD ibrs", open_without_recorder, "does not record", 0,
	  false },
	{ "a guest without a PMU", "x86_64", "", open_without_pmu, "no PMU", 0, false },
	{ "a guest with a silent PMU", "ppc64le", "", open_silent, "delivers no branches", 0,
	  false },
	{ "Intel PT is in use", "x86_64", "", open_held, "another tool", 0, false },
	{ "no privilege", "x86_64", "", open_forbidden, "does not permit", 0, false },
	{ "an unknown architecture", "riscv64", "", open_lbr, "does not record", 0, false },
};

static void put_file(const char *path, const char *text)
{
	CLEANUP(fclosep) FILE *file = NULL;
	char folder[64];

	for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
		snprintf(folder, sizeof(folder), "%.*s", (int)(slash - path), path);
		mkdir(folder, 0700);
	}
	file = fopen(path, "we");
	assert_non_null(file);
	fprintf(file, "%s\n", text);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *where)
{
	return remove(path);
}

static int probe(const struct machine *machine, bool kernel, struct pmu *pmu, const char **why)
{
	const struct pmu_machine fake = { machine->architecture, ".", "cpuinfo", machine->open };
	char folder[] = "/tmp/perfd-pmu-XXXXXX";
	int r;

	assert_non_null(mkdtemp(folder));
	assert_int_equal(chdir(folder), 0);
	put_file("cpuinfo", machine->cpuinfo);
	if (machine->open == open_brs)
		put_file("cpu/events/branch-brs", "event=0xc4");
	if (machine->open == open_hybrid) {
		put_file("cpu_core/cpus", "0-1");
		put_file("cpu_core/type", "4");
		put_file("cpu_atom/cpus", "2-3");
		put_file("cpu_atom/type", "10");
	}
	r = pmu_probe(&fake, kernel, pmu, why);
	assert_int_equal(chdir("/"), 0);
	nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
	return r;
}

static void test_machine(void **state)
{
	const struct machine *machine = *state;
	const char *why = "";
	struct pmu pmu;

	if (machine->n_attrs == 0) {
		assert_true(probe(machine, false, &pmu, &why) < 0);
		assert_non_null(strstr(why, machine->outcome));
		return;
	}

	for (int kernel = 0; kernel < 2; kernel++) {
		assert_int_equal(probe(machine, kernel, &pmu, &why), 0);
		assert_string_equal(pmu.name, machine->outcome);
		assert_int_equal(pmu.typed, machine->typed);
		assert_int_equal(pmu.n_attrs, machine->n_attrs);
		assert_int_equal(pmu.attrs[0].branch_sample_type & PRIVILEGE_BITS,
				 PERF_SAMPLE_BRANCH_USER |
					 (kernel ? PERF_SAMPLE_BRANCH_KERNEL : 0));
	}

	/* Each CPU gets one event, and a thread, which can run anywhere, one of each kind. */
	for (size_t i = 0; i < pmu.n_attrs; i++)
		pmu.attrs[i].sample_period = pmu.min_period;
	for (int cpu = -1; cpu < 4; cpu++) {
		CLEANUP(event_set_deinit) struct event_set set = {};

		assert_int_equal(pmu_open_events(machine->open, pmu.attrs, pmu.n_attrs,
						 TARGET_CPU(cpu), &set),
				 0);
		assert_int_equal(set.n, cpu < 0 ? pmu.n_attrs : 1);
	}
}

int main(void)
{
	struct CMUnitTest tests[ARRAY_SIZE(machines)];

	for (size_t i = 0; i < ARRAY_SIZE(machines); i++)
		tests[i] = (struct CMUnitTest){ .name = machines[i].title,
						.test_func = test_machine,
						.initial_state = (void *)&machines[i] };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
