#include "perfctl/profile/source_lines.h"

#include <dwarf.h>

#include "perfctl/output/show.h"

void source_lines_init(struct source_lines *lines, const struct image *image)
{
	const char *id = image->binary->build_id;
	CLEANUP(freep) char *path = NULL;

	*lines = (struct source_lines){};
	lines->dwarf = dwarf_begin_elf(image->binary->elf, DWARF_C_READ, NULL);
	if (lines->dwarf || !id || strlen(id) < 4)
		return;

	path = show_text("/usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2);
	if (path && binary_open(path, &lines->debug_file) == 0)
		lines->dwarf = dwarf_begin_elf(lines->debug_file->elf, DWARF_C_READ, NULL);
}

void source_lines_deinit(struct source_lines *lines)
{
	dwarf_end(lines->dwarf);
	binary_free(lines->debug_file);
}

/* dwarf_addrdie() needs .debug_aranges, which clang does not write. */
static bool find_unit(struct source_lines *lines, uint64_t address)
{
	Dwarf_CU *unit = NULL;

	if (lines->has_unit && dwarf_haspc(&lines->unit, address) > 0)
		return true;
	lines->has_unit = false;
	while (!lines->has_unit &&
	       dwarf_get_units(lines->dwarf, unit, &unit, NULL, NULL, &lines->unit, NULL) == 0)
		lines->has_unit = lines->unit.addr && dwarf_haspc(&lines->unit, address) > 0;
	return lines->has_unit;
}

struct source_line source_lines_find(struct source_lines *lines, uint64_t address)
{
	struct source_line result = {};
	Dwarf_Attribute attribute;
	Dwarf_Line *line;

	if (!lines->dwarf || !find_unit(lines, address))
		return result;
	line = dwarf_getsrc_die(&lines->unit, address);
	if (dwarf_lineno(line, &result.number) == 0 && result.number > 0)
		result.file = dwarf_linesrc(line, NULL, NULL);
	result.folder = dwarf_formstring(dwarf_attr(&lines->unit, DW_AT_comp_dir, &attribute));
	return result;
}
