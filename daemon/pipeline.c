#include "pipeline.h"

#include "base/log.h"
#include "base/memory.h"
#include "jit/jitdump.h"
#include "regions/memory_task.h"
#include "symbols/jit/dump_timeline.h"
#include "symbols/jit/map_pruning.h"

#define TIDY_INTERVAL_NS (10 * NS_PER_S)

/* A large table takes 30 ms to load, so a few are kept for programs that recur. */
#define UNUSED_SYMBOLS_NS (60 * NS_PER_S)
#define UNUSED_SYMBOLS_KEPT_BYTES (12 << 20)

/* A smaller change of the time of day only moves samples into a neighbouring second. */
#define CLOCK_STEP_MIN_MS MS_PER_S

const reader_task_fn reader_tasks[N_READER_TASKS] = {
	[READER_SCAN_PROCESS] = procfs_scan_task,
	[READER_IDENTIFY_FILE] = file_identify_task,
	[READER_LOAD_FILE] = file_load_task,
	[READER_PROBE_DEBUG_FILES] = debug_probe_task,
	[READER_LOAD_DEBUG_FILE] = debug_load_task,
	[READER_DEMANGLE] = demangle_task,
	[READER_LOAD_KERNEL] = kallsyms_load_task,
	[READER_FOLLOW_MAPS] = map_follow_task,
	[READER_LOAD_MAP] = map_load_task,
	[READER_OPEN_REGIONS] = region_memory_open_task,
	[READER_READ_REGIONS] = region_memory_read_task,
};

static void on_forked(void *context, struct process *child, struct process *parent)
{
	resolver_take_fork(&((struct pipeline *)context)->resolver, child, parent);
}

static void on_leaving_image(void *context, struct process *process)
{
	resolver_take_exec(process);
	regions_take_exec(process);
}

static void on_executed(void *context, struct process *process)
{
	newcomers_take_exec(&((struct pipeline *)context)->newcomers, process);
	if (process->maps)
		process_maps_begin_image(process->maps);
	regions_take_end(process);
}

static void on_mapped(void *context, struct process *process, const struct mapping *mapping)
{
	struct pipeline *pipeline = context;

	process_maps_take_mapping(process->maps, mapping);
	if (mapping->code->kind == CODE_FILE && jitdump_is_path(mapping->code->path))
		process_maps_take_dump(&pipeline->maps, process, mapping->code);
	resolver_take_mapping(process);
	if (regions_take_mapping(&pipeline->regions, process, mapping->code))
		resolver_list(&pipeline->resolver, process);
}

static void on_scanned(void *context, struct process *process)
{
	resolver_take_scan(process);
}

static bool on_exited(void *context, struct process *process)
{
	regions_take_end(process);
	return resolver_take_exit(process);
}

static void on_released(void *context, struct process *process)
{
	resolver_release(process);
	process_maps_free(process->maps);
	regions_release(process);
}

static const struct process_hooks hooks = {
	.forked = on_forked,
	.leaving_image = on_leaving_image,
	.executed = on_executed,
	.mapped = on_mapped,
	.scanned = on_scanned,
	.exited = on_exited,
	.released = on_released,
};

static void on_maps_updated(void *context, struct process *process, struct map_news news)
{
	resolver_take_map_news(process, news);
}

static void on_module_settled(void *resolver)
{
	resolver_take_module_news(resolver);
}

static void on_kernel_loaded(void *resolver)
{
	resolver_take_kernel_news(resolver);
}

static void on_catch_up(void *pipeline)
{
	pipeline_catch_up(pipeline, 0);
}

static void on_newcomer(void *pipeline, struct process *process)
{
	modules_foresee(&((struct pipeline *)pipeline)->modules, process);
}

static void advance_stores(struct pipeline *pipeline, uint64_t time_ns)
{
	const struct process_table *processes = &pipeline->processes;
	int64_t now_ms = process_table_time_ms(processes, time_ns);
	int64_t step_ns = processes->to_realtime_ns -
			  EXCHANGE(pipeline->to_realtime_ns, processes->to_realtime_ns);
	int64_t step_ms = step_ns / (int64_t)NS_PER_MS;

	if (llabs(step_ms) < CLOCK_STEP_MIN_MS)
		step_ms = 0;
	store_advance(pipeline->store, now_ms, step_ms);
	recordings_advance(&pipeline->recordings, now_ms, step_ms);
}

static void on_sample(void *context, const struct sample *sample)
{
	struct pipeline *pipeline = context;
	struct process *process = process_table_take_sample(&pipeline->processes, sample);

	/* A file's clock is known only from its first event on. */
	if (pipeline->to_realtime_ns != pipeline->processes.to_realtime_ns)
		advance_stores(pipeline, sample->time_ns);

	if (sample->recording)
		recordings_take_sample(&pipeline->recordings, process, sample);
	else
		resolver_take_sample(&pipeline->resolver, pipeline->store, process, sample);
}

