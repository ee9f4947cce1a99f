#include "process/newcomers.h"

#include <bpf/libbpf.h>
#include <fcntl.h>
#include <sys/sysmacros.h>

#include "new_programs.skel.h"

/* Before the first look after an exec, and between looks. A shorter program is rarely sampled. */
static const uint64_t delays_us[] = { 2000, 8000, 30000 };

/* However many new programs there are, looks are this far apart. */
#define SPACING_NS (5 * NS_PER_MS)

/* BPF's report may be read this long after the exec. */
#define NEWS_DELAY_NS (20 * NS_PER_MS)

#define SETTLED_S 3600
#define KERNEL_MINOR_BITS 20

DEFINE_CLEANUP(struct new_programs_bpf *, new_programs_bpf__destroy)

static void look_at(struct newcomers *newcomers, uint64_t time_ns)
{
	sd_event_source_set_time(newcomers->timer, time_ns / NS_PER_US);
	sd_event_source_set_enabled(newcomers->timer, SD_EVENT_ONESHOT);
}

static int on_timer(sd_event_source *source, uint64_t time_us, void *context)
{
	struct newcomers *newcomers = context;
	bool any_runs = false;

	newcomers->catch_up(newcomers->context);
	for (size_t i = 0; i < MIN(newcomers->n_execs, NEWCOMERS_MAX); i++) {
		struct process *process =
			process_table_find(newcomers->processes, newcomers->latest[i]);

		if (!process || process->exited || process->leader_exited ||
		    process->image_ns < newcomers->since_ns)
			continue;
		newcomers->look(newcomers->context, process);
		any_runs = true;
	}

	newcomers->looked_ns = now_ns(CLOCK_MONOTONIC);
	if (any_runs && ++newcomers->n_looks < ARRAY_SIZE(delays_us))
		look_at(newcomers,
			newcomers->looked_ns + delays_us[newcomers->n_looks] * NS_PER_US);
	else
		newcomers->since_ns = 0;

	/* Execs that BPF has reported meanwhile are read now. */
	return sd_event_source_set_enabled(newcomers->wakeup, SD_EVENT_ONESHOT);
}

static int on_news(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct newcomers *newcomers = context;
	uint64_t now = now_ns(CLOCK_MONOTONIC), all_looks_ns = 0;

	for (size_t i = 0; i < ARRAY_SIZE(delays_us); i++)
		all_looks_ns += delays_us[i] * NS_PER_US;
	ring_buffer__consume(newcomers->news);
	newcomers->since_ns = newcomers->since_ns ? MAX(newcomers->since_ns, now - 2 * all_looks_ns)
						  : now - NEWS_DELAY_NS;
	newcomers->n_looks = 0;
	look_at(newcomers, MAX(now + delays_us[0] * NS_PER_US, newcomers->looked_ns + SPACING_NS));
	return 0;
}

static int skip_record(void *context, void *data, size_t size)
{
	return 0;
}

/* The link keeps the program loaded, and the program its maps. */
static int attach(struct newcomers *newcomers)
{
	CLEANUP(new_programs_bpf__destroyp) struct new_programs_bpf *bpf = new_programs_bpf__open();
	struct stat system = {};
	int r;

	if (!bpf)
		return -errno;
	stat("/usr", &system);
	bpf->rodata->system_device =
		major(system.st_dev) << KERNEL_MINOR_BITS | minor(system.st_dev);
	bpf->rodata->settled_s = time(NULL) - SETTLED_S;
	r = bpf_map__set_max_entries(bpf->maps.program_news, getpagesize())
		    ?: new_programs_bpf__load(bpf);
	if (r < 0)
		return r;

	newcomers->news_fd = fcntl(bpf_map__fd(bpf->maps.program_news), F_DUPFD_CLOEXEC, 1);
	newcomers->news = ring_buffer__new(newcomers->news_fd, skip_record, NULL, NULL);
	if (newcomers->news)
		newcomers->link = bpf_program__attach(bpf->progs.on_exec);
	return newcomers->link ? 0 : -errno;
}

int newcomers_start(struct newcomers *newcomers, sd_event *event)
{
	int r = attach(newcomers);

	if (r == 0)
		r = sd_event_add_time(event, &newcomers->timer, CLOCK_MONOTONIC, UINT64_MAX, 1,
				      on_timer, newcomers);
	if (r >= 0)
		r = sd_event_add_io(event, &newcomers->wakeup, newcomers->news_fd, EPOLLIN, on_news,
				    newcomers);
	if (r >= 0)
		return sd_event_source_set_enabled(newcomers->wakeup, SD_EVENT_ONESHOT);
	newcomers_deinit(newcomers);
	return r;
}

void newcomers_deinit(struct newcomers *newcomers)
{
	sd_event_source_disable_unref(TAKE(newcomers->wakeup));
	sd_event_source_disable_unref(TAKE(newcomers->timer));
	bpf_link__destroy(TAKE(newcomers->link));
	ring_buffer__free(TAKE(newcomers->news));
	if (newcomers->news_fd > 0)
		close(EXCHANGE(newcomers->news_fd, 0));
}
