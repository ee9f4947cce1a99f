#include "symbols/kernel/kallsyms.h"

#include <ctype.h>
#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "base/bytes.h"
#include "base/hash.h"
#include "base/memory.h"
#include "symbols/table_writer.h"

/* The file gives no sizes, and past this a gap between symbols is more likely no function's. */
#define FUNCTION_MAX_BYTES (256 << 10)

struct entry {
	uint64_t address;
	uint32_t name; /* An offset in the text. */
	bool is_code;
};

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return COMPARE(a->address, b->address) ?: COMPARE(a->is_code, b->is_code)
					       ?: COMPARE(a->name, b->name);
}

static int write_entries(struct entry *entries, size_t n, const char *text, int output)
{
	CLEANUP(table_writer_freep) struct table_writer *writer = table_writer_new(output);
	int r = writer ? 0 : -ENOMEM;

	qsort(entries, n, sizeof(*entries), compare_entries);
	for (size_t i = 0; r == 0 && i < n; i++) {
		uint64_t gap =
			(i + 1 < n ? entries[i + 1].address : UINT64_MAX) - entries[i].address;
		const char *name = text + entries[i].name;

		if (entries[i].is_code && gap > 0)
			r = table_writer_add(writer, entries[i].address,
					     MIN(gap, FUNCTION_MAX_BYTES), name, strlen(name));
	}
	return r ?: table_writer_finish(writer);
}

static void note_landmark(struct kernel_layout *layout, uint64_t address, const char *name)
{
	if (streq(name, "_text\n") || streq(name, "_stext\n"))
		layout->text_start = MIN(layout->text_start ?: address, address);
	else if (streq(name, "_etext\n"))
		layout->text_end = address;
}

int kallsyms_parse(FILE *file, int output, struct kernel_layout *layout)
{
	CLEANUP(freep) struct entry *entries = NULL;
	CLEANUP(freep) char *line = NULL, *text = NULL;
	size_t n = 0, capacity = 0, line_capacity = 0, text_size = 0, text_capacity = 0;

	while (getline(&line, &line_capacity, file) > 0) {
		char *rest;
		uint64_t address = strtoull(line, &rest, 16);
		size_t length;
		bool is_code;

		if (address == 0 || strnlen(rest, 4) < 4)
			continue;
		is_code = (tolower(rest[1]) == 't' || tolower(rest[1]) == 'w') &&
			  !skip_prefix(rest + 3, "__pfx_"); /* The padding before a function. */
		length = is_code ? strcspn(rest + 3, "\n") : 0;
		note_landmark(layout, address, rest + 3);
		if (RESERVE(entries, capacity, n + 1) < 0 ||
		    RESERVE(text, text_capacity, text_size + length + 1) < 0 || !text)
			return -ENOMEM;

		entries[n++] = (struct entry){ address, text_size, is_code };
		*(char *)mempcpy(text + text_size, rest + 3, length) = '\0';
		text_size += length + 1;
	}
	return n ? write_entries(entries, n, text, output) : -EACCES;
}

/* A line's first field is the name, and the one that starts with 0x the address. */
static uint64_t hash_modules(void)
{
	CLEANUP(fclosep) FILE *file = fopen("/proc/modules", "re");
	CLEANUP(freep) char *line = NULL;
	size_t capacity = 0;
	uint64_t hash = 0;

	while (file && getline(&line, &capacity, file) > 0) {
		const char *address = strstr(line, " 0x") ?: "";

		hash = hash_bytes(address, strlen(address),
				  hash_bytes(line, strcspn(line, " "), hash));
	}
	return hash | 1;
}

static struct build_id read_build_id(void)
{
	CLEANUP(closep) int fd = open("/sys/kernel/notes", O_RDONLY | O_CLOEXEC);
	uint8_t memory[4096];
	ssize_t size = read(fd, memory, sizeof(memory));
	struct bytes notes = { memory, MAX(size, 0) };
	struct build_id id = {};

	while (notes.left > 0 && !notes.overrun && id.size == 0) {
		uint32_t name_size = bytes_u32(&notes), value_size = bytes_u32(&notes);
		uint32_t type = bytes_u32(&notes);
		const char *name = bytes_take(&notes, howmany(name_size, 4), 4);
		const char *value = bytes_take(&notes, howmany(value_size, 4), 4);

		if (value && type == NT_GNU_BUILD_ID && name_size == 4 &&
		    memcmp(name, "GNU", 4) == 0) {
			id.size = MIN(value_size, BUILD_ID_MAX);
			memcpy(id.bytes, value, id.size);
		}
	}
	return id;
}

/* The kernel wrote these files, so they need no sandbox. */
int kallsyms_load_task(struct reader_call *call)
{
	struct kernel_layout *layout = call->payload;
	CLEANUP(fclosep) FILE *file = NULL;
	uint64_t modules_hash = hash_modules();
	int r;

	if (modules_hash == layout->modules_hash)
		return -EALREADY;
	*layout = (struct kernel_layout){ modules_hash, .build_id = read_build_id() };
	call->reply_size = sizeof(*layout);

	file = fopen("/proc/kallsyms", "re");
	if (file)
		call->reply_fd = memfd_create("perfd-reply", MFD_CLOEXEC);
	r = call->reply_fd < 0 ? -errno : kallsyms_parse(file, call->reply_fd, layout);
	memory_trim();
	return r;
}