static void on_mapping(void *context, const struct mapping_event *event)
{
	struct pipeline *pipeline = context;

	if (event->pid != PID_KERNEL)
		process_table_take_mapping(&pipeline->processes, event);
	else if (kernel_symbols_take_mapping(&pipeline->kernel, event))
		pipeline->resolver.kernel = &pipeline->kernel;
}

static void on_task(void *context, const struct task_event *event)
{
	process_table_take_task(&((struct pipeline *)context)->processes, event);
}

static void on_kernel_code(void *context, const struct kernel_code_event *event)
{
	kernel_symbols_take_code(&((struct pipeline *)context)->kernel, event);
}

static void on_lost(void *context)
{
	process_table_take_loss(&((struct pipeline *)context)->processes);
}

static void tidy(struct pipeline *pipeline, uint64_t time_ns)
{
	struct process *process;

	pipeline->tidied_ns = time_ns;
	DL_FOREACH (pipeline->processes.all, process)
		process_maps_prune(process->maps);
	resolver_tidy(&pipeline->resolver);
	modules_tidy(&pipeline->modules, time_ns - MIN(time_ns, UNUSED_SYMBOLS_NS),
		     UNUSED_SYMBOLS_KEPT_BYTES);
	reader_pool_tidy(pipeline->readers);
	memory_trim();
}

static void on_batch_end(void *context, uint64_t time_ns)
{
	struct pipeline *pipeline = context;
	uint64_t machine_ns = now_ns(CLOCK_MONOTONIC);

	pipeline->batch_ns = time_ns;
	resolver_end_batch(&pipeline->resolver, time_ns);
	process_table_end_batch(&pipeline->processes, time_ns);
	advance_stores(pipeline, time_ns);
	if (machine_ns > pipeline->tidied_ns + TIDY_INTERVAL_NS)
		tidy(pipeline, machine_ns);
}

void pipeline_settle(struct pipeline *pipeline)
{
	workers_collect(pipeline->workers, false);
	while (!reader_pool_is_idle(pipeline->readers) &&
	       sd_event_run(pipeline->event, UINT64_MAX) >= 0)
		continue;
}

