#include "symbols/elf/elf_rules.h"

#include "elf/go_table.h"
#include "unwind/eh_frame.h"
#include "unwind/rule_table.h"

#define ALIGNMENT_MAX 16
#define ENTRY_BYTES_MAX 256

/* About so much of Go's table describes one function. */
#define GO_FUNCTION_BYTES 256

/*
 * Code counts as keeping frame pointers if its first SEARCHED_BYTES have a prologue that sets one
 * up for each BYTES_PER_PROLOGUE.
 */
#define SEARCHED_BYTES 65536
#define BYTES_PER_PROLOGUE 8192

static const char *const stub_sections[] = { ".plt", ".plt.got", ".plt.sec", ".iplt" };

/* Goes through the executable segments once, by address. */
struct builder {
	struct elf_file *file;
	struct rule_writer writer;
	bool has_rules; /* Else only the functions' bounds are kept. */
	uint64_t entry;
	GElf_Shdr stubs[ARRAY_SIZE(stub_sections)];

	const struct elf_segment *segment;
	uint64_t done; /* All below this address has its rules. */
	uint64_t end;  /* Of the function whose rules are coming. */
	bool is_first; /* None of them has come yet. */
};

static struct eh_frame *open_eh_frame(const struct elf_file *file)
{
	struct eh_section header = {}, frames = {};
	GElf_Shdr section;
	GElf_Phdr segment;

	for (int i = 0; !header.address && gelf_getphdr(file->elf, i, &segment); i++)
		if (segment.p_type == PT_GNU_EH_FRAME)
			header = (struct eh_section){ elf_file_read(file, segment.p_offset,
								    segment.p_filesz),
						      segment.p_vaddr };

	if (elf_file_find_section(file, ".eh_frame", &section))
		frames = (struct eh_section){
			elf_file_read(file, section.sh_offset, section.sh_size), section.sh_addr
		};
	else if ((frames.address = eh_frame_locate(header)))
		frames.content = elf_file_read_loaded(file, frames.address);
	return eh_frame_new(frames, header);
}

static uint64_t offset_of(const struct builder *builder, uint64_t address)
{
	return address - builder->segment->address + builder->segment->offset;
}

static void add(struct builder *builder, uint64_t address, struct rule rule)
{
	rule_writer_add(&builder->writer, offset_of(builder, address), rule);
}

static size_t count_prologues(const uint8_t *code, size_t size)
{
	size_t n = 0;

	/* push rbp; mov rbp, rsp in either encoding. */
	for (const uint8_t *at = code; (at = memmem(at, code + size - at, "\x55\x48", 2)); at++)
		n += code + size - at >= 4 &&
		     (memcmp(at + 2, "\x89\xe5", 2) == 0 || memcmp(at + 2, "\x8b\xec", 2) == 0);
	return n;
}

/* glibc's clone() has no entry from its system call on, up to the new thread's first function. */
static struct rule guess_from_code(const struct builder *builder, uint64_t start, uint64_t end,
				   bool precedes_root)
{
	struct bytes gap = elf_file_read(builder->file, offset_of(builder, start),
					 MIN(end - start, SEARCHED_BYTES));
	const uint8_t *code = gap.next;
	size_t size = gap.left;

	elf_file_pace(builder->file, SEARCHED_BYTES);
	if (size >= 2 && size < 2 * ALIGNMENT_MAX && precedes_root &&
	    memcmp(code, "\x0f\x05", 2) == 0)
		return (struct rule){ .kind = RULE_CLONE };
	if (size > 0 && count_prologues(code, size) * BYTES_PER_PROLOGUE >= size)
		return (struct rule){ .kind = RULE_FRAME_POINTER };
	return (struct rule){};
}

/* Gives one rule to the start of a gap up to @end, and returns how far that holds. */
static uint64_t add_gap_part(struct builder *builder, uint64_t start, uint64_t end,
			     bool precedes_root)
{
	if (start == builder->entry) {
		add(builder, start, (struct rule){ .kind = RULE_ROOT });
		return start + MIN(end - start, ENTRY_BYTES_MAX);
	}
	if (builder->entry > start)
		end = MIN(end, builder->entry);

	for (const GElf_Shdr *stubs = builder->stubs;
	     stubs < builder->stubs + ARRAY_SIZE(stub_sections); stubs++) {
		/*
		 * After a stub's push this is wrong, but the unwinder then finds no code, and
		 * stops.
		 */
		if (start - stubs->sh_addr < stubs->sh_size) {
			add(builder, start, rule_after_push(0));
			return start + MIN(end - start, stubs->sh_size - (start - stubs->sh_addr));
		}
		if (stubs->sh_addr > start)
			end = MIN(end, stubs->sh_addr);
	}
	add(builder, start, guess_from_code(builder, start, end, precedes_root));
	return end;
}

static void add_gap(struct builder *builder, uint64_t end, bool precedes_root)
{
	bool is_padding = end - builder->done < MIN(end & -end, ALIGNMENT_MAX) && !precedes_root;

	while (!is_padding && builder->done < end)
		builder->done = add_gap_part(builder, builder->done, end, precedes_root);
}

static void on_rule(uint64_t address, struct rule rule, void *context)
{
	struct builder *builder = context;

	if (EXCHANGE(builder->is_first, false))
		add_gap(builder, address, rule.kind == RULE_ROOT);
	if (address < builder->end)
		add(builder, address, rule);
	builder->done = builder->end;
}

