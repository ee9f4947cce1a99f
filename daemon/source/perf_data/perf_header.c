#include "source/perf_data/perf_header.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/utsname.h>

#include "base/hash.h"

#define MAGIC "PERFILE2"
#define MAGIC_SWAPPED "2ELIFREP"
#define MAGIC_ANCIENT "PERFFILE"

#define SECTION_SIZE_MAX (64 << 20)
#define BUILD_IDS_MAX 200000
#define LATE_EVENT_IDS_MAX 4096

/* Set in a build id record's `misc` when its 21st byte is the id's size. */
#define BUILD_ID_HAS_SIZE (1 << 15)

enum feature {
	FEATURE_BUILD_ID = 2,
	FEATURE_HOSTNAME = 3,
	FEATURE_OSRELEASE = 4,
	FEATURE_ARCH = 6,
	FEATURE_NRCPUS = 7,
	FEATURE_DIR_FORMAT = 24,
};

struct section {
	uint64_t offset;
	uint64_t size;
};

/* In pipe mode the header ends after `size`. */
struct file_header {
	char magic[8];
	uint64_t size;
	uint64_t attr_size; /* With the section of its ids. */
	struct section attrs;
	struct section data;
	struct section event_types;
	uint64_t features[4];
};

#define PIPE_HEADER_SIZE offsetof(struct file_header, attr_size)

struct file_build_id {
	UT_hash_handle hh;
	struct build_id id;
	char path[];
};

static int refuse(struct perf_header *header, const char *why)
{
	header->why = why;
	return -EBADMSG;
}

void perf_header_deinit(struct perf_header *header)
{
	HASH_DESTROY(header->build_ids, free);
	perf_events_deinit(&header->events);
}

const struct build_id *perf_header_build_id(const struct perf_header *header, const char *path)
{
	struct file_build_id *entry;

	HASH_FIND_STR(header->build_ids, path, entry);
	return entry ? &entry->id : NULL;
}

/* Before Linux 5.10 perf padded shorter ids with zeros, and did not give their size. */
static uint8_t unpadded_size(const uint8_t *id)
{
	static const uint8_t zeros[4];
	uint8_t size = BUILD_ID_MAX;

	while (size > 0 && memcmp(id + size - sizeof(zeros), zeros, sizeof(zeros)) == 0)
		size -= sizeof(zeros);
	return size;
}

static int add_build_id(struct perf_header *header, uint16_t misc, struct bytes body)
{
	unsigned int mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct file_build_id *entry;
	const uint8_t *id;
	const char *path;

	bytes_take(&body, 1, sizeof(pid_t));
	id = bytes_take(&body, 1, BUILD_ID_MAX + 4);
	path = (const char *)body.next;
	if (!id || !memchr(path, 0, body.left))
		return refuse(header, "it is corrupt: a build id's record is malformed");
	if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER ||
	    perf_header_build_id(header, path) || HASH_COUNT(header->build_ids) == BUILD_IDS_MAX)
		return 0;

	entry = calloc(1, sizeof(*entry) + strlen(path) + 1);
	if (!entry)
		return -ENOMEM;
	entry->id.size =
		misc & BUILD_ID_HAS_SIZE ? MIN(id[BUILD_ID_MAX], BUILD_ID_MAX) : unpadded_size(id);
	memcpy(entry->id.bytes, id, entry->id.size);
	memcpy(entry->path, path, strlen(path));

	HASH_ADD_STR(header->build_ids, path, entry);
	if (!HASH_ADDED(entry)) {
		free(entry);
		return -ENOMEM;
	}
	return 0;
}

static int add_build_ids(struct perf_header *header, struct bytes table)
{
	int r = 0;

	while (r >= 0 && table.left > 0) {
		struct perf_event_header record;
		struct bytes body = {};

		bytes_copy(&table, &record, sizeof(record));
		body.left = record.size - sizeof(record);
		body.next = bytes_take(&table, body.left, 1);
		if (!body.next)
			return refuse(header, "it is corrupt: the table of build ids is malformed");
		r = add_build_id(header, record.misc, body);
	}
	return r;
}

static void set_architecture(struct perf_header *header, struct bytes feature)
{
	size_t size = bytes_u32(&feature), length = 0;
	const uint8_t *text = bytes_take(&feature, size, 1);

	while (text && length < MIN(size, sizeof(header->architecture) - 1) &&
	       (isalnum(text[length]) || text[length] == '_'))
		length++;
	snprintf(header->architecture, sizeof(header->architecture), "%.*s", (int)length,
		 text ? (const char *)text : "");
}

static bool feature_is(struct bytes feature, const char *expected)
{
	size_t size = bytes_u32(&feature);
	const char *text = bytes_take(&feature, size, 1);

	return text && size > strlen(expected) && memcmp(text, expected, strlen(expected) + 1) == 0;
}