static void on_settle(void *pipeline)
{
	pipeline_settle(pipeline);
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

static void take_settings(struct pipeline *pipeline, const struct settings *settings)
{
	for (enum cap_id id = 0; id < N_CAPS; id++)
		pipeline->caps[id].limit = settings->limits[id];
	pipeline->admin_gid = settings->admin_gid;
	if (pipeline->store)
		store_configure(pipeline->store, settings->keep_days);
}

static void join_stages(struct pipeline *pipeline, const struct process_host *host)
{
	struct process_table *processes = &pipeline->processes;
	struct resolver *resolver = &pipeline->resolver;

	pipeline->sink = (struct sink){
		.context = pipeline,
		.sample = on_sample,
		.mapping = on_mapping,
		.task = on_task,
		.kernel_code = on_kernel_code,
		.lost = on_lost,
		.batch_end = on_batch_end,
		.settle = on_settle,
	};
	*processes = (struct process_table){
		.host = host,
		.caps = pipeline->caps,
		.hooks = &hooks,
		.context = pipeline,
	};
	modules_init(&pipeline->modules, pipeline->event, processes, on_module_settled, resolver);
	pipeline->newcomers = (struct newcomers){ processes, on_catch_up, on_newcomer, pipeline };
	pipeline->kernel.names = &pipeline->modules.names;
	pipeline->kernel.loaded = on_kernel_loaded;
	pipeline->kernel.context = resolver;
	pipeline->maps.processes = processes;
	pipeline->maps.names.cap = &pipeline->caps[CAP_MAP_BYTES];
	pipeline->maps.updated = on_maps_updated;
	pipeline->ledger.comm_cap = &pipeline->caps[CAP_METRIC_COMMS];

	resolver->processes = processes;
	resolver->modules = &pipeline->modules;
	resolver->maps = &pipeline->maps;
	resolver->ledger = &pipeline->ledger;
	pipeline->recordings = (struct recordings){ pipeline->event, pipeline->caps, resolver };
}

static int start_stages(struct pipeline *pipeline)
{
	struct cap *caps = pipeline->caps;
	int r = process_table_init(&pipeline->processes)
			?: reader_pool_new(pipeline->event, &caps[CAP_READERS], &pipeline->readers)
			?: workers_new(pipeline->event, &pipeline->workers);

	if (r < 0)
		return r;
	pipeline->processes.readers = pipeline->kernel.readers = pipeline->readers;
	if (resolver_init(&pipeline->resolver) < 0)
		return -ENOMEM;
	pipeline->recordings.always_on = pipeline->store = store_new((struct store_settings){
		.workers = pipeline->workers,
		.edge_cap = &caps[CAP_EDGES],
		.memory_cap = &caps[CAP_HISTORY_BYTES],
		.disk_cap = &caps[CAP_DISK_BYTES],
		.ledger = &pipeline->ledger,
	});
	return pipeline->store ? resolver_add_store(&pipeline->resolver, pipeline->store) : -ENOMEM;
}

int pipeline_new(sd_event *event, const struct settings *settings, const struct process_host *host,
		 struct pipeline **ret)
{
	CLEANUP(pipeline_freep) struct pipeline *pipeline = NULL;
	int r = check_proc();

	if (r < 0)
		return r;
	pipeline = calloc(1, sizeof(*pipeline));
	if (!pipeline)
		return log_failure(-ENOMEM, "cannot start: %m");
	pipeline->event = event;
	pipeline->start_time_ms = now_ns(CLOCK_REALTIME) / NS_PER_MS;
	pipeline->tidied_ns = now_ns(CLOCK_MONOTONIC);
	take_settings(pipeline, settings);
	join_stages(pipeline, host);

	r = start_stages(pipeline);
	if (r < 0)
		return log_failure(r, "cannot start: %s", strerror(-r));
	take_settings(pipeline, settings);
	*ret = TAKE(pipeline);
	return 0;
}

/* Sets `measured` before the first sample, so that an idle machine reads 0, not null. */
static void describe_source(struct pipeline *pipeline)
{
	struct source_status status;

	source_get_status(pipeline->source, &status);
	store_set_architecture(pipeline->store, status.architecture);
	pipeline->store->measured |= MEASURED_CPU_NS;
	if (status.kind == SOURCE_SOFTWARE)
		pipeline->store->measured |= MEASURED_NOT_TAKEN;
}

int pipeline_start(struct pipeline *pipeline, const struct settings *settings,
		   const char *state_dir)
{
	int r;

	pipeline->resolver.kernel = &pipeline->kernel;
	advance_stores(pipeline, now_ns(CLOCK_MONOTONIC));
	r = source_new_live(pipeline->event, &settings->source, &pipeline->sink, &pipeline->source);
	if (r < 0)
		return r;
	describe_source(pipeline);
	r = newcomers_start(&pipeline->newcomers, pipeline->event);
	if (r < 0)
		log_info("cannot watch for new programs, so those that vanish at once stay "
			 "unnamed: %s",
			 strerror(-r));

	if (state_dir && store_use_disk(pipeline->store, state_dir) < 0)
		return log_failure(-ENOMEM, "cannot start: %s", strerror(ENOMEM));
	r = process_table_discover(&pipeline->processes);
	return r < 0 ? log_failure(r, "cannot list /proc: %s", strerror(-r)) : 0;
}

void pipeline_free(struct pipeline *pipeline)
{
	if (!pipeline)
		return;
	newcomers_deinit(&pipeline->newcomers);
	if (pipeline->source)
		source_flush(pipeline->source);
	resolver_close(&pipeline->resolver);
	recordings_deinit(&pipeline->recordings);
	source_free(pipeline->source);
	if (pipeline->store && pipeline->store->disk) {
		drafts_finish(&pipeline->resolver.drafts);
		store_flush(pipeline->store);
	}

	pipeline->modules.is_closing = true;
	reader_pool_free(pipeline->readers);
	drafts_deinit(&pipeline->resolver.drafts);
	store_unref(pipeline->store);
	while (pipeline->workers && !workers_are_idle(pipeline->workers))
		workers_collect(pipeline->workers, true);
	workers_free(pipeline->workers);

	resolver_deinit(&pipeline->resolver);
	process_table_deinit(&pipeline->processes);
	ledger_deinit(&pipeline->ledger);
	kernel_symbols_deinit(&pipeline->kernel);
	modules_deinit(&pipeline->modules);
	name_store_deinit(&pipeline->maps.names);
	free(pipeline);
}

int pipeline_configure(struct pipeline *pipeline, const struct settings *settings)
{
	int r = source_configure(pipeline->source, &settings->source);

	if (r < 0)
		return r;
	take_settings(pipeline, settings);
	return 0;
}

void pipeline_catch_up(struct pipeline *pipeline, uint64_t age_ns)
{
	if (pipeline->source && now_ns(CLOCK_MONOTONIC) >= pipeline->batch_ns + age_ns)
		source_flush(pipeline->source);
}
