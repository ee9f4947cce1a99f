/* Lists a process's perf maps, and adds and removes uploaded ones. */
#include "api/routes.h"
#include "protocol.h"
#include "symbols/jit/map_reading.h"
#include "symbols/jit/map_upload.h"

#define LIST_WAIT_NS (500 * NS_PER_MS)

static const char *const origins[] = {
	[MAP_FROM_FILE] = "file",
	[MAP_INHERITED] = "inherited",
	[MAP_ADDED] = "added",
};

static const char *const refusals[] = {
	[MAP_SYMLINK] = "it is a symbolic link",
	[MAP_NOT_REGULAR] = "it is not a regular file",
	[MAP_WRONG_OWNER] = "its owner is not the process's user, nor root with it readable by all",
	[MAP_LEFTOVER] = "it is older than the program, so an earlier process left it",
	[MAP_TOO_LARGE] = "it is larger than 4 GiB",
	[MAP_UNREADABLE] = "it could not be read",
	[MAP_NO_ROOM] = "it would pass the limit on map_bytes, or on entries in one map",
	[MAP_HANGING] = "its file system does not answer",
};

static void reply_source(struct reply *reply, const struct map_source *source, uint64_t now)
{
	const struct map_file *file = &source->file;
	const struct map_progress *progress = &file->progress;
	char name[PATH_MAX];

	map_source_spell(source, name);
	reply_begin_object(reply, NULL);
	reply_string(reply, "name", name);
	reply_string(reply, "origin", origins[source->origin]);
	reply_number_if(reply, "age_ms", file->mtime_ns,
			(now - MIN(now, file->mtime_ns)) / NS_PER_MS);
	reply_number(reply, "lines", progress->n_lines + (progress->tail == MAP_TAIL_GOOD));
	reply_number(reply, "bad_lines", progress->n_bad_lines + (progress->tail == MAP_TAIL_BAD));
	reply_string(reply, "refused", refusals[file->state]);
	reply_end_object(reply);
}

static int reply_list(struct request *request)
{
	const struct process_maps *maps = request->process->maps;
	uint64_t now = now_ns(CLOCK_REALTIME);
	const struct map_source *source;

	reply_number(&request->reply, "pid", request->process->pid);
	reply_begin_array(&request->reply, "maps");
	DL_FOREACH (maps ? maps->sources : NULL, source)
		reply_source(&request->reply, source, now);
	reply_end_array(&request->reply);
	return 0;
}

int handle_map_list(struct request *request)
{
	struct process *process = request->process;

	if (!process)
		return request_fail_no_process(request);
	if (!request_may_see(request, process))
		return request_fail_not_owner(request, process->pid, "see its maps");

	if (!request->has_waited && !process->exited)
		process_maps_refresh(&request->pipeline->maps, process, MAP_NEED_QUERY);
	if (process_maps_is_reading(process->maps) && !process->maps->stuck &&
	    now_ns(CLOCK_MONOTONIC) < request->arrived_ns + LIST_WAIT_NS)
		return REQUEST_WAIT;
	return reply_list(request);
}

/* The `name` parameter, of which only the last MAP_NAME_SIZE - 1 bytes are kept. */
static const char *map_name(const struct request *request)
{
	const char *name = request_text(request, "name") ?: "-";
	size_t length = strlen(name);

	return name + (length - MIN(length, MAP_NAME_SIZE - 1));
}

static void free_upload(void *upload)
{
	map_upload_free(upload);
}

static int start_upload(struct request *request)
{
	struct map_upload *upload;
	int r;

	if (request->body_fd < 0)
		return -ENODATA;
	r = map_upload_new(&request->pipeline->maps, request->process, map_name(request),
			   TAKE_FD(request->body_fd), request->body_size, &upload);
	if (r < 0)
		return r;
	request->state = upload;
	request->free_state = free_upload;
	return -EINPROGRESS;
}

int handle_map_add(struct request *request)
{
	int r;

	if (!request->process)
		return request_fail_no_process(request);
	r = request->state ? map_upload_result(request->state) : start_upload(request);
	switch (r) {
	case 0:
		return reply_list(request);
	case -EINPROGRESS:
		return REQUEST_WAIT;
	case -ENODATA:
		return request_fail(request, 422, PERFD_ERROR_BAD_MAP,
				    "this is not a perf map: no line reads \"START SIZE NAME\", "
				    "with START and SIZE in hexadecimal, in ASCII or UTF-8");
	case -ENOSPC:
		return request_fail(
			request, 413, PERFD_ERROR_TOO_LARGE,
			"the map would pass the limit on map_bytes, on maps_per_process or "
			"on entries in one map; see `perfctl status`");
	case -ESTALE:
		return request_fail(request, 404, PERFD_ERROR_NO_PROCESS,
				    "process %d has meanwhile executed another program",
				    request->process->pid);
	default:
		return r;
	}
}

int handle_map_remove(struct request *request)
{
	struct process *process = request->process;
	struct map_source *source;

	if (!process)
		return request_fail_no_process(request);
	source = process->maps ? process_maps_find(process->maps, map_name(request), true) : NULL;
	if (!source)
		return request_fail(request, 404, PERFD_ERROR_NO_MAP,
				    "no map called %s was added to process %d", map_name(request),
				    process->pid);
	resolver_remove_map(process, source);
	return reply_list(request);
}
