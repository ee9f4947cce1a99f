#include "symbols/jit/map_reading.h"

#include <stddef.h>

#include "process/procfs.h"
#include "symbols/elf/modules.h"

#define QUERY_INTERVAL_NS (50 * NS_PER_MS)
#define LISTING_INTERVAL_NS NS_PER_S
#define JIT_INTERVAL_MAX_NS NS_PER_S
#define FILE_INTERVAL_MAX_NS (10 * NS_PER_S)
#define PAUSE_AFTER_TIMEOUT_NS (10 * NS_PER_S)

/* A file that is rewritten again and again is read at 20 MB/s at most. */
#define PAUSE_NS_PER_REREAD_BYTE 50

/* A file's mtime lags by up to a clock tick. */
#define TICK_NS (10 * NS_PER_MS)

/* A forked child runs the code that its ancestors' maps describe. */
static void add_ancestors(struct process_maps *maps)
{
	const struct process *process = maps->process;

	for (size_t i = 0; i < process->n_ancestors; i++) {
		const struct ancestor *ancestor = &process->ancestors[i];
		struct map_file file = { .not_before_ns = ancestor->image_file_ns };
		pid_t inner_pid = ancestor->inner_pid;
		struct procfs_status status;

		if (!inner_pid && process->inner_pid == process->pid)
			inner_pid = ancestor->pid;
		if (!inner_pid && process->table->host->read_status(ancestor->pid, &status) == 0)
			inner_pid = status.stamp.inner_pid;

		map_file_set_name(&file, inner_pid);
		if (inner_pid && inner_pid != process->inner_pid &&
		    !process_maps_find(maps, file.name, false))
			process_maps_add_source(maps, MAP_INHERITED, &file);
	}
}

/* Makes the reader treat the file as new, and read it from the start. */
static void rewind_source(struct map_source *source)
{
	source->frozen = false;
	source->file.inode = 0;
	source->file.progress = (struct map_progress){};
}

static size_t prepare_follow(struct job *job, void *request, int *ret_fd)
{
	struct process_maps *maps = (struct process_maps *)job;
	struct process *process = maps->process;
	uint64_t now = now_ns(CLOCK_MONOTONIC);
	struct map_follow *follow = request;
	struct map_source *source;

	if (process->inner_pid == 0 || process->new_image)
		process_observe_now(process);
	if (process->inner_pid == 0 && process->table->host->can_scan)
		return 0;
	if (!EXCHANGE(maps->knows_ancestors, true))
		add_ancestors(maps);

	memset(follow, 0, offsetof(struct map_follow, files));
	follow->target = process_target(process);
	follow->inner_pid = process->inner_pid ?: process->pid;
	follow->not_before_ns = process_image_file_ns(process);
	follow->folder_mtime_ns = maps->folder_mtime_ns;
	follow->cursor = maps->cursor;
	DL_FOREACH (maps->sources, source) {
		if (maps->cursor == 0 && EXCHANGE(source->read_again, false))
			rewind_source(source);
		if (source->frozen)
			continue;
		follow->files[follow->n_files++] = source->file;
		if (source->dump) {
			file_call_fill(&follow->dump, process, source->dump);
			follow->dump.mapped_ns = UINT64_MAX;
		}
	}

	if (maps->cursor == 0) {
		maps->again = false;
		maps->round_began_ns = process_table_now(process->table);
		follow->look_for_side_files = now >= maps->listed_ns + LISTING_INTERVAL_NS;
		if (follow->look_for_side_files)
			maps->listed_ns = now;
	}
	maps->obsolete = false;
	return map_follow_size(follow);
}

static void refuse_for_want_of_room(struct process_maps *maps, struct map_source *source)
{
	struct map_file file = source->file;

	map_source_clear(source);
	source->file = (struct map_file){ .is_dump = file.is_dump,
					  .state = MAP_NO_ROOM,
					  .not_before_ns = file.not_before_ns };
	memcpy(source->file.name, file.name, sizeof(file.name));
	maps->pause_until_ns = now_ns(CLOCK_MONOTONIC) + PAUSE_AFTER_TIMEOUT_NS;
}

static void take_dump_table(struct process_maps *maps, struct map_source *source,
			    const struct map_file *file, bool restarted, int fd)
{
	maps->news.changed |= restarted && source->map.n_layers > 0;
	if (restarted)
		map_source_clear(source);
	source->file = *file;
	source->read_ns = now_ns(CLOCK_MONOTONIC);
	if (process_maps_load(maps, &source->coming, fd, true) < 0) {
		refuse_for_want_of_room(maps, source);
		maps->news.changed = true;
	}
}

