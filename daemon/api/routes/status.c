/* /v1/status: the source, the counters of samples and losses, and the caps. */
#include <sys/resource.h>

#include "api/routes.h"

static void reply_software(struct reply *reply, const struct source_status *source)
{
	if (source->kind != SOURCE_SOFTWARE) {
		reply_null(reply, "software");
		return;
	}
	reply_begin_object(reply, "software");
	reply_number(reply, "window_instructions", source->window_instructions);
	reply_number(reply, "windows", source->windows.n_windows);
	reply_number(reply, "instructions", source->windows.n_instructions);
	reply_begin_object(reply, "ends");
	for (size_t i = 0; window_end_name(i); i++)
		reply_number(reply, window_end_name(i), source->windows.ends[i]);
	reply_end_object(reply);
	reply_end_object(reply);
}

static void reply_hardware(struct reply *reply, const struct hardware_status *hardware)
{
	if (hardware->state == RECORDER_UNUSED) {
		reply_null(reply, "hardware");
		return;
	}
	reply_begin_object(reply, "hardware");
	reply_string(reply, "recorder", hardware->recorder);
	reply_string(reply, "state", recorder_state_name(hardware->state));
	reply_number(reply, "handovers", hardware->n_handovers);
	reply_number(reply, "discarded_stacks", hardware->n_discarded_stacks);
	reply_end_object(reply);
}

static void reply_replay(struct reply *reply, const struct source_status *source)
{
	if (source->kind != SOURCE_REPLAY) {
		reply_null(reply, "replay");
		return;
	}
	reply_begin_object(reply, "replay");
	reply_bool(reply, "truncated", source->truncated);
	reply_end_object(reply);
}

static void reply_stacks(struct reply *reply, const uint64_t *ends)
{
	reply_begin_object(reply, "stacks");
	reply_number(reply, "complete", ends[STACK_COMPLETE]);
	reply_begin_object(reply, "ends");
	for (enum stack_end end = STACK_COMPLETE + 1; end < N_STACK_ENDS; end++)
		reply_number(reply, stack_end_key(end), ends[end]);
	reply_end_object(reply);
	reply_end_object(reply);
}

static void reply_history(struct reply *reply, const struct store *store)
{
	const struct catalog *catalog = &store->catalog;
	int64_t since_ms = catalog->now_ms;

	for (size_t i = 0; i < catalog->n_spans; i++)
		since_ms = MIN(since_ms, catalog->spans[i].start_ms);
	reply_begin_object(reply, "history");
	reply_number(reply, "since_ms", since_ms);
	reply_number(reply, "until_ms", catalog->now_ms);
	reply_string(reply, "path", store->disk ? disk_path(store->disk) : NULL);
	reply_string(reply, "problem", store->disk ? disk_problem(store->disk) : NULL);
	reply_number(reply, "deleted_samples",
		     store_deleted_samples(store, &(struct store_filter){}));
	reply_end_object(reply);
}

static void reply_reader(struct reply *reply, const struct reader_counts *counts)
{
	reply_begin_object(reply, "reader");
	reply_number(reply, "requests", counts->n_requests);
	reply_number(reply, "crashes", counts->n_crashes);
	reply_number(reply, "timeouts", counts->n_timeouts);
	reply_end_object(reply);
}

void count_open_files(struct cap *cap)
{
	CLEANUP(closedirp) DIR *folder = opendir("/proc/self/fd");
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		cap->limit = limit.rlim_cur;
	if (!folder) {
		cap->used = errno == EMFILE ? cap->limit : cap->used;
		return;
	}

	/* Less ".", ".." and the folder's own descriptor. */
	for (cap->used = -3; readdir(folder);)
		cap->used++;
}

static void reply_caps(struct reply *reply, struct cap *caps)
{
	count_open_files(&caps[CAP_OPEN_FILES]);
	reply_begin_object(reply, "caps");
	for (enum cap_id id = 0; id < N_CAPS; id++) {
		reply_begin_object(reply, cap_name(id));
		reply_number(reply, "limit", caps[id].limit);
		reply_number(reply, "used", caps[id].used);
		reply_number(reply, "reached", caps[id].reached);
		reply_end_object(reply);
	}
	reply_end_object(reply);
}

int handle_status(struct request *request)
{
	struct pipeline *pipeline = request->pipeline;
	const struct counts *total = &pipeline->ledger.total;
	struct reply *reply = &request->reply;
	struct source_status source;

	store_close_tallies(pipeline->store);
	source_get_status(pipeline->source, &source);
	reply_string(reply, "version", PERFD_VERSION);
	reply_string(reply, "source", source_kind_name(source.kind));
	reply_string(reply, "source_reason", source.reason);
	reply_string(reply, "architecture", source.architecture);
	reply_number_if(reply, "frequency_hz", source.frequency_hz, source.frequency_hz);
	reply_number_if(reply, "effective_frequency_hz", source.effective_frequency_hz,
			source.effective_frequency_hz);
	reply_bool(reply, "throttled", source.throttled);
	reply_number_if(reply, "cpus", source.n_cpus, source.n_cpus);
	reply_number(reply, "start_time_ms", pipeline->start_time_ms);
	reply_number(reply, "time_ms", now_ns(CLOCK_REALTIME) / NS_PER_MS);

	reply_number(reply, "samples", counts_all_samples(total));
	reply_number(reply, "user_samples", total->of[COUNT_SAMPLES]);
	reply_number(reply, "kernel_samples", total->of[COUNT_KERNEL_SAMPLES]);
	reply_number(reply, "lost_samples", source.n_lost_samples);
	reply_number(reply, "lost_records", source.n_lost_records);
	reply_number(reply, "foreign_samples", source.n_foreign_samples);
	reply_number(reply, "late_map_samples", pipeline->resolver.n_late_samples);
	reply_number(reply, "failed_allocations",
		     pipeline->processes.n_failed_allocations +
			     pipeline->store->n_failed_allocations);

	reply_stacks(reply, pipeline->resolver.stack_ends);
	reply_history(reply, pipeline->store);
	reply_reader(reply, reader_pool_counts(pipeline->readers));
	reply_hardware(reply, &source.hardware);
	reply_software(reply, &source);
	reply_replay(reply, &source);
	reply_caps(reply, pipeline->caps);
	return 0;
}