/* From Linux 6.1 on, intel_pmu_setup_hw_lbr_filter() has Arch LBR save types unasked. */
static bool release_saves_types(struct bytes feature)
{
	size_t size = bytes_u32(&feature);
	const char *text = bytes_take(&feature, size, 1);

	return text && memchr(text, '\0', size) && strverscmp(text, "6.1") >= 0;
}

static int take_feature(struct perf_header *header, uint64_t feature, struct bytes body)
{
	struct utsname system;

	switch (feature) {
	case FEATURE_HOSTNAME:
		header->has_this_host = uname(&system) == 0 && feature_is(body, system.nodename);
		return 0;
	case FEATURE_OSRELEASE:
		header->has_this_release = uname(&system) == 0 && feature_is(body, system.release);
		header->has_true_types = release_saves_types(body);
		return 0;
	case FEATURE_BUILD_ID:
		return add_build_ids(header, body);
	case FEATURE_ARCH:
		set_architecture(header, body);
		return 0;
	case FEATURE_NRCPUS:
		/* The number available, then the number online. */
		bytes_u32(&body);
		header->n_cpus = bytes_u32(&body);
		return 0;
	default:
		return 0;
	}
}

static int add_event(struct perf_header *header, struct bytes attr, struct bytes ids)
{
	int r;

	if (attr.left < PERF_ATTR_SIZE_VER0)
		return refuse(header, "it is corrupt: an event's attributes are too short");
	r = perf_events_add(&header->events, attr, ids);
	return r == -E2BIG ? refuse(header, "it has over 4,096 events or a million event ids") : r;
}

/* The attributes give their own size, and the ids fill the rest. */
static int take_attr_record(struct perf_header *header, struct bytes body)
{
	struct bytes attr = body, fields = body;

	bytes_u32(&fields);
	attr.left = bytes_u32(&fields) ?: PERF_ATTR_SIZE_VER0;
	if (!bytes_take(&body, attr.left, 1))
		return refuse(header, "it is corrupt: an event's attributes run past their record");

	/* perf lists all events first. Many more later would each mean sorting the ids again. */
	if (header->events.n_sorted_ids > LATE_EVENT_IDS_MAX)
		return refuse(header, "it is corrupt: an event is described after the samples");
	return add_event(header, attr, body);
}

int perf_header_take_record(struct perf_header *header, const struct perf_event_header *record)
{
	struct bytes body = record_body(record);
	uint64_t feature;

	switch (record->type) {
	case PERF_FILE_RECORD_ATTR:
		return take_attr_record(header, body);
	case PERF_FILE_RECORD_BUILD_ID:
		return add_build_id(header, record->misc, body);
	case PERF_FILE_RECORD_FEATURE:
		feature = bytes_u64(&body);
		return take_feature(header, feature, body);
	default:
		return 0;
	}
}

/* Returns how many bytes there were. */
static ssize_t read_fully(int fd, void *buffer, size_t size)
{
	size_t done = 0;

	while (done < size) {
		ssize_t n = TEMP_FAILURE_RETRY(read(fd, (uint8_t *)buffer + done, size - done));

		if (n < 0)
			return -errno;
		if (n == 0)
			break;
		done += n;
	}
	return (ssize_t)done;
}

/* Fails with -ENODATA if the file ends first. */
static int read_at(int fd, uint64_t offset, void *buffer, size_t size)
{
	ssize_t n = offset > INT64_MAX || lseek(fd, (off_t)offset, SEEK_SET) < 0
			    ? 0
			    : read_fully(fd, buffer, size);

	return n < 0 ? (int)n : (size_t)n < size ? -ENODATA : 0;
}

/* The caller frees @ret_memory, on failure too. */
static int read_section(struct perf_header *header, int fd, struct section section,
			void **ret_memory, struct bytes *ret)
{
	if (section.size > SECTION_SIZE_MAX)
		return refuse(header, "it is corrupt: a section of its header claims over 64 MiB");
	*ret_memory = malloc(section.size + 1);
	if (!*ret_memory)
		return -ENOMEM;
	*ret = (struct bytes){ .next = *ret_memory, .left = section.size };
	return read_at(fd, section.offset, *ret_memory, section.size);
}

static int read_events(struct perf_header *header, int fd, const struct file_header *file)
{
	CLEANUP(freep) void *table_memory = NULL;
	struct bytes table = {};
	int r;

	if (file->attr_size <= sizeof(struct section) || file->attrs.size == 0 ||
	    file->attrs.size % file->attr_size)
		return refuse(header, "it is corrupt: its table of events has an impossible size");

	r = read_section(header, fd, file->attrs, &table_memory, &table);
	while (r >= 0 && table.left > 0) {
		struct bytes attr = { .left = file->attr_size - sizeof(struct section) }, ids = {};
		CLEANUP(freep) void *ids_memory = NULL;
		struct section section;

		attr.next = bytes_take(&table, attr.left, 1);
		bytes_copy(&table, &section, sizeof(section));
		r = read_section(header, fd, section, &ids_memory, &ids);
		if (r >= 0)
			r = add_event(header, attr, ids);
	}
	return r;
}

