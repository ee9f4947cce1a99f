/*
 * PLT stubs have no symbols. Each jumps through a GOT slot, and the relocation that fills the slot
 * says where to. Reading the stubs' code works for every linker's layout.
 */
#include "symbols/elf/elf_file.h"

struct slot {
	uint64_t address;
	uint64_t resolver; /* Of an IRELATIVE relocation, which has no symbol. */
	uint32_t symbol;
};

struct plt {
	const struct elf_file *file;
	struct elf_symbols dynamic;
	struct slot *slots;
	size_t n_slots, capacity;
	struct slot *ifuncs; /* The same for the IFUNC symbols, by their own address. */
	size_t n_ifuncs, ifuncs_capacity;
};

struct stub {
	uint64_t slot;
	size_t size; /* 0 if there is no stub here. */
};

static void plt_deinit(struct plt *plt)
{
	free(plt->slots);
	free(plt->ifuncs);
}

static int compare_slots(const void *a, const void *b)
{
	return COMPARE(((const struct slot *)a)->address, ((const struct slot *)b)->address);
}

static const struct slot *find_slot(const struct slot *slots, size_t n, uint64_t address)
{
	return n ? bsearch(&(struct slot){ .address = address }, slots, n, sizeof(*slots),
			   compare_slots)
		 : NULL;
}

/* [endbr64] [bnd] jmp *slot(%rip), in 8 bytes if a nop fills them, else in 16. */
static struct stub decode_x86_64(const uint8_t *code, size_t size, uint64_t address)
{
	size_t at = size >= 16 && memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0;
	int32_t displacement;
	bool is_short;

	if (size < 8)
		return (struct stub){};
	at += code[at] == 0xf2;
	if (code[at] != 0xff || code[at + 1] != 0x25)
		return (struct stub){};
	is_short = at < 4 && code[7] == 0x90 && (at == 1 || code[6] == 0x66);
	memcpy(&displacement, code + at + 2, sizeof(displacement));
	return (struct stub){ address + at + 6 + displacement, is_short ? 8 : 16 };
}

/* adrp x16, slot; ldr x17, [x16, :lo12:slot]; add; br. */
static struct stub decode_aarch64(const uint8_t *code, size_t size, uint64_t address)
{
	uint32_t words[2];
	int64_t pages;

	if (size < 16)
		return (struct stub){};
	memcpy(words, code, sizeof(words));
	if ((words[0] & 0x9f00001f) != 0x90000010 || (words[1] & 0xffc003ff) != 0xf9400211)
		return (struct stub){};
	pages = ((words[0] >> 3 & 0x1ffffc) | (words[0] >> 29 & 3)) ^ 0x100000;
	return (struct stub){
		(address & ~UINT64_C(0xfff)) + (pages - 0x100000) * 4096 +
			(words[1] >> 10 & 0xfff) * 8,
		16,
	};
}

static int collect_slot(struct plt *plt, const Elf64_Rela *relocation)
{
	uint32_t type = ELF64_R_TYPE(relocation->r_info);

	if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT && type != R_X86_64_IRELATIVE &&
	    type != R_AARCH64_JUMP_SLOT)
		return 0;
	if (RESERVE(plt->slots, plt->capacity, plt->n_slots + 1) < 0)
		return -ENOMEM;
	plt->slots[plt->n_slots++] = (struct slot){
		relocation->r_offset,
		relocation->r_addend,
		ELF64_R_SYM(relocation->r_info),
	};
	return 0;
}

/* A large library has ten megabytes of relocations, which libelf would hold all at once. */
static int collect_slots(struct plt *plt, const GElf_Shdr *section)
{
	Elf64_Rela piece[1024];
	ssize_t size = 0;

	for (uint64_t at = 0; at < section->sh_size; at += size) {
		size = pread(plt->file->fd, piece, MIN(sizeof(piece), section->sh_size - at),
			     section->sh_offset + at);
		if (size <= 0)
			break;
		for (size_t i = 0; i < size / sizeof(piece[0]); i++)
			if (collect_slot(plt, &piece[i]) < 0)
				return -ENOMEM;
	}
	return 0;
}