static void take_table(struct process_maps *maps, struct map_source *source,
		       const struct map_file *file, bool restarted, int fd)
{
	/* What a parent wrote after the fork is not the child's, so it may only fill gaps. */
	bool newest = source->origin != MAP_INHERITED ||
		      file->mtime_ns + TICK_NS < process_image_file_ns(maps->process) ||
		      (source->file.unfinished && source->file.mtime_ns == file->mtime_ns);

	/* A snapshot, or a buffer that was flushed late, describes code that has run already. */
	maps->news.changed = true;
	maps->news.retroactive |= restarted || source->file.progress.n_lines == 0 ||
				  source->file.progress.tail != MAP_TAIL_NONE;

	/*
	 * A leftover that was appended to is never pruned, since reading it again would bring in
	 * the earlier program's lines.
	 */
	source->keeps_all |= !restarted && source->file.progress.n_lines == 0 &&
			     source->file.progress.offset > 0;

	if (restarted && newest) {
		maps->pause_until_ns = now_ns(CLOCK_MONOTONIC) +
				       source->file.progress.offset * PAUSE_NS_PER_REREAD_BYTE;
		map_source_clear(source);
	}

	source->file = *file;

	/* Without the newest entries, the older ones may be wrong. */
	if (process_maps_load(maps, &source->map, fd, newest) < 0)
		refuse_for_want_of_room(maps, source);
}

/* Returns whether the round goes on. */
static bool take_reply(struct process_maps *maps, const struct map_follow *follow, int fd)
{
	bool unfinished = false;

	maps->folder_mtime_ns = follow->folder_mtime_ns;
	for (size_t i = 0; i < follow->n_files; i++) {
		const struct map_file *file = &follow->files[i];
		struct map_source *source =
			process_maps_find(maps, file->name, false)
				?: process_maps_add_source(maps, MAP_FROM_FILE,
							   &(struct map_file){});

		if (source && follow->parsed && i == follow->cursor) {
			if (source->dump)
				take_dump_table(maps, source, file, follow->restarted, fd);
			else
				take_table(maps, source, file, follow->restarted, fd);
			unfinished = source->file.unfinished;
		} else if (source) {
			source->file = *file;
		}
	}
	maps->cursor = follow->cursor + !unfinished;
	return follow->parsed && maps->cursor < follow->n_files;
}

static void end_round(struct process_maps *maps, int result)
{
	struct map_source *source, *next;

	maps->cursor = 0;
	maps->round_ns = now_ns(CLOCK_MONOTONIC);
	maps->read_until_ns = maps->round_began_ns;
	maps->stuck = maps->news.failed = result == -ETIMEDOUT || result == -EPIPE;
	if (result == -ETIMEDOUT)
		maps->pause_until_ns = maps->round_ns + PAUSE_AFTER_TIMEOUT_NS;

	DL_FOREACH_SAFE (maps->sources, source, next) {
		if (source->frozen)
			continue;
		if (result == -ETIMEDOUT)
			source->file.state = MAP_HANGING;
		source->frozen = source->origin == MAP_INHERITED && !maps->stuck;
		if (source->map.n_layers == 0 && source->coming.n_layers == 0 &&
		    (source->file.state == MAP_ABSENT || source->frozen))
			process_maps_remove_source(maps, source);
	}
}

static void submit(struct process_maps *maps)
{
	process_ref(maps->process);
	reader_pool_submit(maps->context->processes->readers, &maps->job);
}

static void finish_follow(struct job *job, int result, const void *reply, int fd)
{
	struct process_maps *maps = (struct process_maps *)job;
	CLEANUP(process_unrefp) struct process *process = maps->process;
	struct map_context *context = maps->context;

	if (maps->obsolete) {
		maps->cursor = 0;
		maps->again = true;
	} else if (result == 0 && take_reply(maps, reply, fd)) {
		submit(maps);
		return;
	} else {
		end_round(maps, result);
	}

	if (maps->again && result != -ECANCELED && !maps->stuck)
		submit(maps);
	context->updated(context->context, process, EXCHANGE(maps->news, (struct map_news){}));
}

static const struct job_type follow_job = {
	.task = READER_FOLLOW_MAPS,
	.timeout_s = 5,
	.urgent = true,
	.prepare = prepare_follow,
	.finish = finish_follow,
};

static bool is_due(const struct process_maps *maps, enum map_need need, uint64_t now)
{
	uint64_t since = now - maps->round_ns, age = now - maps->first_round_ns;

	if (need == MAP_NEED_LAST || maps->first_round_ns == 0)
		return true;
	if (now < maps->pause_until_ns)
		return false;
	if (need == MAP_NEED_QUERY)
		return since >= QUERY_INTERVAL_NS;
	if (process_maps_in_use(maps))
		return true;
	if (need == MAP_NEED_JIT_CODE)
		return since >= MIN(age / 8, JIT_INTERVAL_MAX_NS);
	return since >= MIN(age, FILE_INTERVAL_MAX_NS);
}

void process_maps_refresh(struct map_context *context, struct process *process, enum map_need need)
{
	struct process_maps *maps = process_maps_get(context, process);
	uint64_t now = now_ns(CLOCK_MONOTONIC);

	if (!maps || !is_due(maps, need, now))
		return;

	/* Listing /tmp for each compiler in a build would be most of the reader's work. */
	if (need >= MAP_NEED_QUERY)
		maps->listed_ns = 0;
	else if (need == MAP_NEED_FILE_CODE && maps->first_round_ns == 0)
		maps->listed_ns = now;
	if (maps->job.active) {
		maps->again |= need != MAP_NEED_QUERY;
		return;
	}

	maps->first_round_ns = maps->first_round_ns ?: now;
	maps->job = process_job(process);
	maps->job.type = &follow_job;
	submit(maps);
}
