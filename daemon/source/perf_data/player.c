#include "source/perf_data/player.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/log.h"
#include "source/perf_data/code_cache.h"
#include "source/perf_data/file_stacks.h"
#include "source/perf_data/perf_header.h"
#include "source/sideband.h"
#include "source/perf_data/time_queue.h"

/*
 * perf writes one CPU's buffer after another, so records are out of order by up to two of its
 * rounds. It marks their ends, except before Linux 3.17. Past these sizes the earliest record goes
 * anyway.
 */
#define HELD_BYTES_MAX ((size_t)256 << 20)
#define HELD_BYTES_MAX_WITHOUT_ROUNDS ((size_t)16 << 20)

/* What the allocator and the queue add to each item. */
#define ITEM_OVERHEAD 48

/* Samples may wait for their files until the end of their batch. */
#define SAMPLES_PER_BATCH 1024
#define BYTES_PER_BATCH (8 << 20)

#define KERNEL_PATH "[kernel.kallsyms]"

#define BRANCHES_MAX (UINT16_MAX / sizeof(struct branch))

/* A record that has been checked, and waits for its time. */
struct item {
	struct timed timed;
	const struct perf_event_header *record; /* In the stream's memory, or in `copy`. */
	uint64_t copy[];
};

struct player {
	const struct sink *sink;
	struct perf_header header;
	struct record_stream *stream;
	struct code_cache *code;
	struct time_queue queue;
	uint64_t began_ns;   /* When the file was made, */
	uint64_t written_ns; /* and last written, on CLOCK_REALTIME. */
	size_t held_bytes;
	bool has_rounds;
	uint64_t latest_ns;	/* Of all that has been read, */
	uint64_t last_round_ns; /* of all up to the last round's end, */
	uint64_t delivered_ns;	/* and of all that has been delivered. */
	uint64_t n_samples;
	uint64_t n_useful; /* Of those, with a branch stack or a call stack. */
	size_t n_batch_bytes;
	uint64_t n_lost_records;
	uint64_t n_lost_samples;
	const char *corruption;
	struct sample sample; /* Clearing it for each would take longer than filling it in. */
	struct branch branches[BRANCHES_MAX];
	struct file_stacks stacks;
};

static void player_deinit(struct player *player)
{
	file_stacks_deinit(&player->stacks);
	time_queue_deinit(&player->queue);
	code_cache_free(player->code);
	record_stream_free(player->stream);
	perf_header_deinit(&player->header);
}

/* Without TYPE_SAVE, older kernels leave an Arch LBR code in the type's bits. */
static void copy_stack(const struct file_sample *from, struct branch *to)
{
	uint64_t kept = from->typed ? HARDWARE_FLAGS : branch_flags_with_type(HARDWARE_FLAGS, 0);

	for (size_t i = 0, n = from->n_branches; i < n; i++) {
		const uint8_t *entry = (const uint8_t *)from->branches + (n - 1 - i) * sizeof(*to);
		uint64_t flags;

		memcpy(&flags, entry + offsetof(struct branch, flags), sizeof(flags));
		memcpy(&to[i], entry, offsetof(struct branch, flags));
		to[i].flags = flags & kept;
	}
}

static void end_batch(struct player *player)
{
	const struct sink *sink = player->sink;

	player->n_batch_bytes = 0;
	sink->batch_end(sink->context, player->delivered_ns);
	if (sink->settle)
		sink->settle(sink->context);
}

static void deliver_sample(struct player *player, const struct perf_event_header *record)
{
	const struct sink *sink = player->sink;
	struct sample *sample = &player->sample;
	struct file_sample decoded;
	const char *why;

	if (perf_events_decode_sample(&player->header.events, record, &decoded, &why) <= 0)
		return;
	decoded.typed |= player->header.has_true_types;
	copy_stack(&decoded, player->branches);
	if (player->code)
		code_cache_classify(player->code, decoded.pid, player->branches,
				    decoded.n_branches);
	sample->time_ns = player->delivered_ns;
	sample->ip = decoded.ip;
	sample->cpu_ns = decoded.cpu_ns;
	sample->pid = decoded.pid;
	sample->tid = decoded.tid;
	sample->kernel = decoded.kernel;
	sample->branches = player->branches;
	sample->n_branches = decoded.n_branches;
	file_stacks_fill(&player->stacks, &decoded,
			 decoded.register_mask && streq(player->header.architecture, "x86_64"),
			 sample);
	sink->sample(sink->context, sample);

	player->n_useful +=
		sample->n_branches > 0 || sample->user_stack || decoded.call_chain.left > 0;
	player->n_batch_bytes += record->size;
	if (++player->n_samples % SAMPLES_PER_BATCH == 0 || player->n_batch_bytes > BYTES_PER_BATCH)
		end_batch(player);
}

/* Whether the file was written on this machine, and since it was last started. */
static bool is_of_this_boot(const struct player *player)
{
	return player->header.has_this_host && player->header.has_this_release &&
	       player->written_ns > now_ns(CLOCK_REALTIME) - now_ns(CLOCK_BOOTTIME);
}

