#include "perfctl/binary/image.h"

#include "elf/tables.h"

static uint64_t find_first_address(const struct elf_file *file)
{
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(file->elf, i, &header); i++)
		if (header.p_type == PT_LOAD)
			return header.p_vaddr;
	return 0;
}

bool image_is_at(const struct image *image, const char *path)
{
	struct stat status;

	return image->binary && stat(path, &status) == 0 && status.st_dev == image->stat.st_dev &&
	       status.st_ino == image->stat.st_ino;
}

int image_open(struct image *image, const char *path)
{
	CLEANUP(image_deinit) struct image opened = {};
	int r = binary_open(path, &opened.binary);

	if (r < 0)
		return r;
	if (fstat(opened.binary->fd, &opened.stat) < 0)
		return -errno;

	/*
	 * realpath() of /proc/PID/exe gives the path within the process's container, which may be
	 * another file here.
	 */
	opened.path = realpath(path, NULL);
	if (!opened.path || !image_is_at(&opened, opened.path))
		free(EXCHANGE(opened.path, strdup(path)));
	if (!opened.path)
		return -ENOMEM;
	opened.first_address = find_first_address(&opened.binary->file);
	if (image_layout(&opened)->n_segments == 0 || opened.binary->n_code == 0)
		return -ENOEXEC;
	opened = EXCHANGE(*image, opened);
	return 0;
}

void image_deinit(struct image *image)
{
	binary_free(image->binary);
	free(image->path);
	*image = (struct image){};
}

const struct elf_segment *image_segment_at(const struct image *image, uint64_t offset)
{
	return image->binary ? elf_segment_at(image_layout(image), offset) : NULL;
}

uint64_t image_address(const struct image *image, uint64_t offset)
{
	const struct elf_layout *layout = image_layout(image);
	const struct elf_segment *segment =
		elf_segment_at(layout, offset) ?: elf_segment_at(layout, offset - 1);

	if (!segment)
		segment = &layout->segments[0];
	return offset - segment->offset + segment->address;
}

bool image_has_section(const struct image *image, const char *name)
{
	return elf_file_find_section(&image->binary->file, name, &(GElf_Shdr){});
}

struct bytes image_section(const struct image *image, const char *name)
{
	const struct elf_file *files[] = { &image->binary->file, &image->binary->debug };
	GElf_Shdr section;

	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		if (elf_file_find_section(files[i], name, &section))
			return elf_file_read(files[i], section.sh_offset, section.sh_size);
	return (struct bytes){};
}

bool image_find_symbol(const struct image *image, const char *name, uint64_t *ret_offset)
{
	struct elf_symbols symbols;

	if (!elf_symbols_init(&symbols, &image->binary->debug, SHT_SYMTAB) &&
	    !elf_symbols_init(&symbols, &image->binary->file, SHT_SYMTAB))
		return false;
	for (size_t i = 0; i < symbols.n; i++) {
		GElf_Sym symbol = elf_symbols_get(&symbols, i);
		const struct binary_code *code;

		if (!streq(elf_string_at(symbols.strings, symbol.st_name), name))
			continue;
		code = binary_code_of(image->binary, symbol.st_shndx, symbol.st_value);
		if (code)
			*ret_offset = symbol.st_value - code->address + code->offset;
		return code;
	}
	return false;
}

bool image_decode(const struct image *image, uint64_t offset, struct instruction *ret)
{
	const struct binary_code *code = binary_code_at(image->binary, offset);
	uint64_t at = code ? offset - code->offset : 0;

	if (code)
		disassemble(image->binary->file.header.e_machine, code->bytes + at, code->size - at,
			    code->address + at, ret);
	return code;
}
