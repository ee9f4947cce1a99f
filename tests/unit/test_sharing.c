/* The live sampler beside other users of a fake branch recorder. These need root, or skip. */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "fake_pmu.h"
#include "perf_records.h"
#include "source/live/live.h"

#define PATIENCE_NS (30 * NS_PER_S)

struct fixture {
	const struct pmu_machine *machine;
	struct source_settings settings;
	sd_event *event;
	struct live *live;
	pid_t child;
	uint64_t n_samples;
};

static void on_sample(void *context, const struct sample *sample)
{
	struct fixture *f = context;

	f->n_samples += sample->pid == f->child;
}

static void on_mapping(void *context, const struct mapping_event *event)
{
}

static void on_task(void *context, const struct task_event *event)
{
}

static void on_kernel_code(void *context, const struct kernel_code_event *event)
{
}

static void on_lost(void *context)
{
}

static void on_batch_end(void *context, uint64_t time_ns)
{
}

static struct fixture *prepare(void **state, enum fake_driver driver, const char *cpuinfo)
{
	struct fixture *f;

	if (geteuid() != 0) {
		print_message("sampling needs root\n");
		skip();
	}
	f = *state = calloc(1, sizeof(*f));
	f->machine = fake_pmu_begin(driver, "x86_64", cpuinfo);
	f->settings = (struct source_settings){ .frequency_hz = 49,
						.window_instructions = 64,
						.kernel_branches = true };
	fake_world.has_real_timers = true;
	assert_true(sd_event_new(&f->event) >= 0);

	f->child = fork();
	if (f->child == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		for (volatile unsigned int i = 0;; i++)
			continue;
	}
	return f;
}

static void start(struct fixture *f)
{
	const struct sink sink = { f,	    on_sample,	 on_mapping, on_task, on_kernel_code,
				   on_lost, on_batch_end };

	assert_int_equal(live_new(f->event, &f->settings, f->machine, &sink, &f->live), 0);
}

static int tear_down(void **state)
{
	struct fixture *f = *state;

	if (!f)
		return 0;
	if (f->child > 0 && kill(f->child, SIGKILL) == 0)
		waitpid(f->child, NULL, 0);
	live_free(f->live);
	sd_event_unref(f->event);
	fake_pmu_end();
	free(f);
	return 0;
}

static struct source_status status_of(struct fixture *f)
{
	struct source_status status;

	live_get_status(f->live, &status);
	return status;
}

/* Also checks that sampling goes on in that state, and that `status` has @words for it. */
static void await_state(struct fixture *f, enum recorder_state state, const char *words)
{
	uint64_t deadline_ns = now_ns(CLOCK_MONOTONIC) + PATIENCE_NS, n_samples = f->n_samples;

	while (status_of(f).hardware.state != state || f->n_samples < n_samples + 2) {
		if (status_of(f).hardware.state != state)
			n_samples = f->n_samples;
		assert_true(now_ns(CLOCK_MONOTONIC) < deadline_ns);
		assert_true(sd_event_run(f->event, UINT64_MAX) >= 0);
	}
	assert_non_null(strstr(status_of(f).reason, words));
}

/* Takes in what has been seen, and then lets the longest wait pass. */
static void skip_wait(struct fixture *f)
{
	sharing_watch(f->live, false, now_ns(CLOCK_MONOTONIC));
	f->live->recorder.trouble_ns = 0;
	f->live->recorder.wait_ns = 0;
}

/*
 * To BPF this is a user of the recorder. Software events refuse to ask for branches, but the `msr`
 * PMU's count of the TSC ignores the request.
 */
static int open_rival(struct event_target target)
{
	CLEANUP(fclosep) FILE *file = fopen("/sys/bus/event_source/devices/msr/type", "re");
	struct perf_event_attr attr;
	char type[16];
	int fd = -ENOENT;

	if (file && fgets(type, sizeof(type), file)) {
		attr = event_attr(strtoul(type, NULL, 10), 0);
		attr.disabled = 0;
		attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
		attr.branch_sample_type = FILTER_ANY_USER;
		fd = event_open(&attr, target);
	}
	if (fd < 0) {
		print_message("needs an `msr` PMU that ignores a request for branches\n");
		skip();
	}
	return fd;
}

static int tap_child(struct fixture *f, struct tap **ret)
{
	const struct tap_settings settings = {
		.id = 1, .frequency_hz = 99, .pids = &f->child, .n_pids = 1, .cgroup_fd = -1
	};

	return live_tap_new(f->live, &settings, ret);
}

static void test_a_users_own_perf_record_gets_the_recorder(void **state)
{
	struct fixture *f = prepare(state, FAKE_INTEL, "arch_lbr");
	int rival;

	start(f);
	await_state(f, RECORDER_HELD, "Intel Arch LBR delivers branch stacks");
	assert_false(fake_pmu_would_run(FILTER_ANY_USER));

	rival = open_rival(TARGET_THREAD(f->child));
	await_state(f, RECORDER_SHARED, "is shared");
	assert_true(fake_pmu_would_run(FILTER_ANY_USER));

	/* The timer's samples keep watch. */
	for (uint64_t seen_ns = f->live->recorder.trouble_ns;
	     f->live->recorder.trouble_ns < seen_ns + 300 * NS_PER_MS;)
		await_state(f, RECORDER_SHARED, "is shared");

	close(rival);
	skip_wait(f);
	await_state(f, RECORDER_HELD, "delivers");
	assert_int_equal(status_of(f).hardware.n_handovers, 1);
}

