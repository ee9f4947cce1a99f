#include "pipeline.h"

#include <malloc.h>

#include "base/log.h"
#include "process/procfs.h"
#include "regions/memory_task.h"
#include "stats/reclaim.h"
#include "symbols/kernel/kallsyms.h"
#include "symbols/jit/map_pruning.h"
#include "symbols/jit/map_reading.h"

#define TIDY_INTERVAL_NS (10 * NS_PER_S)

/* A large table takes a third of a second to load, so a few are kept for programs that recur. */
#define UNUSED_SYMBOLS_NS (60 * NS_PER_S)
#define UNUSED_SYMBOLS_KEPT_BYTES (8 << 20)

#define SAMPLES_WORTH_A_LOOK 4

/* The local file that a replay last read code from. */
struct replay_file {
	const struct module *module;
	int fd;
};

const reader_task_fn reader_tasks[N_READER_TASKS] = {
	[READER_SCAN_PROCESS] = procfs_scan_task,
	[READER_IDENTIFY_FILE] = file_identify_task,
	[READER_LOAD_FILE] = file_load_task,
	[READER_LOAD_KERNEL] = kallsyms_load_task,
	[READER_FOLLOW_MAPS] = map_follow_task,
	[READER_LOAD_MAP] = map_load_task,
	[READER_OPEN_REGIONS] = region_memory_open_task,
	[READER_READ_REGIONS] = region_memory_read_task,
};

static bool is_overdue(const struct pipeline *pipeline, const struct process *process)
{
	return pipeline->processes.live && process->stats &&
	       process->stats->n_waiting_samples > 0 &&
	       process->stats->waiting_since_ns + MAP_LATE_NS < pipeline_now(pipeline);
}

/* Settles the process's waiting edges, unless a read that they wait for is still under way. */
static void settle(struct pipeline *pipeline, struct process *process, bool late)
{
	if (!late && (process->scan.active || process_maps_is_reading(process->maps)))
		return;

	stats_settle(&pipeline->stats, process, late || (process->maps && process->maps->stuck));
	if (process->queue != &pipeline->processes.exited || !pipeline->processes.live)
		return;
	if (process->stats)
		edge_table_compact(&process->stats->edges);
	process_maps_retire(process);
}

static void on_maps_updated(void *context, struct process *process, struct map_news news)
{
	struct pipeline *pipeline = context;

	profiles_take_map_news(&pipeline->profiles, process, news);
	if (news.retroactive)
		stats_rename(&pipeline->stats, process);

	/* Records may have been lost since its mappings were last read. */
	if (process->stale && process->stats && process->stats->n_waiting_samples > 0)
		process_scan(process, pipeline_now(pipeline));
	if (process->stale && process->scan.active)
		return;

	if (is_overdue(pipeline, process) && (news.retroactive || !news.changed) && !news.failed)
		stats_settle(&pipeline->stats, process, false);
	settle(pipeline, process, news.failed || is_overdue(pipeline, process));
}

static bool may_have_map(const struct process *process)
{
	return process_maps_in_use(process->maps) ||
	       (process->space && process->space->has_jit_memory);
}

static void on_forked(void *context, struct process *child, struct process *parent)
{
	struct pipeline *pipeline = context;

	if (!may_have_map(parent))
		return;
	process_maps_inherit(&pipeline->maps, child, parent);
	if (RESERVE(pipeline->forks, pipeline->forks_capacity, pipeline->n_forks + 1) == 0)
		pipeline->forks[pipeline->n_forks++] = process_ref(child);
}

static void on_executed(void *context, struct process *process)
{
	struct pipeline *pipeline = context;

	stats_settle(&pipeline->stats, process, false);
	if (process->maps)
		process_maps_begin_image(process->maps);
	regions_take_end(process);
}

static void on_disowned(void *context, struct process *process)
{
	stats_drop_edges(&((struct pipeline *)context)->stats, process);
}

static void on_mapped(void *context, struct process *process, const struct mapping *mapping)
{
	struct pipeline *pipeline = context;

	process_maps_take_mapping(process->maps, mapping);
	if (pipeline->processes.live)
		regions_take_mapping(&pipeline->regions, process, mapping->code);
}

