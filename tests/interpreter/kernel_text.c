#include "kernel_text.h"

#include <bpf/bpf.h>
#include <err.h>
#include <sys/mman.h>

#include "window/page.h"

#define N_PAGES 1024

struct name {
	uint64_t address;
	char *text;
};

struct kernel_text {
	int program_fd;
	const uint8_t *copy; /* Where the program puts a page. */
	struct name *names;
	size_t n_names, names_capacity;
	uint64_t jump_table, jump_table_end;
	struct {
		uint64_t address;
		uint8_t bytes[PAGE_BYTES];
	} pages[N_PAGES];
};

/* Not every kernel has /proc/kcore. */
static void load_reader(struct kernel_text *text)
{
	LIBBPF_OPTS(bpf_map_create_opts, mappable, .map_flags = BPF_F_MMAPABLE);
	CLEANUP(closep)
	int map = bpf_map_create(BPF_MAP_TYPE_ARRAY, "page", 4, PAGE_BYTES, 1, &mappable);
	const struct bpf_insn code[] = {
		{ BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_3, BPF_REG_1 },
		{ BPF_LD | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_VALUE, .imm = map },
		{ 0 },
		{ BPF_ALU64 | BPF_MOV, BPF_REG_2, .imm = PAGE_BYTES },
		{ BPF_JMP | BPF_CALL, .imm = BPF_FUNC_probe_read_kernel },
		{ BPF_JMP | BPF_EXIT },
	};

	text->program_fd = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "read_page", "Dual MIT/GPL",
					 code, ARRAY_SIZE(code), NULL);
	text->copy = mmap(NULL, PAGE_BYTES, PROT_READ, MAP_SHARED, map, 0);
	if (text->program_fd < 0 || text->copy == MAP_FAILED)
		err(EXIT_FAILURE, "cannot read the kernel's code");
}

static int by_address(const void *a, const void *b)
{
	return COMPARE(((const struct name *)a)->address, ((const struct name *)b)->address);
}

static void read_names(struct kernel_text *text)
{
	CLEANUP(fclosep) FILE *file = fopen("/proc/kallsyms", "re");
	char line[1024], *rest;

	while (file && fgets(line, sizeof(line), file)) {
		uint64_t address = strtoull(line, &rest, 16);

		if (strstr(rest, " __start___jump_table"))
			text->jump_table = address;
		if (strstr(rest, " __stop___jump_table"))
			text->jump_table_end = address;

		/* The bounds of sections share their addresses with functions. */
		if (!strchr("tTwW", rest[1]) || strstr(rest, "_text_end") ||
		    strstr(rest, "_thunk_start"))
			continue;
		if (RESERVE(text->names, text->names_capacity, text->n_names + 1) < 0)
			err(EXIT_FAILURE, "names");
		text->names[text->n_names++] =
			(struct name){ address, strndup(rest + 3, strcspn(rest + 3, "\t\n")) };
	}
	if (!text->names)
		errx(EXIT_FAILURE, "cannot read /proc/kallsyms");
	qsort(text->names, text->n_names, sizeof(*text->names), by_address);
}

struct kernel_text *kernel_text_new(void)
{
	struct kernel_text *text = calloc(1, sizeof(*text));

	if (!text)
		err(EXIT_FAILURE, "calloc");
	load_reader(text);
	read_names(text);
	return text;
}

void kernel_text_free(struct kernel_text *text)
{
	for (size_t i = 0; i < text->n_names; i++)
		free(text->names[i].text);
	free(text->names);
	munmap((void *)text->copy, PAGE_BYTES);
	close(text->program_fd);
	free(text);
}

static const uint8_t *page_at(struct kernel_text *text, uint64_t address)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &address, .ctx_size_in = sizeof(address));
	size_t slot = address / PAGE_BYTES % N_PAGES;

	if (text->pages[slot].address != address) {
		if (bpf_prog_test_run_opts(text->program_fd, &run) < 0 || run.retval != 0)
			return NULL;
		text->pages[slot].address = address;
		memcpy(text->pages[slot].bytes, text->copy, PAGE_BYTES);
	}
	return text->pages[slot].bytes;
}

size_t kernel_text_read(struct kernel_text *text, uint64_t address, void *buffer, size_t size)
{
	const uint8_t *page;
	size_t done = 0;

	while (done < size && (page = page_at(text, (address + done) & -PAGE_BYTES))) {
		size_t offset = (address + done) % PAGE_BYTES;
		size_t n = MIN(size - done, PAGE_BYTES - offset);

		memcpy((uint8_t *)buffer + done, page + offset, n);
		done += n;
	}
	return done;
}

const char *kernel_text_name(const struct kernel_text *text, uint64_t address)
{
	size_t low = 0, high = text->n_names;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (text->names[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? text->names[low - 1].text ?: "" : "";
}

uint64_t kernel_text_static_key_target(struct kernel_text *text, uint64_t address)
{
	/* The kernel's struct jump_entry. Each field counts from its own address. */
	struct {
		int32_t code, target;
		int64_t key;
	} entry;

	for (uint64_t at = text->jump_table; at < text->jump_table_end; at += sizeof(entry))
		if (kernel_text_read(text, at, &entry, sizeof(entry)) == sizeof(entry) &&
		    at + entry.code == address)
			return at + sizeof(entry.code) + entry.target;
	return 0;
}
