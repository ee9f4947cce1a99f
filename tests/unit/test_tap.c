/* Taps on real processes. These need root, and skip without it. */
#include <fcntl.h>
#include <mntent.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "perf_records.h"
#include "source/source.h"

#define N_RECORDINGS 4
#define PATIENCE_NS (60 * NS_PER_S)

/* What one recording saw. `n_children` counts processes; the rest count samples. */
struct tally {
	pid_t target;
	unsigned int n_leader, n_threads, n_children, n_child_samples, n_strangers;
	pid_t last_child;
};

struct fixture {
	sd_event *event;
	struct source *source;
	struct tally tallies[N_RECORDINGS];
	pid_t children[2];
	int gate[2];
};

static void on_sample(void *context, const struct sample *sample)
{
	struct tally *tally = &((struct fixture *)context)->tallies[sample->recording];

	tally->n_child_samples += streq(sample->stamp->comm, "tap-child");
	if (sample->pid == tally->target)
		++*(sample->tid == sample->pid ? &tally->n_leader : &tally->n_threads);
	else if (streq(sample->stamp->comm, "tap-child"))
		tally->n_children += EXCHANGE(tally->last_child, sample->pid) != sample->pid;
	else if (!streq(sample->stamp->comm, "tap-family"))
		tally->n_strangers++;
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

static void *work(void *duration_ns)
{
	uint64_t start_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);

	while (now_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns < *(const uint64_t *)duration_ns)
		for (volatile int i = 0; i < 10000; i++)
			continue;
	return NULL;
}

static const uint64_t forever_ns = UINT64_MAX, briefly_ns = NS_PER_MS;

static void spin(struct fixture *f)
{
	work((void *)&forever_ns);
}

static void spin_in_an_older_thread(struct fixture *f)
{
	pthread_t thread;

	pthread_create(&thread, NULL, work, (void *)&forever_ns);
	close(f->gate[1]);
	pause();
}

static void make_brief_threads_and_children(struct fixture *f)
{
	prctl(PR_SET_NAME, "tap-family");
	for (pthread_t thread;; wait(NULL)) {
		pthread_create(&thread, NULL, work, (void *)&briefly_ns);
		pthread_join(thread, NULL);
		if (fork() == 0) {
			prctl(PR_SET_NAME, "tap-child");
			work((void *)&briefly_ns);
			_exit(0);
		}
	}
}

static pid_t start(struct fixture *f, size_t slot, void (*run)(struct fixture *f))
{
	f->children[slot] = fork();
	assert_true(f->children[slot] >= 0);
	if (f->children[slot] == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		run(f);
		_exit(0);
	}
	return f->children[slot];
}

static void stop_children(struct fixture *f)
{
	for (size_t i = 0; i < ARRAY_SIZE(f->children); i++)
		if (f->children[i] > 0 && kill(f->children[i], SIGKILL) == 0)
			waitpid(EXCHANGE(f->children[i], 0), NULL, 0);
}

static struct fixture *start_sampler(void **state)
{
	const struct source_settings settings = { .frequency_hz = 99, .window_instructions = 64 };
	struct fixture *f;

	if (geteuid() != 0) {
		print_message("sampling needs root\n");
		skip();
	}
	f = *state = calloc(1, sizeof(*f));
	assert_true(sd_event_new(&f->event) >= 0);

	const struct sink sink = { f,	    on_sample,	 on_mapping, on_task, on_kernel_code,
				   on_lost, on_batch_end };

	assert_int_equal(source_new_live(f->event, &settings, &sink, &f->source), 0);
	return f;
}

static int tear_down(void **state)
{
	struct fixture *f = *state;

	if (f) {
		stop_children(f);
		source_free(f->source);
		sd_event_unref(f->event);
		free(f);
	}
	return 0;
}

static struct tap *tap_process(struct fixture *f, uint32_t id, pid_t pid, int cgroup_fd)
{
	const struct tap_settings settings = { .id = id,
					       .frequency_hz = 4999,
					       .pids = &pid,
					       .n_pids = cgroup_fd < 0,
					       .cgroup_fd = cgroup_fd };
	struct tap *tap;

	f->tallies[id].target = pid;
	assert_int_equal(tap_new(f->source, &settings, &tap), 0);
	return tap;
}