static void on_scanned(void *context, struct process *process)
{
	if (!process->scan.active)
		settle(context, process,
		       is_overdue(context, process) && process_maps_in_use(process->maps));
}

static bool on_exited(void *context, struct process *process)
{
	struct pipeline *pipeline = context;

	regions_take_end(process);
	if (!process->stats)
		return process->regions;

	/* A runtime may write its map as it exits. */
	if (may_have_map(process))
		process_maps_refresh(&pipeline->maps, process, MAP_NEED_LAST);
	edge_table_compact(&process->stats->edges);
	if (process->stats->n_waiting_samples == 0 && pipeline->processes.live)
		process_maps_retire(process);
	return true;
}

static void on_released(void *context, struct process *process)
{
	stats_release(&((struct pipeline *)context)->stats, process);
	process_maps_free(process->maps);
	regions_release(process);
}

static const struct process_hooks hooks = {
	.forked = on_forked,
	.executed = on_executed,
	.disowned = on_disowned,
	.mapped = on_mapped,
	.scanned = on_scanned,
	.exited = on_exited,
	.released = on_released,
};

static void on_sample(void *context, const struct sample *sample)
{
	struct pipeline *pipeline = context;
	struct process *process = process_table_take_sample(&pipeline->processes, sample);

	profiles_take_sample(&pipeline->profiles, process, sample);
	if (sample->recording)
		return;
	if (!pipeline->processes.live) {
		pipeline->start_ns = pipeline->start_ns ?: sample->time_ns;
		pipeline->batch_ns = MAX(pipeline->batch_ns, sample->time_ns);
	}
	stats_take_sample(&pipeline->stats, process, sample);
	stats_reclaim(&pipeline->stats);
}

static void on_mapping(void *context, const struct mapping_event *event)
{
	process_table_take_mapping(&((struct pipeline *)context)->processes, event);
}

static void on_task(void *context, const struct task_event *event)
{
	process_table_take_task(&((struct pipeline *)context)->processes, event);
}

static void on_lost(void *context)
{
	process_table_take_loss(&((struct pipeline *)context)->processes);
}

/* First read what is new about a process that was sampled, then name its samples. */
static void follow_up(struct pipeline *pipeline, struct process *process, uint64_t time_ns)
{
	struct process_stats *own = process->stats;
	bool unmapped = EXCHANGE(own->ran_unmapped_code, false);
	bool live = pipeline->processes.live;
	bool jit = EXCHANGE(own->ran_jit_code, false) || (unmapped && live);

	if (unmapped)
		process_scan(process, time_ns);

	/* File code rarely has a map. In a replay none changes, so it can wait for a query. */
	if (jit || process_maps_in_use(process->maps) ||
	    (live && own->tally.total.of[COUNT_SAMPLES] >= SAMPLES_WORTH_A_LOOK))
		process_maps_refresh(&pipeline->maps, process,
				     jit ? MAP_NEED_JIT_CODE : MAP_NEED_FILE_CODE);
	settle(pipeline, process, false);
}

/* A child that goes on with its parent's JIT code needs that parent's map as it is now. */
static void follow_up_forks(struct pipeline *pipeline)
{
	while (pipeline->n_forks > 0) {
		CLEANUP(process_unrefp)
		struct process *child = pipeline->forks[--pipeline->n_forks];

		if (child->n_ancestors > 0 && !child->leader_exited)
			process_maps_refresh(&pipeline->maps, child, MAP_NEED_LAST);
	}
}

static void tidy(struct pipeline *pipeline, uint64_t time_ns)
{
	struct process *process;

	pipeline->tidied_ns = time_ns;
	DL_FOREACH (pipeline->processes.all, process)
		process_maps_prune(process->maps);
	stats_age(&pipeline->stats, time_ns);
	modules_tidy(&pipeline->modules, time_ns - MIN(time_ns, UNUSED_SYMBOLS_NS),
		     UNUSED_SYMBOLS_KEPT_BYTES);
	reader_pool_tidy(pipeline->readers);
	malloc_trim(0);
}

