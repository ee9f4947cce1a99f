#include "symbols/jit/map_upload.h"

struct map_upload {
	struct job job;
	struct map_context *context;
	struct process *process;
	uint64_t image_ns;
	int fd;
	int result;
	bool abandoned;
	struct map_file file;
	struct perf_map map;
};

static size_t prepare_upload(struct job *job, void *request, int *ret_fd)
{
	struct map_upload *upload = (struct map_upload *)job;
	struct map_chunk *chunk = request;

	*chunk = map_chunk_next(upload->file.progress, upload->file.size);
	chunk->take_tail = true;
	upload->file.unfinished = !chunk->is_last;
	*ret_fd = upload->fd;
	return upload->abandoned ? 0 : sizeof(*chunk);
}

static int install(struct map_upload *upload, struct process_maps *maps)
{
	struct map_source *source = process_maps_find(maps, upload->file.name, true);

	if (upload->file.progress.n_lines == 0 && upload->file.progress.tail != MAP_TAIL_GOOD)
		return -ENODATA;
	if (upload->image_ns != upload->process->image_ns)
		return -ESTALE;

	if (source)
		process_maps_remove_source(maps, source);
	source = process_maps_add_source(maps, MAP_ADDED, &upload->file);
	if (!source)
		return -ENOSPC;
	source->map = EXCHANGE(upload->map, (struct perf_map){});
	upload->context->updated(
		upload->context->context, upload->process,
		(struct map_news){ .changed = true, .is_added = true, .retroactive = true });
	return 0;
}

static void finish_upload(struct job *job, int result, const void *reply, int fd)
{
	struct map_upload *upload = (struct map_upload *)job;
	struct process_maps *maps = process_maps_get(upload->context, upload->process);
	const struct map_chunk *chunk = reply;

	if (upload->abandoned) {
		map_upload_free(upload);
		return;
	}

	if (result == 0 && upload->file.unfinished &&
	    chunk->progress.offset <= upload->file.progress.offset)
		result = -EBADMSG;
	if (result == 0) {
		upload->file.progress = chunk->progress;
		result = maps ? process_maps_load(maps, &upload->map, fd, true) : -ENOMEM;
	}

	if (result == 0 && upload->file.unfinished)
		reader_pool_submit(upload->context->processes->readers, job);
	else
		upload->result = result ?: install(upload, maps);
}

static const struct job_type upload_job = {
	.task = READER_LOAD_MAP,
	.timeout_s = 10,
	.prepare = prepare_upload,
	.finish = finish_upload,
};

int map_upload_new(struct map_context *context, struct process *process, const char *name, int fd,
		   uint64_t size, struct map_upload **ret)
{
	struct map_upload *upload = malloc(sizeof(*upload));

	if (!upload) {
		close(fd);
		return -ENOMEM;
	}
	*upload = (struct map_upload){
		.job = process_job(process),
		.context = context,
		.process = process_ref(process),
		.image_ns = process->image_ns,
		.fd = fd,
		.result = -EINPROGRESS,
		.file = { .is_uploaded = true,
			  .state = MAP_IN_USE,
			  .size = size,
			  .mtime_ns = now_ns(CLOCK_REALTIME) },
	};
	snprintf(upload->file.name, sizeof(upload->file.name), "%s", name);
	upload->job.type = &upload_job;
	reader_pool_submit(context->processes->readers, &upload->job);
	*ret = upload;
	return 0;
}

int map_upload_result(const struct map_upload *upload)
{
	return upload->result;
}

void map_upload_free(struct map_upload *upload)
{
	if (!upload)
		return;
	upload->abandoned = true;
	if (upload->job.active)
		return;
	perf_map_deinit(&upload->map);
	process_unref(upload->process);
	close(upload->fd);
	free(upload);
}