static void run_until(struct fixture *f, const unsigned int *count, unsigned int wanted)
{
	for (uint64_t start_ns = now_ns(CLOCK_MONOTONIC); *count < wanted;) {
		assert_true(now_ns(CLOCK_MONOTONIC) - start_ns < PATIENCE_NS);
		assert_true(sd_event_run(f->event, UINT64_MAX) >= 0);
	}
}

static void test_taps_see_their_own_targets_only(void **state)
{
	struct fixture *f = start_sampler(state);
	struct tap *first, *second;
	char byte;

	assert_int_equal(pipe(f->gate), 0);
	start(f, 0, spin_in_an_older_thread);
	close(f->gate[1]);
	assert_int_equal(read(f->gate[0], &byte, 1), 0);
	close(f->gate[0]);
	first = tap_process(f, 1, f->children[0], -1);
	second = tap_process(f, 2, start(f, 1, make_brief_threads_and_children), -1);
	f->tallies[0].target = f->children[0];

	run_until(f, &f->tallies[1].n_threads, 1000);
	run_until(f, &f->tallies[2].n_threads, 50);
	run_until(f, &f->tallies[2].n_children, 20);
	assert_int_equal(f->tallies[1].n_children + f->tallies[1].n_strangers, 0);
	assert_int_equal(tap_lost_samples(first), 0);

	/* An inherited event that forgot its tap would feed always-on sampling. */
	assert_true(f->tallies[0].n_threads < f->tallies[1].n_threads / 4);
	assert_true(f->tallies[0].n_child_samples < f->tallies[2].n_child_samples / 2);
	tap_free(first);
	tap_free(second);
}

static void test_a_tap_survives_a_reload_and_stops_when_freed(void **state)
{
	const struct source_settings settings = { .frequency_hz = 2000, .window_instructions = 32 };
	struct fixture *f = start_sampler(state);
	struct tap *tap = tap_process(f, 1, start(f, 0, spin), -1);
	unsigned int *n_tapped = &f->tallies[1].n_leader, n_at_end;

	f->tallies[0].target = f->children[0];
	assert_int_equal(source_configure(f->source, &settings), 0);
	run_until(f, n_tapped, *n_tapped + 200);

	tap_free(tap);
	source_flush(f->source);
	n_at_end = *n_tapped;
	run_until(f, &f->tallies[0].n_leader, f->tallies[0].n_leader + 200);
	assert_int_equal(*n_tapped, n_at_end);
}

static bool make_cgroup(char *path, size_t size)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	struct mntent *mount;

	while ((mount = getmntent(mounts)) && !streq(mount->mnt_type, "cgroup2"))
		continue;
	if (mount)
		snprintf(path, size, "%s/perfd-test-%d", mount->mnt_dir, getpid());
	endmntent(mounts);
	return mount && mkdir(path, 0755) == 0;
}

static void test_a_cgroups_tap_sees_its_members_only(void **state)
{
	struct fixture *f = start_sampler(state);
	int folder, members;
	struct tap *tap;
	char path[256];

	if (!make_cgroup(path, sizeof(path))) {
		print_message("needs a writable cgroup2 mount\n");
		skip();
	}
	folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	members = openat(folder, "cgroup.procs", O_WRONLY | O_CLOEXEC);
	assert_true(dprintf(members, "%d", start(f, 0, spin)) > 0);
	start(f, 1, spin);
	tap = tap_process(f, 3, f->children[0], folder);
	close(members);
	close(folder);

	run_until(f, &f->tallies[3].n_leader, 500);
	tap_free(tap);
	stop_children(f);
	rmdir(path);

	/* The kernel changes the events shortly before it changes the task. */
	assert_true(f->tallies[3].n_strangers < f->tallies[3].n_leader / 20);
}

static void test_a_process_that_is_gone_is_refused(void **state)
{
	struct fixture *f = start_sampler(state);
	const pid_t pid = start(f, 0, spin);
	const struct tap_settings settings = {
		.id = 1, .frequency_hz = 999, .pids = &pid, .n_pids = 1, .cgroup_fd = -1
	};
	struct tap *tap;

	stop_children(f);
	assert_int_equal(tap_new(f->source, &settings, &tap), -ESRCH);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(test_taps_see_their_own_targets_only, tear_down),
		cmocka_unit_test_teardown(test_a_tap_survives_a_reload_and_stops_when_freed,
					  tear_down),
		cmocka_unit_test_teardown(test_a_cgroups_tap_sees_its_members_only, tear_down),
		cmocka_unit_test_teardown(test_a_process_that_is_gone_is_refused, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
