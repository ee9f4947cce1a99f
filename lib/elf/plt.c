#include "elf/plt.h"

#include "base/radix.h"
#include "elf/tables.h"

/* The longest are those for retpolines. */
#define STUB_MAX_BYTES 32

struct slot {
	uint64_t address;
	uint64_t value : 63; /* A symbol's index, or the address of an indirect function. */
	uint64_t is_indirect : 1;
};

struct plt {
	struct elf_file *file;
	struct elf_symbols dynamic;
	uint64_t got; /* What 32-bit x86 code keeps in ebx. */
	struct slot *slots;
	size_t n_slots, capacity;
};

static void plt_deinit(struct plt *plt)
{
	free(plt->slots);
}

static bool skip(struct bytes *code, const char *instruction, size_t length)
{
	return !code->overrun && code->left >= length &&
	       memcmp(code->next, instruction, length) == 0 && bytes_take(code, length, 1);
}

#define SKIP(code, instruction) skip(code, instruction, sizeof(instruction) - 1)

/* These return the slot of the stub that starts at @address, or 0 if none does. */
static uint64_t decode_x86_64(const struct plt *plt, struct bytes *code, uint64_t address)
{
	size_t size = code->left;
	int32_t distance;

	/* endbr64; mold's `mov $index, %r11d`; bnd. */
	SKIP(code, "\xf3\x0f\x1e\xfa");
	if (SKIP(code, "\x41\xbb"))
		bytes_u32(code);
	SKIP(code, "\xf2");

	/* jmp *slot(%rip), or for a retpoline mov slot(%rip), %r11. */
	if (!SKIP(code, "\xff\x25") && !SKIP(code, "\x4c\x8b\x1d"))
		return 0;
	distance = bytes_u32(code);
	return address + (size - code->left) + distance;
}

static uint64_t decode_i386(const struct plt *plt, struct bytes *code, uint64_t address)
{
	/* endbr32; mold's `mov $index, %ecx`. */
	SKIP(code, "\xf3\x0f\x1e\xfb");
	if (SKIP(code, "\xb9"))
		bytes_u32(code);

	/* jmp *slot(%ebx), or jmp *slot. */
	if (SKIP(code, "\xff\xa3"))
		return (uint32_t)(plt->got + bytes_u32(code));
	return SKIP(code, "\xff\x25") ? bytes_u32(code) : 0;
}

/* [bti c]; adrp x16, slot; ldr x17, [x16, :lo12:slot]. */
static uint64_t decode_aarch64(const struct plt *plt, struct bytes *code, uint64_t address)
{
	uint32_t adrp, load;
	int64_t pages;

	address += SKIP(code, "\x5f\x24\x03\xd5") ? 4 : 0;
	adrp = bytes_u32(code);
	load = bytes_u32(code);
	if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
		return 0;
	pages = ((adrp >> 3 & 0x1ffffc) | (adrp >> 29 & 3)) ^ 0x100000;
	return (address & ~UINT64_C(0xfff)) + (pages - 0x100000) * 4096 + (load >> 10 & 0xfff) * 8;
}

static const struct machine {
	unsigned int number;
	uint64_t (*decode)(const struct plt *plt, struct bytes *code, uint64_t address);
	size_t alignment;
	uint32_t jump_slot, data_slot, indirect_slot; /* Types of relocation. */
} machines[] = {
	{ EM_X86_64, decode_x86_64, 8, R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT, R_X86_64_IRELATIVE },
	{ EM_386, decode_i386, 8, R_386_JMP_SLOT, R_386_GLOB_DAT, R_386_IRELATIVE },
	{ EM_AARCH64, decode_aarch64, 4, R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT,
	  R_AARCH64_IRELATIVE },
};

static int collect_slots(struct plt *plt, const struct machine *machine)
{
	struct elf_relocations relocations = { plt->file, .skips_relative = true };
	GElf_Rela relocation;

	while (elf_relocations_next(&relocations, &relocation)) {
		uint32_t type = GELF_R_TYPE(relocation.r_info);
		struct slot slot = { relocation.r_offset, GELF_R_SYM(relocation.r_info) };

		if (type == machine->indirect_slot && !relocations.has_addends) {
			struct bytes content = elf_file_read_loaded(plt->file, slot.address);

			relocation.r_addend = bytes_u32(&content);
		}
		if (type == machine->indirect_slot)
			slot = (struct slot){ slot.address, relocation.r_addend, true };
		else if (type != machine->jump_slot && type != machine->data_slot)
			continue;
		if (RESERVE(plt->slots, plt->capacity, plt->n_slots + 1) < 0)
			return -ENOMEM;
		plt->slots[plt->n_slots++] = slot;
	}
	return RADIX_SORT(plt->slots, plt->n_slots, address);
}

static int compare_slots(const void *a, const void *b)
{
	return COMPARE(((const struct slot *)a)->address, ((const struct slot *)b)->address);
}

/* Returns whether a stub starts at the front of @code, and then moves @code past its jump. */
static bool read_stub(const struct plt *plt, const struct machine *machine, struct bytes *code,
		      struct plt_stub *stub)
{
	struct slot wanted = { machine->decode(plt, code, stub->address) };
	const struct slot *slot = NULL;

	if (wanted.address && !code->overrun && plt->slots)
		slot = bsearch(&wanted, plt->slots, plt->n_slots, sizeof(wanted), compare_slots);
	if (slot && slot->is_indirect)
		stub->resolver = slot->value;
	else if (slot)
		stub->target = elf_string_at(plt->dynamic.strings,
					     elf_symbols_get(&plt->dynamic, slot->value).st_name);
	return slot;
}

/* A stub reaches up to the next. */
static int visit_section(const struct plt *plt, const struct machine *machine,
			 const GElf_Shdr *section, plt_visitor *visit, void *context)
{
	struct bytes content = elf_file_read(plt->file, section->sh_offset, section->sh_size);
	struct plt_stub last = {};
	int r = 0;

	for (size_t at = 0; r == 0 && at < content.left; at += machine->alignment) {
		struct bytes code = { content.next + at, content.left - at };
		struct plt_stub stub = { section->sh_addr + at, MIN(code.left, STUB_MAX_BYTES) };

		if (!read_stub(plt, machine, &code, &stub))
			continue;
		last.size = MIN(last.size, stub.address - last.address);
		r = last.size ? visit(&last, context) : 0;
		last = stub;
		at = (content.left - code.left - 1) / machine->alignment * machine->alignment;
	}
	return r == 0 && last.size ? visit(&last, context) : r;
}

bool plt_is_section(const char *name)
{
	return skip_prefix(name, ".plt") || streq(name, ".iplt");
}

int plt_for_each_stub(struct elf_file *file, plt_visitor *visit, void *context)
{
	CLEANUP(plt_deinit) struct plt plt = { file };
	const struct machine *machine = machines;
	GElf_Shdr header;
	int r;

	while (machine->number != file->header.e_machine)
		if (++machine == machines + ARRAY_SIZE(machines))
			return 0;
	elf_symbols_init(&plt.dynamic, file, SHT_DYNSYM);
	if (elf_file_find_section(file, ".got.plt", &header) ||
	    elf_file_find_section(file, ".got", &header))
		plt.got = header.sh_addr;

	r = collect_slots(&plt, machine);
	for (Elf_Scn *section = NULL; r == 0 && (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_PROGBITS &&
		    plt_is_section(elf_section_name(file, &header)))
			r = visit_section(&plt, machine, &header, visit, context);
	return r;
}