/* Whether the file at its path is the very one that was mapped, and has not changed since. */
static bool is_local_file(const struct player *player, const struct mapping_event *mapping)
{
	struct stat st;

	return player->header.has_this_host && mapping->inode && mapping->path[0] == '/' &&
	       stat(mapping->path, &st) == 0 && st.st_ino == mapping->inode &&
	       st.st_dev == mapping->device && timespec_ns(st.st_ctim) < player->began_ns;
}

/* perf gives no build ids in pipe mode, and else only for the files that samples have hit. */
static void identify_mapping(const struct player *player, struct mapping_event *mapping)
{
	bool is_kernel = skip_prefix(mapping->path, KERNEL_PATH);
	const struct build_id *id =
		perf_header_build_id(&player->header, is_kernel ? KERNEL_PATH : mapping->path);

	if (id && mapping->build_id.size == 0)
		mapping->build_id = *id;
	if (is_kernel || (streq(mapping->path, "[vdso]") && mapping->build_id.size == 0))
		mapping->is_foreign = !is_of_this_boot(player);
	else
		mapping->is_foreign = mapping->build_id.size > 0 || !is_local_file(player, mapping);
}

static void deliver_sideband(struct player *player, const struct perf_event_header *record)
{
	struct sideband event;

	if (sideband_decode(record, player->delivered_ns, &event) < 0)
		return;
	if (event.kind == SIDEBAND_THREAD) {
		file_stacks_take_thread(&player->stacks, &event.thread);
		return;
	}
	if (event.kind == SIDEBAND_MAPPING)
		identify_mapping(player, &event.mapping);
	if (player->code)
		code_cache_forget(player->code, event.pid);
	sideband_deliver(&event, player->sink);
}

/* Delivers the earliest item if it is due by @until_ns, and returns whether it was. */
static bool deliver_next(struct player *player, uint64_t until_ns)
{
	CLEANUP(freep) struct item *item = time_queue_pop(&player->queue, until_ns);

	if (!item)
		return false;

	/* The next record has left the cache while it waited. It is mostly of the same size. */
	if (item->timed.next)
		prefetch_bytes(((struct item *)item->timed.next)->record,
			       item->record->size + CACHE_LINE_SIZE);

	player->held_bytes -= ITEM_OVERHEAD + item->record->size;
	player->delivered_ns = MAX(player->delivered_ns, item->timed.time_ns);
	if (item->record->type == PERF_RECORD_SAMPLE)
		deliver_sample(player, item->record);
	else
		deliver_sideband(player, item->record);
	return true;
}

static void deliver_until(struct player *player, uint64_t until_ns)
{
	while (deliver_next(player, until_ns))
		continue;
}

static int hold(struct player *player, const struct perf_event_header *record, uint64_t time_ns)
{
	size_t max_bytes = player->has_rounds ? HELD_BYTES_MAX : HELD_BYTES_MAX_WITHOUT_ROUNDS;
	bool kept = record_stream_keeps(player->stream, record);
	struct item *item = malloc(sizeof(*item) + (kept ? 0 : record->size));

	if (!item)
		return -ENOMEM;
	item->record = kept ? record : memcpy(item->copy, record, record->size);

	/* perf writes 0 or UINT64_MAX for a record that has no time. */
	item->timed.time_ns = time_ns == UINT64_MAX ? 0 : time_ns;
	if (time_queue_push(&player->queue, &item->timed) < 0) {
		free(item);
		return -ENOMEM;
	}
	player->held_bytes += ITEM_OVERHEAD + record->size;
	player->latest_ns = MAX(player->latest_ns, item->timed.time_ns);

	/* Without times on the mappings, the file's order is all that there is. */
	if (!perf_events_are_timed(&player->header.events))
		max_bytes = 0;
	while (player->held_bytes > max_bytes)
		deliver_next(player, UINT64_MAX);
	return 0;
}

/* In pipe mode the architecture is known only once the samples begin. */
static int prepare_classifier(struct player *player)
{
	classifier *classify;

	if (player->code || !player->header.architecture[0] || !player->sink->read_code)
		return 0;
	classify = classifier_for(player->header.architecture);
	return classify ? code_cache_new(player->sink, classify, &player->code) : 0;
}

static int take_sample(struct player *player, const struct perf_event_header *record)
{
	struct file_sample decoded;
	int r;

	r = perf_events_decode_sample(&player->header.events, record, &decoded,
				      &player->corruption);
	if (r <= 0)
		return r;
	r = prepare_classifier(player);
	return r < 0 ? r : hold(player, record, decoded.time_ns);
}

static int take_sideband(struct player *player, const struct perf_event_header *record)
{
	struct sideband event;

	if (sideband_decode(record, 0, &event) < 0) {
		player->corruption = "a record of a mapping or a task is malformed";
		return -EBADMSG;
	}
	if (event.kind == SIDEBAND_NONE ||
	    (event.pid < 0 && (event.kind == SIDEBAND_TASK || event.pid != PID_KERNEL)))
		return 0;
	return hold(player, record, perf_events_record_time(&player->header.events, record));
}

