/*
 * The output is the stripped file, then the debug file, then a new section table. That table is the
 * debug file's, since its symbols refer to sections by index. Its SHT_NOBITS placeholders are
 * pointed at the stripped file's sections of the same name.
 */
#include "perfctl/binary/unstrip.h"

#define PART_ALIGNMENT 4096

static void pad_from(uint64_t size, FILE *out)
{
	for (; size % PART_ALIGNMENT != 0; size++)
		fputc(0, out);
}

static bool is_64_bit(const struct binary *binary)
{
	return binary->file.header.e_ident[EI_CLASS] == ELFCLASS64;
}

/* Returns the header's size. */
static size_t write_header(const struct binary *binary, uint64_t table_offset, FILE *out)
{
	Elf64_Ehdr wide = binary->file.header;
	Elf32_Ehdr narrow;

	wide.e_shoff = table_offset;
	wide.e_shentsize = binary->debug.header.e_shentsize;
	wide.e_shnum = binary->debug.header.e_shnum;
	wide.e_shstrndx = binary->debug.header.e_shstrndx;
	if (is_64_bit(binary)) {
		fwrite(&wide, sizeof(wide), 1, out);
		return sizeof(wide);
	}

	memcpy(&narrow, binary->file.bytes, sizeof(narrow));
	narrow.e_shoff = wide.e_shoff;
	narrow.e_shentsize = wide.e_shentsize;
	narrow.e_shnum = wide.e_shnum;
	narrow.e_shstrndx = wide.e_shstrndx;
	fwrite(&narrow, sizeof(narrow), 1, out);
	return sizeof(narrow);
}

static void write_section(const struct binary *binary, GElf_Shdr wide, FILE *out)
{
	Elf32_Shdr narrow = { wide.sh_name,	 wide.sh_type,	 wide.sh_flags, wide.sh_addr,
			      wide.sh_offset,	 wide.sh_size,	 wide.sh_link,	wide.sh_info,
			      wide.sh_addralign, wide.sh_entsize };

	if (is_64_bit(binary))
		fwrite(&wide, sizeof(wide), 1, out);
	else
		fwrite(&narrow, sizeof(narrow), 1, out);
}

static void write_sections(const struct binary *binary, uint64_t debug_offset, FILE *out)
{
	const struct elf_file *debug = &binary->debug;
	GElf_Shdr section, stripped;

	for (size_t i = 0; gelf_getshdr(elf_getscn(debug->elf, i), &section); i++) {
		const char *name = elf_section_name(debug, &section);

		if (section.sh_type == SHT_NOBITS &&
		    elf_file_find_section(&binary->file, name, &stripped)) {
			section.sh_type = stripped.sh_type;
			section.sh_offset = stripped.sh_offset;
			section.sh_size = stripped.sh_size;
		} else if (section.sh_type != SHT_NULL) {
			section.sh_offset += debug_offset;
		}
		write_section(binary, section, out);
	}
}

void unstrip_write(const struct binary *binary, FILE *out)
{
	const struct elf_file *file = &binary->file, *debug = &binary->debug;
	uint64_t debug_offset = roundup(file->size, PART_ALIGNMENT);
	uint64_t table_offset = debug_offset + roundup(debug->size, PART_ALIGNMENT);
	size_t header_size = write_header(binary, table_offset, out);

	fwrite(file->bytes + header_size, 1, file->size - header_size, out);
	pad_from(file->size, out);
	fwrite(debug->bytes, 1, debug->size, out);
	pad_from(debug->size, out);
	write_sections(binary, debug_offset, out);
}
