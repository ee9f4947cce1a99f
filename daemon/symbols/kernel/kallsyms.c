#include "symbols/kernel/kallsyms.h"

#include <ctype.h>
#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "base/bytes.h"
#include "base/hash.h"
#include "base/memory.h"
#include "base/radix.h"
#include "symbols/elf/debug_search.h"
#include "symbols/table_writer.h"

/* kallsyms gives no sizes, so a function reaches to the next symbol, but no further than this. */
#define FUNCTION_MAX_BYTES (256 << 10)

struct entry {
	uint64_t address;
	uint32_t name;
	bool is_code;
};

struct listing {
	struct table_writer *writer;
	struct entry *entries;
	size_t n, capacity;
	uint64_t landmark; /* The address of recorded_kernel's `landmark` in this listing. */
};

static void listing_deinit(struct listing *listing)
{
	table_writer_free(listing->writer);
	free(listing->entries);
}

/* Of several names for one address, the last is used. */
static int write_entries(struct listing *listing, const struct kernel_layout *layout,
			 bool only_text, uint64_t shift)
{
	const struct entry *entries = listing->entries, *code = NULL;
	int r = RADIX_SORT(listing->entries, listing->n, address);

	for (size_t i = 0; r == 0 && i < listing->n; i++) {
		uint64_t start = entries[i].address;
		uint64_t gap = (i + 1 < listing->n ? entries[i + 1].address : UINT64_MAX) - start;

		code = entries[i].is_code ? &entries[i] : code;
		if (gap == 0)
			continue;
		if (code &&
		    (!only_text || (start >= layout->text_start && start < layout->text_end)))
			r = table_writer_put(listing->writer,
					     &(struct symbol){ start + shift,
							       MIN(gap, FUNCTION_MAX_BYTES),
							       code->name });
		code = NULL;
	}
	return r ?: table_writer_finish(listing->writer);
}

static int take_line(struct listing *listing, struct kernel_call *call, char *line)
{
	struct kernel_layout *layout = &call->layout;
	struct entry entry = { strtoull(line, &line, 16) };
	char *name = line + 3;
	int64_t id = 0;

	if (entry.address == 0 || strnlen(line, 4) < 4)
		return 0;
	name[strcspn(name, "\n")] = '\0';
	if (streq(name, "_text") || streq(name, "_stext"))
		layout->text_start = MIN(layout->text_start ?: entry.address, entry.address);
	else if (streq(name, "_etext"))
		layout->text_end = entry.address;
	if (streq(name, call->recorded.landmark))
		listing->landmark = entry.address;

	/* __pfx_ is the padding before a function. */
	entry.is_code = (tolower(line[1]) == 't' || tolower(line[1]) == 'w') &&
			!skip_prefix(name, "__pfx_");
	if (entry.is_code)
		id = table_writer_add_name(listing->writer, name, strlen(name));
	if (id < 0 || RESERVE(listing->entries, listing->capacity, listing->n + 1) < 0)
		return -ENOMEM;
	entry.name = id;
	listing->entries[listing->n++] = entry;
	return 0;
}

int kallsyms_parse(FILE *file, int output, struct kernel_call *call)
{
	CLEANUP(listing_deinit) struct listing listing = { table_writer_new(output) };
	bool only_text = call->recorded.address && !call->recorded.is_this_boot;
	CLEANUP(freep) char *line = NULL;
	int r = listing.writer ? 0 : -ENOMEM;
	size_t capacity = 0;
	uint64_t shift;

	while (r == 0 && getline(&line, &capacity, file) > 0)
		r = take_line(&listing, call, line);
	if (r < 0 || listing.n == 0 || (call->recorded.address && !listing.landmark))
		return r ?: -EACCES;

	shift = call->recorded.address - listing.landmark;
	r = write_entries(&listing, &call->layout, only_text || shift, shift);
	call->layout.text_start += shift;
	call->layout.text_end += shift;
	return r;
}

/* Hashes each module's name and address in /proc/modules. Never returns 0. */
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

static int parse_copy(const int inputs[2], int output, void *call)
{
	off_t size = lseek(inputs[0], 0, SEEK_END);
	void *text = size > 0 ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, inputs[0], 0) : MAP_FAILED;
	CLEANUP(fclosep) FILE *file = text == MAP_FAILED ? NULL : fmemopen(text, size, "r");

	return file ? kallsyms_parse(file, output, call) : -ENODATA;
}

/*
 * Reads the copy of kallsyms in perf's build-id cache. perf makes one copy for each kernel build,
 * so its modules may be those of another boot.
 */
static int load_copy(struct reader_call *call, struct kernel_call *kernel)
{
	CLEANUP(closep) int fd = -1;
	char path[PATH_MAX];

	kernel->layout = (struct kernel_layout){ 1, .build_id = kernel->recorded.build_id };
	kernel->recorded.is_this_boot = false;
	if (perf_cache_path(&kernel->recorded.build_id, "kallsyms", path))
		fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return fd < 0 ? -ENOENT
		      : reader_sandbox(call, (int[]){ fd, -1 }, parse_copy, kernel,
				       sizeof(*kernel));
}

/* The kernel wrote this file, so it needs no sandbox. */
static int load_running(struct reader_call *call, struct kernel_call *kernel)
{
	CLEANUP(fclosep) FILE *file = fopen("/proc/kallsyms", "re");
	int r;

	if (file)
		call->reply_fd = memfd_create("perfd-reply", MFD_CLOEXEC);
	r = call->reply_fd < 0 ? -errno : kallsyms_parse(file, call->reply_fd, kernel);
	memory_trim();
	return r;
}

int kallsyms_load_task(struct reader_call *call)
{
	struct kernel_call *kernel = call->payload;
	const struct recorded_kernel *recorded = &kernel->recorded;
	uint64_t modules_hash = hash_modules();
	int r = -ESTALE;

	if (modules_hash == kernel->layout.modules_hash)
		return -EALREADY;
	kernel->layout = (struct kernel_layout){ modules_hash, .build_id = read_build_id() };
	call->reply_size = sizeof(*kernel);

	if (!recorded->address || build_id_equal(&recorded->build_id, &kernel->layout.build_id) ||
	    (recorded->build_id.size == 0 && recorded->is_this_boot))
		r = load_running(call, kernel);
	return r < 0 && recorded->address ? load_copy(call, kernel) : r;
}