static int collect(struct plt *plt)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	GElf_Sym symbol;

	while ((section = elf_nextscn(plt->file->elf, section)))
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
		    (header.sh_flags & SHF_ALLOC) && collect_slots(plt, &header) < 0)
			return -ENOMEM;

	for (size_t i = 0; elf_symbols_get(&plt->dynamic, i, &symbol); i++) {
		if (GELF_ST_TYPE(symbol.st_info) != STT_GNU_IFUNC)
			continue;
		if (RESERVE(plt->ifuncs, plt->ifuncs_capacity, plt->n_ifuncs + 1) < 0)
			return -ENOMEM;
		plt->ifuncs[plt->n_ifuncs++] =
			(struct slot){ .address = symbol.st_value, .symbol = i };
	}

	if (plt->slots)
		qsort(plt->slots, plt->n_slots, sizeof(*plt->slots), compare_slots);
	if (plt->ifuncs)
		qsort(plt->ifuncs, plt->n_ifuncs, sizeof(*plt->ifuncs), compare_slots);
	return 0;
}

static int add_stub(struct plt *plt, struct table_writer *writer, uint64_t address,
		    struct stub stub)
{
	const struct slot *slot = find_slot(plt->slots, plt->n_slots, stub.slot);
	char name[NAME_MAX_BYTES];
	GElf_Sym symbol;

	if (slot && slot->symbol == 0)
		slot = find_slot(plt->ifuncs, plt->n_ifuncs, slot->resolver);
	if (!slot || !elf_symbols_get(&plt->dynamic, slot->symbol, &symbol))
		return 0;
	return elf_file_add_symbol(plt->file, writer, address, stub.size,
				   elf_symbols_name(&plt->dynamic, symbol.st_name, name), "@plt");
}

static int add_section(struct plt *plt, struct table_writer *writer, Elf_Scn *section,
		       uint64_t address, bool is_x86)
{
	Elf_Data *data = elf_getdata(section, NULL);
	int r = 0;

	for (size_t at = 0; r == 0 && data && data->d_buf && at < data->d_size;) {
		struct stub stub = (is_x86 ? decode_x86_64 : decode_aarch64)(
			(uint8_t *)data->d_buf + at, data->d_size - at, address + at);

		if (stub.size)
			r = add_stub(plt, writer, address + at, stub);
		at += stub.size ?: is_x86 ? 16 : 4;
	}
	return r;
}

int elf_file_add_plt(const struct elf_file *file, struct table_writer *writer)
{
	CLEANUP(plt_deinit) struct plt plt = { .file = file };
	Elf_Scn *section = NULL;
	GElf_Ehdr header;
	size_t names;
	int r;

	if (!gelf_getehdr(file->elf, &header) || elf_getshdrstrndx(file->elf, &names) < 0 ||
	    header.e_ident[EI_CLASS] != ELFCLASS64 ||
	    (header.e_machine != EM_X86_64 && header.e_machine != EM_AARCH64))
		return 0;

	/* A static program's stubs all go to IFUNCs, which its own symbols name. */
	if (!elf_file_find_symbols(file, SHT_DYNSYM, &plt.dynamic) &&
	    !elf_file_find_symbols(file, SHT_SYMTAB, &plt.dynamic))
		return 0;

	r = collect(&plt);
	while (r == 0 && (section = elf_nextscn(file->elf, section))) {
		GElf_Shdr entry;
		const char *name = gelf_getshdr(section, &entry)
					   ? elf_strptr(file->elf, names, entry.sh_name)
					   : NULL;

		if (name && (skip_prefix(name, ".plt") || streq(name, ".iplt")))
			r = add_section(&plt, writer, section, entry.sh_addr,
					header.e_machine == EM_X86_64);
	}
	return r;
}