static void update_measured(struct pipeline *pipeline)
{
	struct measured *measured = &pipeline->stats.measured;
	struct source_status status;

	source_get_status(pipeline->source, &status);
	measured->cpu_ns |= status.kind != SOURCE_REPLAY;
	measured->not_taken = status.kind == SOURCE_SOFTWARE;
	snprintf(pipeline->architecture, sizeof(pipeline->architecture), "%s",
		 status.architecture ?: "");
	measured->arm64 =
		streq(pipeline->architecture, "aarch64") || streq(pipeline->architecture, "arm64");
}

static void on_batch_end(void *context, uint64_t time_ns)
{
	struct pipeline *pipeline = context;
	struct process *process;

	while ((process = stats_next_sampled(&pipeline->stats))) {
		follow_up(pipeline, process, time_ns);
		process_unref(process);
	}
	follow_up_forks(pipeline);
	profiles_end_batch(&pipeline->profiles, time_ns);
	process_table_end_batch(&pipeline->processes, time_ns);
	if (!pipeline->processes.live)
		return;

	pipeline->batch_ns = time_ns;
	if (time_ns > pipeline->tidied_ns + TIDY_INTERVAL_NS) {
		tidy(pipeline, time_ns);
		if (pipeline->source)
			update_measured(pipeline);
	}
}

/* Only a replay can afford this. */
static void wait_for_readers(struct pipeline *pipeline)
{
	while (!reader_pool_is_idle(pipeline->readers) &&
	       sd_event_run(pipeline->event, UINT64_MAX) >= 0)
		continue;
}

static ssize_t on_read_code(void *context, pid_t pid, uint64_t address, void *buffer, size_t size)
{
	struct pipeline *pipeline = context;
	struct process *process = process_table_find(&pipeline->processes, pid);
	const struct mapping *mapping =
		process ? address_space_find(process->space, address) : NULL;
	struct replay_file *file = pipeline->replay_file;
	struct file_call call;
	struct stat st;
	ssize_t length;

	if (!mapping)
		return -ENOENT;
	modules_need(&pipeline->modules, process, mapping->code, 0);
	if (code_is_loading(mapping->code))
		wait_for_readers(pipeline);
	if (!mapping->code->module)
		return -ENOENT;

	if (EXCHANGE(file->module, mapping->code->module) != mapping->code->module) {
		closep(&file->fd);
		file_call_fill(&call, process, mapping->code);
		file->fd = mapped_file_open(&call, &st);
	}
	length = pread(file->fd, buffer, size, code_file_offset(mapping->code, address));
	return length < 0 ? -errno : length;
}

static int read_replay(struct pipeline *pipeline, const char *path, const struct sink *sink)
{
	struct replay_file file = { .fd = -1 };
	int r;

	pipeline->replay_file = &file;
	r = source_new_replay(path, sink, &pipeline->source);
	pipeline->replay_file = NULL;
	closep(&file.fd);
	if (r < 0)
		return r;

	on_batch_end(pipeline, UINT64_MAX);
	wait_for_readers(pipeline);
	return 0;
}

/* In a pid namespace with the host's /proc, every pid would lead to some other process. */
static int check_proc(void)
{
	char self[16] = "";

	if (readlink("/proc/self", self, sizeof(self) - 1) > 0 && atoi(self) == getpid())
		return 0;
	return log_failure(-ESRCH, "/proc is not that of perfd's pid namespace; mount it, "
				   "for example with unshare --mount-proc");
}

static int start_sampling(struct pipeline *pipeline, const struct settings *settings,
			  const struct sink *sink)
{
	int r;

	pipeline->start_ns = pipeline->tidied_ns = now_ns(CLOCK_MONOTONIC);
	r = source_new_live(pipeline->event, &settings->source, sink, &pipeline->source);
	if (r < 0)
		return r;
	r = process_table_discover(&pipeline->processes);
	return r < 0 ? log_failure(r, "cannot list /proc: %s", strerror(-r)) : 0;
}

static void set_limits(struct pipeline *pipeline, const struct settings *settings)
{
	for (enum cap_id id = 0; id < N_CAPS; id++)
		pipeline->caps[id].limit = settings->limits[id];
}