static int take_record(struct player *player, const struct perf_event_header *record)
{
	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		return take_sample(player, record);
	case PERF_RECORD_LOST:
		player->n_lost_records += sideband_lost_count(record);
		return 0;
	case PERF_RECORD_LOST_SAMPLES:
		player->n_lost_samples += sideband_lost_count(record);
		return 0;
	case PERF_FILE_RECORD_FINISHED_ROUND:
		player->has_rounds = true;
		deliver_until(player, EXCHANGE(player->last_round_ns, player->latest_ns));
		return 0;
	default:
		if (record->type >= PERF_FILE_RECORD_ATTR)
			return perf_header_take_record(&player->header, record);
		return take_sideband(player, record);
	}
}

static const struct perf_event_attr *first_used_event(const struct perf_events *events)
{
	for (size_t i = 0; i < events->n_attrs; i++)
		if (perf_events_use(events, &events->attrs[i]))
			return &events->attrs[i];
	return NULL;
}

static int refuse_without_stacks(const struct player *player, const char *name)
{
	const struct perf_events *events = &player->header.events;
	const char *why = "it has no branch stacks; record with `perf record -b`, "
			  "or with `-g` for call stacks";

	if (!events->attrs || first_used_event(events))
		why = player->header.truncated ? "it is truncated before its first branch stack"
					       : "it has no sample with a branch stack";
	else if (events->attrs[0].branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
		why = "its branch stacks are call stacks, from `--call-graph lbr`; record with "
		      "`perf record -b`";
	return log_failure(-ENODATA, "cannot replay %s: %s", name, why);
}

static int log_read_failure(const struct player *player, const char *name, int error)
{
	return log_failure(error, "cannot replay %s: %s", name,
			   player->header.why ?: strerror(-error));
}

static int play(struct player *player, int fd, const char *name)
{
	struct perf_header *header = &player->header;
	const struct perf_event_header *record;
	bool sampled = false;
	int r = record_stream_new(fd, header->data_offset, header->data_size, &player->stream);

	while (r >= 0 &&
	       (r = record_stream_next(player->stream, &record, &player->corruption)) > 0) {
		/* All events are known by the first sample, so there is no need to read on. */
		if (record->type == PERF_RECORD_SAMPLE && !EXCHANGE(sampled, true) &&
		    !first_used_event(&header->events))
			return refuse_without_stacks(player, name);
		r = take_record(player, record);
	}

	header->truncated |= r == -ENODATA;
	if (player->corruption)
		return log_failure(r, "cannot replay %s: it is corrupt at byte %" PRIu64 ": %s",
				   name, record_stream_offset(player->stream), player->corruption);
	if (r < 0 && r != -ENODATA)
		return log_read_failure(player, name, r);

	deliver_until(player, UINT64_MAX);
	if (player->n_useful == 0)
		return refuse_without_stacks(player, name);
	end_batch(player);
	return 0;
}

static void summarize(const struct player *player, struct replay_summary *ret)
{
	const struct perf_header *header = &player->header;
	const struct perf_event_attr *attr = first_used_event(&header->events);

	*ret = (struct replay_summary){
		.frequency_hz = attr->freq ? MIN(attr->sample_freq, UINT32_MAX) : 0,
		.n_cpus = header->n_cpus,
		/* Since Linux 6.1 perf reports the same losses in both ways. */
		.n_lost = MAX(player->n_lost_records, player->n_lost_samples),
		.truncated = header->truncated,
	};
	snprintf(ret->architecture, sizeof(ret->architecture), "%s",
		 header->architecture[0] ? header->architecture : "unknown");
}

/* A pipe is taken to come from a `perf record` that is running now. */
static void read_times(struct player *player, int fd)
{
	struct statx st;

	player->began_ns = player->written_ns = now_ns(CLOCK_REALTIME);
	if (statx(fd, "", AT_EMPTY_PATH, STATX_TYPE | STATX_MTIME | STATX_BTIME, &st) < 0 ||
	    !S_ISREG(st.stx_mode))
		return;
	player->began_ns = player->written_ns =
		st.stx_mtime.tv_sec * NS_PER_S + st.stx_mtime.tv_nsec;
	if (st.stx_mask & STATX_BTIME)
		player->began_ns = MIN(player->began_ns,
				       st.stx_btime.tv_sec * NS_PER_S + st.stx_btime.tv_nsec);
}

int perf_data_play(int fd, const char *name, const struct sink *sink, struct replay_summary *ret)
{
	CLEANUP(player_deinit) struct player player = { .sink = sink };
	CLEANUP(closep) int owned = fd;
	int r;

	read_times(&player, owned);
	r = perf_header_read(&player.header, &owned);
	if (r < 0)
		return log_read_failure(&player, name, r);
	r = play(&player, owned, name);
	if (r < 0)
		return r;

	if (player.header.truncated)
		log_warning("%s is truncated; serving the %" PRIu64 " samples that it holds", name,
			    player.n_samples);
	summarize(&player, ret);
	return 0;
}