/*
 * Returns whether the function needs rules, and lies in what is left of the segment. A signal's
 * entry starts a byte early.
 */
static bool begin_function(struct builder *builder, uint64_t start, uint64_t size)
{
	uint64_t inside = start - builder->segment->address;

	if (start + 1 < builder->done || inside >= builder->segment->size ||
	    size > builder->segment->size - inside)
		return false;
	rule_writer_add_function(&builder->writer, offset_of(builder, start), size);
	builder->is_first = true;
	builder->end = start + size;
	return builder->has_rules;
}

/* Go's functions that have no caller or switch stacks. Before Go 1.17 no flag says so. */
static enum rule_kind special_kind(const struct go_function *function)
{
	/* These keep the frame pointer of the goroutine that they have left. */
	static const char *const linking[] = { "runtime.systemstack", "runtime.asmcgocall",
					       "runtime.nanotime1",   "runtime.walltime",
					       "runtime.walltime1",   "time.now" };
	static const char *const roots[] = { "runtime.goexit",	  "runtime.mstart",
					     "runtime.rt0_go",	  "runtime.mcall",
					     "runtime.morestack", "runtime.clone",
					     "runtime.gogo" };
	bool is_flagged = function->flags & (GO_TOP_FRAME | GO_WRITES_SP);

	if (!is_flagged && function->has_flags)
		return RULE_NONE;
	for (size_t i = 0; i < ARRAY_SIZE(linking); i++)
		if (streq(function->name, linking[i]))
			return RULE_STACK_SWITCH;
	for (size_t i = 0; !is_flagged && i < ARRAY_SIZE(roots); i++)
		is_flagged = streq(function->name, roots[i]);
	return is_flagged ? RULE_ROOT : RULE_NONE;
}

static void add_go_function(struct builder *builder, struct go_function *function)
{
	uint64_t address = function->start, change, length;
	struct rule special = { .kind = special_kind(function) };
	uint32_t frame_size = -1;

	if (special.kind != RULE_NONE) {
		on_rule(address, special, builder);
		return;
	}
	while (address < function->end && (change = bytes_varint(&function->frame_sizes)) &&
	       (length = bytes_below(&function->frame_sizes, UINT32_MAX))) {
		struct rule rule = rule_after_push((frame_size += unzigzag(change)) % (1 << 30));

		rule.rbp = frame_size > 0 ? (struct saved){ -16, SAVED_AT_CFA } : rule.rbp;
		rule.rbx.place = SAVED_NOWHERE_KNOWN;
		on_rule(address, rule, builder);
		address += length;
	}
}

/* The functions of .eh_frame and of Go's table, each by address, with the next one of each. */
struct sources {
	struct eh_frame *frame;
	struct eh_function function;
	bool has_function;

	struct go_table go_table;
	struct go_function go;
	uint64_t n_go;
	bool has_go;
};

static void add_segment(struct builder *builder, struct sources *sources)
{
	uint64_t end = builder->segment->address + builder->segment->size;

	builder->done = builder->segment->address;
	for (;;) {
		uint64_t c_start = sources->has_function ? sources->function.start : UINT64_MAX;
		uint64_t go_start = sources->has_go ? sources->go.start : UINT64_MAX;
		uint32_t position = sources->function.position;

		if (MIN(c_start, go_start) >= end)
			break;
		if (go_start < c_start) {
			if (begin_function(builder, go_start, sources->go.end - go_start))
				add_go_function(builder, &sources->go);
			sources->has_go =
				go_table_get(&sources->go_table, ++sources->n_go, &sources->go);
			elf_file_pace(builder->file, GO_FUNCTION_BYTES);
			continue;
		}
		if (begin_function(builder, c_start, sources->function.size))
			eh_frame_run(sources->frame, on_rule, builder);
		sources->has_function = eh_frame_next(sources->frame, &sources->function);
		elf_file_pace(builder->file, MIN(sources->function.position - position, 256));
	}
	if (builder->has_rules) {
		add_gap(builder, end, false);
		add(builder, end, (struct rule){});
	}
}

static int add_file(struct builder *builder)
{
	struct elf_file *file = builder->file;
	CLEANUP(eh_frame_freep) struct eh_frame *frame = open_eh_frame(file);
	struct sources sources = { frame };

	if (!frame)
		return -ENOMEM;
	sources.has_function = eh_frame_next(frame, &sources.function);
	go_table_init(&sources.go_table, file);
	sources.has_go = go_table_get(&sources.go_table, 0, &sources.go);
	for (size_t i = 0; i < ARRAY_SIZE(stub_sections); i++)
		if (!elf_file_find_section(file, stub_sections[i], &builder->stubs[i]))
			builder->stubs[i] = (GElf_Shdr){};

	for (size_t i = 0; i < file->layout.n_segments; i++) {
		builder->segment = &file->layout.segments[i];
		add_segment(builder, &sources);
	}
	return 0;
}

int elf_rules_write(struct elf_file *file, int output)
{
	struct builder builder = {
		file,
		.has_rules = file->header.e_machine == EM_X86_64 &&
			     file->header.e_ident[EI_CLASS] == ELFCLASS64,
		.entry = file->header.e_entry ?: UINT64_MAX,
	};
	int r = add_file(&builder) ?: rule_writer_finish(&builder.writer, output);

	rule_writer_deinit(&builder.writer);
	return r;
}
