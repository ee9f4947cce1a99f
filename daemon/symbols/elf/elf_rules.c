#include "symbols/elf/elf_rules.h"

#include "symbols/elf/go_table.h"
#include "unwind/rule_table.h"

#define ALIGNMENT_MAX 16
#define ENTRY_BYTES_MAX 256

/* Code keeps frame pointers if so much of it has a prologue that sets one up for each so many
 * bytes. */
#define SEARCHED_BYTES 65536
#define BYTES_PER_PROLOGUE 8192

static const char *const stub_sections[] = { ".plt", ".plt.got", ".plt.sec", ".iplt" };

/* Goes through the executable segments once, by address. */
struct builder {
	const struct elf_file *file;
	struct rule_writer writer;
	uint64_t entry;
	GElf_Shdr stubs[ARRAY_SIZE(stub_sections)];

	const GElf_Phdr *segment;
	uint64_t done; /* All below this address has its rules. */
	uint64_t end;  /* Of the function whose rules are coming. */
	bool is_first; /* None of them has come yet. */
};

struct eh_frame elf_file_eh_frame(const struct elf_file *file)
{
	uint64_t address = 0;
	GElf_Shdr section;
	GElf_Phdr segment;

	if (elf_file_find_section(file, ".eh_frame", &section))
		return (struct eh_frame){ elf_file_read(file, section.sh_offset, section.sh_size),
					  section.sh_addr };

	for (int i = 0; !address && gelf_getphdr(file->elf, i, &segment); i++)
		if (segment.p_type == PT_GNU_EH_FRAME)
			address = eh_frame_locate(elf_file_read(file, segment.p_offset,
								MIN(segment.p_filesz, 16)),
						  segment.p_vaddr)
					  ?: 1;
	for (int i = 0; address && gelf_getphdr(file->elf, i, &segment); i++) {
		uint64_t inside = address - segment.p_vaddr;

		if (segment.p_type == PT_LOAD && inside < segment.p_filesz)
			return (struct eh_frame){ elf_file_read(file, segment.p_offset + inside,
								segment.p_filesz - inside),
						  address };
	}
	return (struct eh_frame){};
}

static uint64_t offset_of(const struct builder *builder, uint64_t address)
{
	return address - builder->segment->p_vaddr + builder->segment->p_offset;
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
	static uint8_t code[SEARCHED_BYTES];
	ssize_t size = pread(builder->file->fd, code, MIN(end - start, sizeof(code)),
			     offset_of(builder, start));

	if (size >= 2 && size < 2 * ALIGNMENT_MAX && precedes_root &&
	    memcmp(code, "\x0f\x05", 2) == 0)
		return (struct rule){ .kind = RULE_CLONE };
	if (size > 0 && count_prologues(code, size) * BYTES_PER_PROLOGUE >= (size_t)size)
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
		/* Where a stub has pushed, the unwinder finds no code at the supposed caller, and
		 * stops. */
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

/* Returns whether the function lies in what is left of the segment. A signal's entry starts a byte
 * early. */
static bool begin_function(struct builder *builder, uint64_t start, uint64_t size)
{
	uint64_t inside = start - builder->segment->p_vaddr;

	builder->is_first = true;
	builder->end = start + size;
	return start + 1 >= builder->done && inside < builder->segment->p_filesz &&
	       size <= builder->segment->p_filesz - inside;
}

/* These keep the frame pointer of the goroutine that they have left. */
static bool links_stacks(const char *name)
{
	static const char *const names[] = { "runtime.systemstack", "runtime.asmcgocall",
					     "runtime.nanotime1", "runtime.walltime", "time.now" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (streq(name, names[i]))
			return true;
	return false;
}

static void add_go_function(struct builder *builder, struct go_function *function)
{
	uint64_t address = function->start, change, length;
	uint32_t frame_size = -1;

	if (function->flags & (GO_TOP_FRAME | GO_WRITES_SP)) {
		on_rule(address,
			(struct rule){ .kind = links_stacks(function->name) ? RULE_STACK_SWITCH
									    : RULE_ROOT },
			builder);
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

struct sources {
	struct eh_frame section;
	struct eh_function *functions;
	size_t n_functions;
	struct go_table go;
};

static void add_segment(struct builder *builder, const struct sources *sources)
{
	uint64_t end = builder->segment->p_vaddr + builder->segment->p_filesz, n_go = 0;
	struct go_function go;
	bool has_go = go_table_get(&sources->go, n_go, &go);

	builder->done = builder->segment->p_vaddr;
	for (size_t i = 0; i < sources->n_functions || has_go;) {
		if (has_go &&
		    (i == sources->n_functions || go.start < sources->functions[i].start)) {
			if (begin_function(builder, go.start, go.end - go.start))
				add_go_function(builder, &go);
			has_go = go_table_get(&sources->go, ++n_go, &go);
			continue;
		}
		if (begin_function(builder, sources->functions[i].start,
				   sources->functions[i].size))
			eh_frame_run(&sources->section, &sources->functions[i], on_rule, builder);
		i++;
	}
	add_gap(builder, end, false);
	add(builder, end, (struct rule){});
}

static int add_file(struct builder *builder)
{
	const struct elf_file *file = builder->file;
	struct sources sources = { elf_file_eh_frame(file) };

	if (eh_frame_list(&sources.section, &sources.functions, &sources.n_functions) < 0)
		return -ENOMEM;
	if (!go_table_init(&sources.go, file))
		sources.go = (struct go_table){};
	for (size_t i = 0; i < ARRAY_SIZE(stub_sections); i++)
		if (!elf_file_find_section(file, stub_sections[i], &builder->stubs[i]))
			builder->stubs[i] = (GElf_Shdr){};

	for (builder->segment = file->segments;
	     builder->segment < file->segments + file->n_segments; builder->segment++)
		add_segment(builder, &sources);
	free(sources.functions);
	return 0;
}

int elf_rules_write(const struct elf_file *file, int output)
{
	struct builder builder = { file };
	GElf_Ehdr header;
	int r = 0;

	if (gelf_getehdr(file->elf, &header) && header.e_machine == EM_X86_64 &&
	    header.e_ident[EI_CLASS] == ELFCLASS64) {
		builder.entry = header.e_entry ?: UINT64_MAX;
		r = add_file(&builder);
	}
	r = r ?: rule_writer_finish(&builder.writer, output);
	rule_writer_deinit(&builder.writer);
	return r;
}
