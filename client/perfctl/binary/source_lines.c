#include "perfctl/binary/source_lines.h"

#include <dwarf.h>

#include "elf/compression.h"

#define SECTION_MAX_BYTES UINT32_MAX

/* Before elfutils 0.189, libdw cannot expand what a linker has compressed with zstd. */
static void expand_sections(struct source_lines *lines, const struct elf_file *file)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(lines->elf, section));) {
		CLEANUP(freep) uint8_t *expanded = NULL;
		struct compressed compressed;
		GElf_Shdr header;
		Elf_Data *data;

		if (!gelf_getshdr(section, &header) ||
		    !elf_section_is_compressed(file, &header, &compressed) ||
		    compressed.method != COMPRESSED_ZSTD || compressed.size > SECTION_MAX_BYTES ||
		    RESERVE(lines->sections, lines->sections_capacity, lines->n_sections + 1) < 0)
			continue;
		expanded = malloc(compressed.size);
		header.sh_flags &= ~SHF_COMPRESSED;
		if (!expanded || !decompress(&compressed, expanded) ||
		    !gelf_update_shdr(section, &header) || !(data = elf_getdata(section, NULL)))
			continue;
		data->d_buf = lines->sections[lines->n_sections++] = TAKE(expanded);
		data->d_size = compressed.size;
	}
}

/* libdw gets its own Elf: it changes section headers, and finds .dwo and dwz files by @fd. */
static void open_dwarf(struct source_lines *lines, const struct elf_file *file, int fd)
{
	lines->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	expand_sections(lines, file);
	lines->dwarf = dwarf_begin_elf(lines->elf, DWARF_C_READ, NULL);
}

void source_lines_init(struct source_lines *lines, const struct image *image)
{
	const struct binary *binary = image->binary;

	*lines = (struct source_lines){};
	if (binary->start == 0 && file_has_lines(&binary->file))
		open_dwarf(lines, &binary->file, binary->fd);
	else if (binary->debug.elf)
		open_dwarf(lines, &binary->debug, binary->debug_fd);
}

static int compare_jit_lines(const void *left, const void *right)
{
	const struct jitdump_line *a = left, *b = right;

	return COMPARE(a->address, b->address) ?: COMPARE(a->number, b->number);
}

int source_lines_init_jit(struct source_lines *lines, const struct jitdump_function *function,
			  uint64_t address)
{
	uint64_t shift = address - function->address - jitdump_lines_bias(function);
	struct bytes left = function->lines;
	struct jitdump_line line = {};

	*lines = (struct source_lines){};
	while (jitdump_next_line(&left, &line)) {
		if (RESERVE(lines->jit_lines, lines->jit_lines_capacity, lines->n_jit_lines + 1) <
		    0)
			return -ENOMEM;
		line.address += shift;
		lines->jit_lines[lines->n_jit_lines++] = line;
	}
	if (lines->n_jit_lines > 0)
		qsort(lines->jit_lines, lines->n_jit_lines, sizeof(line), compare_jit_lines);
	return 0;
}

void source_lines_deinit(struct source_lines *lines)
{
	dwarf_end(lines->dwarf);
	elf_end(lines->elf);
	for (size_t i = 0; i < lines->n_sections; i++)
		free(lines->sections[i]);
	free(lines->sections);
	free(lines->units);
	free(lines->unit_extents.items);
	free(lines->jit_lines);
	*lines = (struct source_lines){};
}

/* dwarf_addrdie() needs .debug_aranges, which clang does not write. */
int source_lines_list_units(struct source_lines *lines)
{
	Dwarf_CU *cu = NULL;
	Dwarf_Die die;
	uint8_t type;
	int r = 0;

	if (!lines->dwarf || EXCHANGE(lines->has_listed_units, true))
		return 0;
	while (r == 0 && dwarf_get_units(lines->dwarf, cu, &cu, NULL, &type, &die, NULL) == 0) {
		if (type != DW_UT_compile && type != DW_UT_skeleton)
			continue;
		r = RESERVE(lines->units, lines->units_capacity, lines->n_units + 1);
		if (r == 0) {
			lines->units[lines->n_units] = die;
			r = extents_add(&lines->unit_extents, &die, lines->n_units++);
		}
	}
	extents_finish(&lines->unit_extents);
	return r;
}

static struct source_line find_jit_line(const struct source_lines *lines, uint64_t address)
{
	const struct jitdump_line *at = lines->jit_lines;

	for (size_t n = lines->n_jit_lines; n > 1; n -= n / 2)
		at = at[n / 2].address <= address ? at + n / 2 : at;
	if (at->address > address || at->number == 0 || at->number > INT_MAX)
		return (struct source_line){};
	return (struct source_line){ at->file, .number = at->number };
}

struct source_line source_lines_find(struct source_lines *lines, uint64_t address)
{
	struct source_line result = {};
	Dwarf_Attribute attribute;
	Dwarf_Line *line;
	uint32_t unit;

	if (lines->n_jit_lines > 0)
		return find_jit_line(lines, address);
	source_lines_list_units(lines);
	unit = extents_find(&lines->unit_extents, address);
	if (unit == NO_EXTENT)
		return result;
	line = dwarf_getsrc_die(&lines->units[unit], address);
	if (dwarf_lineno(line, &result.number) == 0 && result.number > 0)
		result.file = dwarf_linesrc(line, NULL, NULL);
	result.folder =
		dwarf_formstring(dwarf_attr(&lines->units[unit], DW_AT_comp_dir, &attribute));
	return result;
}
