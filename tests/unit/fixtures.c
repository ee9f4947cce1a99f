#include "fixtures.h"
#include "process/hosts.h"

#include <sys/mman.h>

static void require(bool condition)
{
	if (!condition)
		abort();
}

int file_with(const void *data, size_t size)
{
	int fd = memfd_create("fixture", MFD_CLOEXEC);

	require(fd >= 0 && write(fd, data, size) == (ssize_t)size && lseek(fd, 0, SEEK_SET) == 0);
	return fd;
}

struct name_fixture *name_fixture_new(void)
{
	struct name_fixture *fixture = calloc(1, sizeof(*fixture));

	require(fixture);
	fixture->cap.limit = UINT32_MAX;
	fixture->names.cap = &fixture->cap;
	return fixture;
}

void name_fixture_free(struct name_fixture *fixture)
{
	require(fixture->cap.used == 0);
	name_store_deinit(&fixture->names);
	free(fixture);
}

void map_read_text(struct perf_map *map, struct name_store *names, struct map_progress *progress,
		   const void *text, size_t size, bool writer_is_done)
{
	CLEANUP(closep) int input = file_with(text, size);
	struct map_chunk chunk;

	do {
		CLEANUP(symbol_table_unrefp) struct symbol_table *table = NULL;
		CLEANUP(closep) int output = file_with("", 0);

		chunk = map_chunk_next(*progress, size);
		chunk.take_tail = writer_is_done;
		require(map_chunk_parse((int[]){ input, -1 }, output, &chunk) == 0);
		require(symbol_table_load(names, 0, output, &table) == 0);
		require(perf_map_add(map, table, true) == 0);
		*progress = chunk.progress;
	} while (!chunk.is_last);
}

struct pipeline *fixture_pipeline_new(void)
{
	struct pipeline *pipeline = NULL;
	struct settings settings;
	sd_event *event;

	require(sd_event_new(&event) >= 0);
	require(settings_load(&(struct options){ .n_replays = 1 }, &settings) == 0);
	require(pipeline_new(event, &settings, &host_recorded, &pipeline) == 0);
	require(source_new_replay(&(struct replay_summary){}, &pipeline->source) == 0);
	return pipeline;
}

void fixture_pipeline_free(struct pipeline *pipeline)
{
	sd_event *event = pipeline->event;

	pipeline_free(pipeline);
	sd_event_unref(event);
}

void feed_mapping(struct pipeline *pipeline, pid_t pid, uint64_t start, uint64_t end,
		  const char *path)
{
	pipeline->sink.mapping(
		pipeline,
		&(struct mapping_event){ .pid = pid, .start = start, .end = end, .path = path });
}

void feed_sample(struct pipeline *pipeline, pid_t pid, uint64_t second,
		 const struct branch *branches, size_t n_branches)
{
	pipeline->sink.sample(pipeline, &(struct sample){
						.time_ns = second * NS_PER_S,
						.pid = pid,
						.ip = n_branches ? branches[0].from : 1,
						.branches = branches,
						.n_branches = n_branches,
					});
}

void feed_end(struct pipeline *pipeline)
{
	pipeline->sink.batch_end(pipeline, pipeline->processes.latest_ns);
	resolver_close(&pipeline->resolver);
	store_close_tallies(pipeline->store);
}
