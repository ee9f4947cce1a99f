#include "elf/tables.h"

static bool is_wide(const struct elf_file *file)
{
	return file->header.e_ident[EI_CLASS] == ELFCLASS64;
}

bool elf_symbols_init(struct elf_symbols *symbols, struct elf_file *file, GElf_Word type)
{
	GElf_Shdr table, strings;

	*symbols = (struct elf_symbols){ file };
	if (file->header.e_ident[EI_DATA] != ELFDATA2LSB ||
	    !elf_file_find_type(file, type, &table) ||
	    !gelf_getshdr(elf_getscn(file->elf, table.sh_link), &strings))
		return false;
	symbols->entries = elf_section_content(file, &table);
	symbols->strings = elf_section_content(file, &strings);
	symbols->n =
		symbols->entries.left / (is_wide(file) ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym));
	symbols->first_global = table.sh_info;
	return symbols->n > 0 && symbols->strings.left > 0;
}

GElf_Sym elf_symbols_get(const struct elf_symbols *symbols, size_t index)
{
	GElf_Sym wide = {};
	Elf32_Sym narrow;

	if (index >= symbols->n)
		return wide;
	if (is_wide(symbols->file)) {
		memcpy(&wide, symbols->entries.next + index * sizeof(wide), sizeof(wide));
		return wide;
	}
	memcpy(&narrow, symbols->entries.next + index * sizeof(narrow), sizeof(narrow));
	return (GElf_Sym){ narrow.st_name,  narrow.st_info,  narrow.st_other,
			   narrow.st_shndx, narrow.st_value, narrow.st_size };
}

/* Linkers put the relative ones first, and a large library has ten megabytes of them. */
static uint64_t count_relative(const struct elf_file *file, const GElf_Shdr *section)
{
	struct bytes entries = {};
	uint64_t address = 0, n = 0;
	GElf_Shdr dynamic;

	if (is_wide(file) && elf_file_find_type(file, SHT_DYNAMIC, &dynamic))
		entries = elf_file_read(file, dynamic.sh_offset, MIN(dynamic.sh_size, 16384));
	while (entries.left > 0 && !entries.overrun) {
		uint64_t tag = bytes_u64(&entries), value = bytes_u64(&entries);

		address = tag == DT_RELA ? value : address;
		n = tag == DT_RELACOUNT ? value : n;
	}
	return address == section->sh_addr ? n : 0;
}

static bool next_section(struct elf_relocations *relocations)
{
	const struct elf_file *file = relocations->file;
	GElf_Shdr header;

	while ((relocations->section = elf_nextscn(file->elf, relocations->section))) {
		if (!gelf_getshdr(relocations->section, &header) ||
		    !(header.sh_flags & SHF_ALLOC) ||
		    (header.sh_type != SHT_RELA && header.sh_type != SHT_REL))
			continue;
		relocations->left = elf_file_read(file, header.sh_offset, header.sh_size);
		relocations->has_addends = header.sh_type == SHT_RELA;
		if (relocations->skips_relative)
			bytes_take(&relocations->left, count_relative(file, &header),
				   sizeof(Elf64_Rela));
		return true;
	}
	return false;
}

bool elf_relocations_next(struct elf_relocations *relocations, GElf_Rela *ret)
{
	struct bytes *in = &relocations->left;

	while (in->left == 0 || in->overrun)
		if (!next_section(relocations))
			return false;

	if (is_wide(relocations->file)) {
		ret->r_offset = bytes_u64(in);
		ret->r_info = bytes_u64(in);
		ret->r_addend = relocations->has_addends ? bytes_u64(in) : 0;
	} else {
		ret->r_offset = bytes_u32(in);
		ret->r_info = bytes_u32(in);
		ret->r_info = GELF_R_INFO(ELF32_R_SYM(ret->r_info), ELF32_R_TYPE(ret->r_info));
		ret->r_addend = relocations->has_addends ? bytes_u32(in) : 0;
	}
	elf_file_pace(relocations->file, sizeof(*ret));
	return true;
}

struct bytes elf_file_read_relocated(struct elf_file *file, uint64_t address, uint64_t size)
{
	struct bytes loaded = elf_file_read_loaded(file, address);
	uint8_t *copy = size >= 8 && size <= loaded.left ? elf_file_allocate(file, size) : NULL;
	struct elf_relocations relocations = { file };
	GElf_Rela relocation;

	if (!copy)
		return (struct bytes){};
	memcpy(copy, loaded.next, size);
	while (elf_relocations_next(&relocations, &relocation))
		if (relocation.r_offset - address <= size - 8 && relocation.r_addend &&
		    GELF_R_SYM(relocation.r_info) == 0)
			memcpy(copy + (relocation.r_offset - address), &relocation.r_addend, 8);
	return (struct bytes){ copy, size };
}
