#include "symbols/kernel/kallsyms.h"

#include <ctype.h>
#include <sys/mman.h>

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

int kallsyms_parse(FILE *file, int output)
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
		length = is_code ? strcspn(rest + 3, "\t\n") : 0;
		if (RESERVE(entries, capacity, n + 1) < 0 ||
		    RESERVE(text, text_capacity, text_size + length + 1) < 0 || !text)
			return -ENOMEM;

		entries[n++] = (struct entry){ address, text_size, is_code };
		*(char *)mempcpy(text + text_size, rest + 3, length) = '\0';
		text_size += length + 1;
	}
	return n ? write_entries(entries, n, text, output) : -EACCES;
}

/* The kernel wrote this file, so it needs no sandbox. */
int kallsyms_load_task(struct reader_call *call)
{
	CLEANUP(fclosep) FILE *file = fopen("/proc/kallsyms", "re");

	if (file)
		call->reply_fd = memfd_create("perfd-reply", MFD_CLOEXEC);
	return call->reply_fd < 0 ? -errno : kallsyms_parse(file, call->reply_fd);
}
