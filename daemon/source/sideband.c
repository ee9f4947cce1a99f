#include "source/sideband.h"

#include <sys/sysmacros.h>

#include "source/perf_data/record_stream.h"

struct mmap_record {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t start, length, offset;
};

struct mmap2_record {
	struct mmap_record mmap;
	union {
		struct {
			uint32_t major, minor;
			uint64_t inode, generation;
		};
		struct {
			uint8_t build_id_size, reserved[3];
			uint8_t build_id[BUILD_ID_MAX];
		};
	};
	uint32_t protection, flags;
};

struct comm_record {
	struct perf_event_header header;
	uint32_t pid, tid;
};

struct fork_record {
	struct perf_event_header header;
	uint32_t pid, parent_pid, tid, parent_tid;
};

struct ksymbol_record {
	struct perf_event_header header;
	uint64_t start;
	uint32_t size;
	uint16_t type, flags;
};

/* Returns the string that follows @fixed_size bytes, or NULL if it does not end in the record. */
static const char *trailing_string(const struct perf_event_header *record, size_t fixed_size)
{
	const char *text = (const char *)record + fixed_size;

	return record->size > fixed_size && memchr(text, 0, record->size - fixed_size) ? text
										       : NULL;
}

static void decode_file_identity(const struct mmap2_record *record, struct mapping_event *mapping)
{
	if (record->mmap.header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		mapping->build_id.size = MIN(record->build_id_size, BUILD_ID_MAX);
		memcpy(mapping->build_id.bytes, record->build_id, mapping->build_id.size);
		return;
	}
	mapping->device = makedev(record->major, record->minor);
	mapping->inode = record->inode;
	mapping->generation = record->generation;
}

static int decode_mapping(const struct perf_event_header *header, uint64_t time_ns,
			  struct sideband *ret)
{
	const struct mmap_record *record = (const void *)header;
	bool second = header->type == PERF_RECORD_MMAP2;
	unsigned int mode = header->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	const char *path =
		trailing_string(header, second ? sizeof(struct mmap2_record) : sizeof(*record));

	if (!path)
		return -EBADMSG;
	if (header->misc & PERF_RECORD_MISC_MMAP_DATA || record->length == 0 ||
	    record->start == UINT64_MAX || mode == PERF_RECORD_MISC_GUEST_KERNEL ||
	    mode == PERF_RECORD_MISC_GUEST_USER)
		return 0;

	ret->kind = SIDEBAND_MAPPING;
	ret->pid = mode == PERF_RECORD_MISC_KERNEL ? PID_KERNEL : (pid_t)record->pid;
	ret->mapping = (struct mapping_event){
		.time_ns = time_ns,
		.pid = ret->pid,
		.start = record->start,
		/* Old versions of perf let the last module run past the end of memory. */
		.end = record->start + MIN(record->length, UINT64_MAX - record->start),
		.offset = record->offset,
		.path = path,
	};
	if (second)
		decode_file_identity((const void *)header, &ret->mapping);
	return 0;
}

static void set_task(struct sideband *ret, struct task_event task)
{
	ret->kind = SIDEBAND_TASK;
	ret->pid = task.pid;
	ret->task = task;
}

static int decode_comm(const struct perf_event_header *header, uint64_t time_ns,
		       struct sideband *ret)
{
	const struct comm_record *record = (const void *)header;
	const char *comm = trailing_string(header, sizeof(*record));
	bool exec = header->misc & PERF_RECORD_MISC_COMM_EXEC;

	if (!comm)
		return -EBADMSG;
	if (exec || record->pid == record->tid)
		set_task(ret, (struct task_event){ .kind = exec ? TASK_EXEC : TASK_RENAME,
						   .time_ns = time_ns,
						   .pid = record->pid,
						   .comm = comm });
	else
		*ret = (struct sideband){ SIDEBAND_THREAD, record->pid,
					  .thread = { record->tid, .name = comm } };
	return 0;
}

static int decode_fork_or_exit(const struct perf_event_header *header, uint64_t time_ns,
			       struct sideband *ret)
{
	const struct fork_record *record = (const void *)header;
	bool fork = header->type == PERF_RECORD_FORK;

	if (header->size < sizeof(*record))
		return -EBADMSG;

	/* perf makes up such a fork for what already ran, which must not inherit mappings. */
	if (fork && header->misc & PERF_RECORD_MISC_FORK_EXEC)
		return 0;
	if (record->pid == record->tid)
		set_task(ret, (struct task_event){ .kind = fork ? TASK_FORK : TASK_LEADER_EXIT,
						   .time_ns = time_ns,
						   .pid = record->pid,
						   .parent = record->parent_pid });
	else if (fork)
		*ret = (struct sideband){ SIDEBAND_THREAD, record->pid,
					  .thread = { record->tid, record->parent_tid } };
	return 0;
}

static int decode_kernel_code(const struct perf_event_header *header, uint64_t time_ns,
			      struct sideband *ret)
{
	const struct ksymbol_record *record = (const void *)header;
	const char *name = trailing_string(header, sizeof(*record));

	if (!name)
		return -EBADMSG;
	ret->kind = SIDEBAND_KERNEL_CODE;
	ret->pid = PID_KERNEL;
	ret->kernel_code =
		(struct kernel_code_event){ time_ns, record->start, record->size, name,
					    record->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER };
	return 0;
}

int sideband_decode(const struct perf_event_header *record, uint64_t time_ns, struct sideband *ret)
{
	ret->kind = SIDEBAND_NONE;
	ret->pid = 0;

	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return decode_mapping(record, time_ns, ret);
	case PERF_RECORD_COMM:
		return decode_comm(record, time_ns, ret);
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return decode_fork_or_exit(record, time_ns, ret);
	case PERF_RECORD_KSYMBOL:
		return decode_kernel_code(record, time_ns, ret);
	default:
		return 0;
	}
}

void sideband_deliver(const struct sideband *event, const struct sink *sink)
{
	if (event->kind == SIDEBAND_MAPPING)
		sink->mapping(sink->context, &event->mapping);
	else if (event->kind == SIDEBAND_TASK)
		sink->task(sink->context, &event->task);
	else if (event->kind == SIDEBAND_KERNEL_CODE)
		sink->kernel_code(sink->context, &event->kernel_code);
}

uint64_t sideband_lost_count(const struct perf_event_header *record)
{
	struct bytes body = record_body(record);

	/* The event's id comes first. */
	if (record->type == PERF_RECORD_LOST)
		bytes_u64(&body);
	return bytes_u64(&body);
}
