#include "perf_records.h"

#include <inttypes.h>

void blob_add(struct blob *blob, const void *bytes, size_t size)
{
	assert_true(size <= sizeof(blob->bytes) - blob->size);
	if (size > 0)
		memcpy(blob->bytes + blob->size, bytes, size);
	blob->size += size;
}

struct perf_event_header *add_record(struct blob *blob, uint32_t type, uint16_t misc,
				     const void *body, size_t size)
{
	struct perf_event_header header = { type, misc, sizeof(header) + size };
	void *start = blob->bytes + blob->size;

	blob_add(blob, &header, sizeof(header));
	blob_add(blob, body, size);
	return start;
}

static struct perf_event_header *add_tail(struct blob *blob, struct perf_event_header *record,
					  const char *text, pid_t pid, uint64_t time_ns)
{
	char padded[64] = {};

	if (text) {
		snprintf(padded, sizeof(padded), "%s", text);
		blob_add(blob, padded, roundup(strlen(padded) + 1, 8));
	}
	blob_add(blob, WORDS(PAIR(pid, pid), time_ns));
	record->size = blob->bytes + blob->size - (uint8_t *)record;
	return record;
}

struct perf_event_header *add_mmap(struct blob *blob, uint64_t time_ns, pid_t pid, uint64_t start,
				   const char *path)
{
	struct perf_event_header *record =
		add_record(blob, PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER,
			   WORDS(PAIR(pid, pid), start, 0x1000, 0x3000, PAIR(8, 1), 42, 5, 0));

	return add_tail(blob, record, path, pid, time_ns);
}

struct perf_event_header *add_comm(struct blob *blob, uint64_t time_ns, pid_t pid, pid_t tid,
				   const char *comm, uint16_t misc)
{
	return add_tail(blob, add_record(blob, PERF_RECORD_COMM, misc, WORDS(PAIR(pid, tid))), comm,
			pid, time_ns);
}

struct perf_event_header *add_task(struct blob *blob, uint64_t time_ns, uint32_t type, pid_t pid,
				   pid_t tid, pid_t parent)
{
	struct perf_event_header *record =
		add_record(blob, type, 0, WORDS(PAIR(pid, parent), PAIR(tid, parent), time_ns));

	return add_tail(blob, record, NULL, pid, time_ns);
}

PRINTF(2) static void note(struct transcript *transcript, const char *format, ...)
{
	size_t used = strlen(transcript->text);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(transcript->text + used, sizeof(transcript->text) - used, format, arguments);
	va_end(arguments);
}

static void on_sample(void *context, const struct sample *sample)
{
	struct transcript *transcript = context;

	transcript->last_sample = *sample;
	note(transcript, "sample(%d", sample->pid);
	for (size_t i = 0; i < sample->n_branches; i++) {
		const struct branch *branch = &sample->branches[i];

		note(transcript, ":%llx>%llx/%llu", branch->from, branch->to,
		     BRANCH_TYPE(branch->flags));
		transcript->last_flags = branch->flags;
	}
	note(transcript, ")@%" PRIu64 " ", sample->time_ns);
}

static void on_mapping(void *context, const struct mapping_event *event)
{
	struct transcript *transcript = context;

	transcript->last_mapping = *event;
	note(transcript, "map(%d:%s)@%" PRIu64 " ", event->pid, event->path, event->time_ns);
}

static void on_task(void *context, const struct task_event *event)
{
	if (event->kind == TASK_FORK)
		note(context, "fork(%d<%d)", event->pid, event->parent);
	else if (event->kind == TASK_LEADER_EXIT)
		note(context, "exit(%d)", event->pid);
	else
		note(context, "%s(%d:%s)", event->kind == TASK_EXEC ? "exec" : "rename", event->pid,
		     event->comm);
	note(context, "@%" PRIu64 " ", event->time_ns);
}

static void on_lost(void *context)
{
	note(context, "lost ");
}

static void on_batch_end(void *context, uint64_t time_ns)
{
	note(context, "end@%" PRIu64, time_ns);
}

static ssize_t on_read_code(void *context, pid_t pid, uint64_t address, void *buffer, size_t size)
{
	struct transcript *transcript = context;

	transcript->n_code_reads++;
	if (!transcript->code)
		return -ENOENT;
	memcpy(buffer, transcript->code, transcript->code_size);
	return (ssize_t)transcript->code_size;
}

struct sink transcript_sink(struct transcript *transcript)
{
	return (struct sink){
		.context = transcript,
		.sample = on_sample,
		.mapping = on_mapping,
		.task = on_task,
		.lost = on_lost,
		.batch_end = on_batch_end,
		.read_code = on_read_code,
	};
}
