#include "process/moved_text.h"

#include <fcntl.h>
#include <inttypes.h>

#include "process/code.h"
#include "reader/target.h"

#define COMPARED_BYTES 1024
#define PAGE_BYTES 4096
#define HUGE_PAGE_BYTES (2 << 20)

/* Padding and zeros are alike in every file. */
#define DISTINCT_BYTES_MIN 16

bool moved_text_is_possible(const char *path)
{
	return code_kind_of(path) == CODE_MEMFD || code_is_deleted(path) ||
	       (code_kind_of(path) == CODE_ANONYMOUS &&
		(path[0] != '[' || skip_prefix(path, "[anon")));
}

static bool is_telling(const uint8_t *bytes)
{
	bool seen[256] = {};
	size_t n = 0;

	for (size_t i = 0; i < COMPARED_BYTES; i++)
		n += !EXCHANGE(seen[bytes[i]], true);
	return n >= DISTINCT_BYTES_MIN;
}

static int open_mapped(pid_t tid, const struct mapping_event *mapping)
{
	CLEANUP(closep) int path = -1;
	struct stat st;
	char name[48];

	snprintf(name, sizeof(name), "map_files/%" PRIx64 "-%" PRIx64, mapping->start,
		 mapping->end);
	path = proc_open(tid, name, O_PATH);
	return path >= 0 && fstat(path, &st) == 0 && S_ISREG(st.st_mode) ? path_reopen(path) : -1;
}

/* The process's memory is read only where the file has something to compare. */
static bool holds_text(pid_t tid, const struct mapping_event *copy, int file, uint64_t offset)
{
	uint64_t size = copy->end - copy->start;
	const uint64_t places[] = { 0, PAGE_BYTES, size / 4 & -PAGE_BYTES, size / 2 & -PAGE_BYTES };
	CLEANUP(closep) int memory = -1;

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		uint8_t theirs[COMPARED_BYTES], files[COMPARED_BYTES] = {};

		if (places[i] >= size ||
		    pread(file, files, sizeof(files), offset + places[i]) <= 0 ||
		    !is_telling(files))
			continue;
		memory = memory < 0 ? proc_open(tid, "mem", O_RDONLY) : memory;
		if (pread(memory, theirs, sizeof(theirs), copy->start + places[i]) ==
			    sizeof(theirs) &&
		    memcmp(theirs, files, sizeof(files)) == 0)
			return true;
	}
	return false;
}

bool moved_text_find(pid_t tid, const struct mapping_event *copy,
		     const struct mapping_event *neighbour, uint64_t *ret_offset)
{
	/* Between segments, a linker may advance addresses by more than file offsets. */
	static const uint64_t shifts[] = { 0, PAGE_BYTES, 2 * PAGE_BYTES, HUGE_PAGE_BYTES };
	bool is_below = neighbour->start < copy->start;
	uint64_t gap = is_below ? copy->start - neighbour->end : neighbour->start - copy->end;
	CLEANUP(closep) int file = -1;

	if (gap > HUGE_PAGE_BYTES || code_kind_of(neighbour->path) != CODE_FILE)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(shifts); i++) {
		int64_t offset = neighbour->offset + (copy->start - neighbour->start) +
				 (is_below ? -shifts[i] : shifts[i]);

		if (offset < 0 || (!is_below && neighbour->offset == 0))
			continue;
		file = file < 0 ? open_mapped(tid, neighbour) : file;
		if (holds_text(tid, copy, file, offset)) {
			*ret_offset = offset;
			return true;
		}
	}
	return false;
}