static int init_stages(struct pipeline *pipeline, bool live)
{
	struct process_table *processes = &pipeline->processes;
	int r;

	*processes = (struct process_table){
		.live = live,
		.caps = pipeline->caps,
		.hooks = &hooks,
		.context = pipeline,
	};
	modules_init(&pipeline->modules, processes);
	pipeline->maps.processes = processes;
	pipeline->maps.names.cap = &pipeline->caps[CAP_MAP_BYTES];
	pipeline->maps.updated = on_maps_updated;
	pipeline->maps.context = pipeline;
	pipeline->stats.processes = processes;
	pipeline->stats.modules = &pipeline->modules;
	profiles_init(&pipeline->profiles, &pipeline->modules, &pipeline->maps);

	r = process_table_init(processes)
		    ?: reader_pool_new(pipeline->event, &pipeline->caps[CAP_READERS],
				       &pipeline->readers);
	processes->readers = pipeline->readers;
	return r < 0 ? log_failure(r, "cannot start: %s", strerror(-r)) : 0;
}

static struct sink make_sink(struct pipeline *pipeline)
{
	return (struct sink){
		.context = pipeline,
		.sample = on_sample,
		.mapping = on_mapping,
		.task = on_task,
		.lost = on_lost,
		.batch_end = on_batch_end,
		.read_code = on_read_code,
	};
}

int pipeline_new(sd_event *event, const struct settings *settings, bool live, struct pipeline **ret)
{
	CLEANUP(pipeline_freep) struct pipeline *pipeline = calloc(1, sizeof(*pipeline));
	int r;

	if (!pipeline)
		return log_failure(-ENOMEM, "cannot start: %m");
	pipeline->event = event;
	pipeline->sink = make_sink(pipeline);
	set_limits(pipeline, settings);
	r = init_stages(pipeline, live);
	if (r < 0)
		return r;
	*ret = TAKE(pipeline);
	return 0;
}

int pipeline_start(struct pipeline *pipeline, const struct settings *settings, const char *replay)
{
	int r;

	pipeline->start_time_ms = now_ns(CLOCK_REALTIME) / NS_PER_MS;
	r = check_proc()
		    ?: replay ? read_replay(pipeline, replay, &pipeline->sink)
			      : start_sampling(pipeline, settings, &pipeline->sink);
	if (r < 0)
		return r;
	update_measured(pipeline);
	return 0;
}

void pipeline_free(struct pipeline *pipeline)
{
	struct process *process;

	if (!pipeline)
		return;
	profiles_deinit(&pipeline->profiles);
	source_free(pipeline->source);
	while ((process = stats_next_sampled(&pipeline->stats)))
		process_unref(process);
	while (pipeline->n_forks > 0)
		process_unref(pipeline->forks[--pipeline->n_forks]);
	free(pipeline->forks);
	reader_pool_free(pipeline->readers);
	process_table_deinit(&pipeline->processes);
	stats_deinit(&pipeline->stats);
	modules_deinit(&pipeline->modules);
	name_store_deinit(&pipeline->maps.names);
	free(pipeline);
}

int pipeline_configure(struct pipeline *pipeline, const struct settings *settings)
{
	int r = pipeline->processes.live ? source_configure(pipeline->source, &settings->source)
					 : 0;

	if (r < 0)
		return r;
	set_limits(pipeline, settings);
	stats_reclaim(&pipeline->stats);
	update_measured(pipeline);
	return 0;
}

void pipeline_catch_up(struct pipeline *pipeline, uint64_t age_ns)
{
	if (pipeline->processes.live && pipeline_now(pipeline) >= pipeline->batch_ns + age_ns)
		source_flush(pipeline->source);
}

uint64_t pipeline_now(const struct pipeline *pipeline)
{
	return pipeline->processes.live ? now_ns(CLOCK_MONOTONIC) : pipeline->batch_ns;
}

int64_t pipeline_time_ms(const struct pipeline *pipeline, uint64_t time_ns)
{
	if (pipeline->processes.live)
		return (time_ns + pipeline->processes.to_realtime_ns) / NS_PER_MS;
	return pipeline->start_time_ms - (int64_t)((pipeline->batch_ns - time_ns) / NS_PER_MS);
}