/* After the data comes a table with a section for each feature that is present. */
static int read_features(struct perf_header *header, int fd, const struct file_header *file)
{
	const uint64_t wanted = 1 << FEATURE_BUILD_ID | 1 << FEATURE_HOSTNAME |
				1 << FEATURE_OSRELEASE | 1 << FEATURE_ARCH | 1 << FEATURE_NRCPUS;
	uint64_t entry = file->data.offset + file->data.size;
	int r = 0;

	for (unsigned int feature = 0; r >= 0 && feature < 64; feature++) {
		CLEANUP(freep) void *memory = NULL;
		struct section section = {};
		struct bytes body = {};

		if (!(file->features[0] >> feature & 1))
			continue;
		r = read_at(fd, EXCHANGE(entry, entry + sizeof(section)), &section,
			    sizeof(section));
		if (r < 0 || !(wanted >> feature & 1))
			continue;
		r = read_section(header, fd, section, &memory, &body);
		if (r >= 0)
			r = take_feature(header, feature, body);
	}

	header->truncated |= r == -ENODATA;
	return r == -ENODATA ? 0 : r;
}

/* Copies what has been read of the header, and the rest of a pipe, into a file without a name. */
static int spool(int *fd, const struct file_header *start)
{
	CLEANUP(fclosep) FILE *copy = tmpfile();
	uint8_t buffer[1 << 16];
	ssize_t n = PIPE_HEADER_SIZE;
	int copy_fd;

	if (!copy)
		return -errno;
	memcpy(buffer, start, n);
	for (; n > 0; n = read_fully(*fd, buffer, sizeof(buffer)))
		if (fwrite(buffer, n, 1, copy) != 1)
			return -errno;
	if (n < 0)
		return (int)n;

	copy_fd = fflush(copy) == 0 ? fcntl(fileno(copy), F_DUPFD_CLOEXEC, 0) : -1;
	if (copy_fd < 0)
		return -errno;
	close(EXCHANGE(*fd, copy_fd));
	return 0;
}

static int read_file_mode(struct perf_header *header, int *fd, struct file_header *file)
{
	int r;

	if (file->size < offsetof(struct file_header, features))
		return refuse(header, "it is corrupt: its header has an impossible size");
	r = lseek(*fd, 0, SEEK_CUR) < 0 ? spool(fd, file) : 0;
	if (r >= 0)
		r = read_at(*fd, 0, file, MIN(file->size, sizeof(*file)));
	if (r < 0)
		return r;

	if (file->features[0] >> FEATURE_DIR_FORMAT & 1)
		return refuse(header,
			      "it is part of a directory from `perf record --threads`; "
			      "make one file of that with `perf inject -i DIRECTORY -o FILE`");
	if (file->data.offset < file->size || file->data.offset > INT64_MAX ||
	    file->data.size > INT64_MAX)
		return refuse(header, "it is corrupt: its data lies at an impossible place");

	/* perf writes the size, and the features, only when it ends properly. */
	header->truncated = file->data.size == 0;
	header->data_offset = file->data.offset;
	header->data_size = file->data.size ?: UNTIL_END_OF_FILE;
	r = read_events(header, *fd, file);
	if (r >= 0 && !header->truncated)
		r = read_features(header, *fd, file);
	if (r >= 0 && lseek(*fd, (off_t)file->data.offset, SEEK_SET) < 0)
		r = -ENODATA;
	return r;
}

static bool has_magic(const struct file_header *file, const char *magic)
{
	return memcmp(file->magic, magic, sizeof(file->magic)) == 0;
}

int perf_header_read(struct perf_header *header, int *fd)
{
	struct file_header file = {};
	ssize_t n = read_fully(*fd, &file, PIPE_HEADER_SIZE);
	int r = 0;

	if (n == -EISDIR)
		return refuse(header, "it is a directory; make one file of `perf record --threads` "
				      "output with `perf inject -i DIRECTORY -o FILE`");
	if (n <= 0)
		return n < 0 ? (int)n : refuse(header, "it is empty");
	if (has_magic(&file, MAGIC_SWAPPED))
		return refuse(header, "it was recorded on a big-endian machine, and perfd reads "
				      "only little-endian recordings");
	if (has_magic(&file, MAGIC_ANCIENT))
		return refuse(header, "its format is from before perf had branch stacks");
	if (!has_magic(&file, MAGIC))
		return refuse(header, "it is not a perf.data file");

	header->data_offset = PIPE_HEADER_SIZE;
	header->data_size = UNTIL_END_OF_FILE;
	if (n < (ssize_t)PIPE_HEADER_SIZE)
		r = -ENODATA;
	else if (file.size != PIPE_HEADER_SIZE)
		r = read_file_mode(header, fd, &file);
	return r == -ENODATA ? refuse(header, "it is truncated within its header") : r;
}
