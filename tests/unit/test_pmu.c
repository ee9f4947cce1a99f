/* The probe, against fake drivers. */
#include <sched.h>

#include "fake_pmu.h"
#include "perf_records.h"

static const struct machine {
	const char *title;
	const char *architecture;
	const char *cpuinfo;
	enum fake_driver driver;
	const char *outcome; /* The name, or a part of the cause. */
	size_t n_attrs;	     /* 0 if the probe fails. */
	bool typed;
	bool is_costly_to_wipe;
} machines[] = {
	{ "Skylake", "x86_64", "GenuineIntel", FAKE_INTEL, "Intel LBR", 1, true, true },
	{ "Sapphire Rapids", "x86_64", "GenuineIntel arch_lbr", FAKE_INTEL, "Intel Arch LBR", 1,
	  true },
	{ "Alder Lake", "x86_64", "GenuineIntel arch_lbr", FAKE_HYBRID, "Intel Arch LBR", 2, true },
	{ "Zen 4", "x86_64", "AuthenticAMD ibrs amd_lbr_v2", FAKE_LBR_V2, "AMD LbrExtV2", 1, true,
	  true },
	{ "Zen 3", "x86_64", "AuthenticAMD ibrs brs", FAKE_BRS, "AMD BRS", 1 },
	{ "Neoverse V3", "aarch64", "fp asimd", FAKE_BRBE, "Arm BRBE", 1, true },
	{ "POWER10", "ppc64le", "POWER10", FAKE_BHRB, "POWER BHRB", 1 },
	{ "Zen 2", "x86_64", "AuthenticAMD ibrs", FAKE_NO_RECORDER, "does not record" },
	{ "a guest without a PMU", "x86_64", "", FAKE_NO_PMU, "no PMU" },
	{ "a guest with a silent PMU", "ppc64le", "", FAKE_SILENT, "delivers no branches" },
	{ "no privilege", "x86_64", "", FAKE_FORBIDDEN, "does not permit" },
	{ "an unknown architecture", "riscv64", "", FAKE_INTEL, "does not record" },
};

static int tear_down(void **state)
{
	fake_pmu_end();
	return 0;
}

static struct pmu probe(const struct pmu_machine *machine, bool kernel_branches)
{
	const char *why;
	struct pmu pmu;

	assert_int_equal(pmu_probe(machine, kernel_branches, &pmu, &why), 0);
	for (size_t i = 0; i < pmu.n_attrs; i++)
		pmu.attrs[i].sample_period = 1000;
	return pmu;
}

static size_t count_events(const struct pmu *pmu, int cpu)
{
	CLEANUP(event_set_deinit) struct event_set set = {};

	assert_int_equal(pmu_open_events(pmu, TARGET_CPU(cpu), &set), 0);
	assert_true(fake_pmu_admits_guest());
	return set.n;
}

static void test_machine(void **state)
{
	const struct machine *machine = *state;
	const struct pmu_machine *fake =
		fake_pmu_begin(machine->driver, machine->architecture, machine->cpuinfo);
	const char *why = "";
	struct pmu pmu;

	if (machine->n_attrs == 0) {
		assert_true(pmu_probe(fake, false, &pmu, &why) < 0);
		assert_non_null(strstr(why, machine->outcome));
		return;
	}

	fake_world.has_mediated_guest = true;
	for (int kernel = 0; kernel < 2; kernel++) {
		pmu = probe(fake, kernel);
		assert_string_equal(pmu.name, machine->outcome);
		assert_int_equal(pmu.typed, machine->typed);
		assert_int_equal(pmu.n_attrs, machine->n_attrs);
		assert_int_equal(pmu.is_exclusive, machine->driver == FAKE_BRS);
		assert_int_equal(pmu.wipe_ns > 0, machine->is_costly_to_wipe);
		assert_false(pmu.is_busy);
		assert_int_equal(pmu.attrs[0].branch_sample_type & PERF_SAMPLE_BRANCH_PLM_ALL,
				 PERF_SAMPLE_BRANCH_USER |
					 (kernel ? PERF_SAMPLE_BRANCH_KERNEL : 0));
	}

	/* Each CPU gets one event, and a thread, which can run anywhere, one of each kind. */
	for (int cpu = -1; cpu < 4; cpu++)
		assert_int_equal(count_events(&pmu, cpu), cpu < 0 ? pmu.n_attrs : 1);
}

static void test_a_recorder_that_another_tool_has_is_busy_and_not_missing(void **state)
{
	const struct pmu_machine *fake = fake_pmu_begin(FAKE_INTEL, "x86_64", "GenuineIntel");

	fake_world.cpu_wide_filter = FILTER_ANY_USER;
	assert_true(probe(fake, true).is_busy);
	assert_true(probe(fake, true).typed);
	assert_false(probe(fake, false).is_busy);
	fake_world.traces = true;
	assert_true(probe(fake, false).is_busy);
}

static void test_small_cores_that_are_offline_are_sampled_once_they_return(void **state)
{
	const struct pmu_machine *fake = fake_pmu_begin(FAKE_HYBRID, "x86_64", "arch_lbr");
	struct pmu pmu;

	fake_pmu_unplug();
	pmu = probe(fake, true);
	assert_int_equal(count_events(&pmu, -1), 1);
	fake_world.small_cores_are_offline = false;
	assert_int_equal(count_events(&pmu, 2), 1);
}

static void test_cores_without_a_recorder_are_sampled_without_branches(void **state)
{
	cpu_set_t before, after;
	struct pmu pmu;

	assert_int_equal(sched_getaffinity(0, sizeof(before), &before), 0);
	pmu = probe(fake_pmu_begin(FAKE_BRBE_ON_SOME, "aarch64", ""), true);
	assert_int_equal(sched_getaffinity(0, sizeof(after), &after), 0);
	assert_true(CPU_EQUAL(&before, &after));

	pmu_set_kernel_branches(&pmu, true);
	assert_true(pmu.typed);
	assert_int_equal(!pmu.attrs[0].branch_sample_type + !pmu.attrs[1].branch_sample_type, 1);
	assert_int_equal(count_events(&pmu, -1), 2);
}

#define TEST(name) cmocka_unit_test_teardown(name, tear_down)
#define N_OTHERS 3

int main(void)
{
	struct CMUnitTest tests[N_OTHERS + ARRAY_SIZE(machines)] = {
		TEST(test_a_recorder_that_another_tool_has_is_busy_and_not_missing),
		TEST(test_small_cores_that_are_offline_are_sampled_once_they_return),
		TEST(test_cores_without_a_recorder_are_sampled_without_branches),
	};

	for (size_t i = 0; i < ARRAY_SIZE(machines); i++)
		tests[N_OTHERS + i] = (struct CMUnitTest){ .name = machines[i].title,
							   .test_func = test_machine,
							   .teardown_func = tear_down,
							   .initial_state = (void *)&machines[i] };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