static void test_a_tool_that_came_first_gets_its_filter_back(void **state)
{
	struct fixture *f = prepare(state, FAKE_LBR_V2, "amd_lbr_v2");
	CLEANUP(event_set_deinit) struct event_set rivals = {};

	fake_world.cpu_wide_filter = FILTER_USER_CALLS;
	start(f);
	FOR_EACH_CPU (cpu, f->live)
		if (cpu_is_open(cpu))
			event_set_add(&rivals, open_rival(TARGET_CPU(cpu->number)));
	assert_int_not_equal(fake_world.last_filter, FILTER_USER_CALLS);
	await_state(f, RECORDER_SHARED, "is shared");
	assert_int_equal(fake_world.last_filter, FILTER_USER_CALLS);
}

static void test_a_start_beside_another_tool_waits_for_it(void **state)
{
	struct fixture *f = prepare(state, FAKE_INTEL, "arch_lbr");

	fake_world.cpu_wide_filter = FILTER_ANY_USER;
	start(f);
	await_state(f, RECORDER_SHARED, "is shared");

	fake_world = (struct fake_world){ .has_real_timers = true, .traces = true };
	skip_wait(f);
	sharing_watch(f->live, false, now_ns(CLOCK_MONOTONIC));
	await_state(f, RECORDER_SHARED, "is shared");

	fake_world.traces = false;
	skip_wait(f);
	await_state(f, RECORDER_HELD, "delivers");
}

static void test_a_reload_with_another_filter_keeps_the_hardware(void **state)
{
	struct fixture *f = prepare(state, FAKE_INTEL, "arch_lbr");

	start(f);
	f->settings.kernel_branches = false;
	assert_int_equal(live_configure(f->live, &f->settings), 0);
	assert_int_equal(status_of(f).hardware.state, RECORDER_HELD);
	assert_true(fake_pmu_would_run(FILTER_ANY_USER));
}

static void test_a_pinned_event_is_noticed(void **state)
{
	struct fixture *f = prepare(state, FAKE_INTEL, "arch_lbr");

	start(f);
	fake_world.cpu_wide_filter = FILTER_USER_CALLS;
	fake_world.is_pinned = true;
	await_state(f, RECORDER_LOST, "is lost");
}

static void test_on_zen_3_a_recording_borrows_the_only_counter(void **state)
{
	struct fixture *f = prepare(state, FAKE_BRS, "brs");
	struct tap *first, *second;

	f->settings.kind = SOURCE_HARDWARE;
	start(f);
	assert_false(fake_pmu_would_run(FILTER_ANY_USER));
	assert_int_equal(tap_child(f, &first), 0);
	assert_true(fake_pmu_would_run(FILTER_ANY_USER));
	assert_int_equal(tap_child(f, &second), -EBUSY);
	await_state(f, RECORDER_LENT, "lent to a recording");
	assert_false(tap_throttled(first));
	tap_free(first);
	await_state(f, RECORDER_HELD, "delivers");
}

static void test_a_recording_beside_another_tool_interprets(void **state)
{
	struct fixture *f = prepare(state, FAKE_INTEL, "arch_lbr");
	struct tap *tap;

	fake_world.cpu_wide_filter = FILTER_ANY_USER;
	start(f);
	assert_int_equal(tap_child(f, &tap), 0);
	assert_int_equal(taps_use_hardware(f->live), !streq(NATIVE_ARCHITECTURE, "x86_64"));
	tap_free(tap);
}

static void test_many_context_switches_give_an_old_lbr_a_rest(void **state)
{
	struct fixture *f = prepare(state, FAKE_INTEL, "GenuineIntel");
	size_t n_switches;

	start(f);
	prctl(PR_SET_TIMERSLACK, 1);
	n_switches = 0.03e9 / f->live->recorder.pmu.wipe_ns * live_count_sampled(f->live);
	for (size_t i = 0; i < n_switches / 2; i++)
		usleep(20);
	sharing_watch(f->live, true, f->live->recorder.judged_ns);
	await_state(f, RECORDER_RESTING, "rests");
}

static void test_a_recorder_that_falls_silent_is_given_up_until_a_reload(void **state)
{
	struct fixture *f = prepare(state, FAKE_INTEL, "arch_lbr");

	/* BPF takes no branch stacks from the fake's timers, so set the count of empty ones. */
	start(f);
	f->live->intake.n_empty_stacks = 500;
	await_state(f, RECORDER_LOST, "the PMU stopped delivering branches");
	assert_int_not_equal(status_of(f).kind, SOURCE_HARDWARE);
	assert_int_equal(live_configure(f->live, &f->settings), 0);
	assert_int_equal(status_of(f).kind, SOURCE_HARDWARE);
}

#define TEST(name) cmocka_unit_test_teardown(name, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_a_users_own_perf_record_gets_the_recorder),
		TEST(test_a_tool_that_came_first_gets_its_filter_back),
		TEST(test_a_start_beside_another_tool_waits_for_it),
		TEST(test_a_reload_with_another_filter_keeps_the_hardware),
		TEST(test_a_pinned_event_is_noticed),
		TEST(test_on_zen_3_a_recording_borrows_the_only_counter),
		TEST(test_a_recording_beside_another_tool_interprets),
		TEST(test_many_context_switches_give_an_old_lbr_a_rest),
		TEST(test_a_recorder_that_falls_silent_is_given_up_until_a_reload),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
