#include "perfctl/binary/inlines.h"

#include <dwarf.h>

#define NONE NO_EXTENT

/* elfutils 0.188 has no name for it. */
#define AT_GNU_DISCRIMINATOR 0x2136

/* Namespaces, classes and blocks nest too. Only a damaged file goes deeper. */
#define DIE_DEPTH_MAX 1024

/* A function, or one place where a function was inlined. */
struct scope {
	Dwarf_Die die;
	uint32_t caller; /* The scope that it was inlined into, or NONE. */
};

struct inline_unit {
	Dwarf_Die die;	/* Has the line table. */
	Dwarf_Die tree; /* Has the functions. It differs from `die` under -gsplit-dwarf. */
	bool is_indexed;
	struct scope *scopes;
	size_t n_scopes;
	size_t scopes_capacity;
	struct extents extents;
};

int inlines_init(struct inlines *inlines, const struct image *image)
{
	*inlines = (struct inlines){};
	source_lines_init(&inlines->lines, image);
	if (source_lines_list_units(&inlines->lines) < 0)
		return -ENOMEM;
	inlines->units = calloc(inlines->lines.n_units + 1, sizeof(*inlines->units));
	return inlines->units ? 0 : -ENOMEM;
}

void inlines_deinit(struct inlines *inlines)
{
	for (size_t i = 0; inlines->units && i < inlines->lines.n_units; i++) {
		free(inlines->units[i].scopes);
		free(inlines->units[i].extents.items);
	}
	free(inlines->units);
	source_lines_deinit(&inlines->lines);
	*inlines = (struct inlines){};
}

static int add_scope(struct inline_unit *unit, Dwarf_Die *die, uint32_t caller)
{
	if (RESERVE(unit->scopes, unit->scopes_capacity, unit->n_scopes + 1) < 0)
		return -ENOMEM;
	unit->scopes[unit->n_scopes] = (struct scope){ *die, caller };
	return extents_add(&unit->extents, die, unit->n_scopes++);
}

static int index_children(struct inline_unit *unit, Dwarf_Die *parent, uint32_t scope, int depth)
{
	Dwarf_Die die;
	int r = 0;

	if (depth > DIE_DEPTH_MAX || dwarf_child(parent, &die) != 0)
		return 0;
	do {
		int tag = dwarf_tag(&die);
		uint32_t inner = scope;

		if ((tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) &&
		    (dwarf_hasattr(&die, DW_AT_low_pc) || dwarf_hasattr(&die, DW_AT_ranges))) {
			inner = unit->n_scopes;
			r = add_scope(unit, &die, tag == DW_TAG_subprogram ? NONE : scope);
		}
		r = r ?: index_children(unit, &die, inner, depth + 1);
	} while (r == 0 && dwarf_siblingof(&die, &die) == 0);
	return r;
}

static struct inline_unit *find_unit(struct inlines *inlines, uint64_t address)
{
	uint32_t index = extents_find(&inlines->lines.unit_extents, address);
	struct inline_unit *unit = index == NONE ? NULL : &inlines->units[index];

	if (unit && !unit->die.addr) {
		unit->die = inlines->lines.units[index];
		dwarf_cu_info(unit->die.cu, NULL, NULL, NULL, &unit->tree, NULL, NULL, NULL);
		if (!unit->tree.addr)
			unit->tree = unit->die;
	}
	return unit;
}

static const char *text_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static uint32_t number_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) ? 0 : number;
}

static struct inline_frame place_of_address(struct inline_unit *unit, uint64_t address)
{
	Dwarf_Line *line = dwarf_getsrc_die(&unit->die, address);
	struct inline_frame frame = { .file = dwarf_linesrc(line, NULL, NULL) };

	dwarf_lineno(line, (int *)&frame.line);
	dwarf_linediscriminator(line, &frame.discriminator);
	return frame;
}

static struct inline_frame place_of_call(struct inline_unit *unit, Dwarf_Die *call)
{
	struct inline_frame frame = {
		.line = number_of(call, DW_AT_call_line),
		.discriminator = number_of(call, AT_GNU_DISCRIMINATOR),
	};
	Dwarf_Files *files;

	if (dwarf_getsrcfiles(&unit->die, &files, NULL) == 0)
		frame.file = dwarf_filesrc(files, number_of(call, DW_AT_call_file), NULL, NULL);
	return frame;
}

/* Go gives no start lines before 1.21, but its first instruction has the function's own line. */
static uint32_t start_line_of(struct inline_unit *unit, struct scope *scope)
{
	uint32_t line = number_of(&scope->die, DW_AT_decl_line);
	Dwarf_Addr entry;

	if (!line && scope->caller == NONE && dwarf_lowpc(&scope->die, &entry) == 0)
		line = place_of_address(unit, entry).line;
	return line;
}

int inlines_find(struct inlines *inlines, uint64_t address,
		 struct inline_frame ret[INLINE_DEPTH_MAX])
{
	struct inline_unit *unit = find_unit(inlines, address);
	struct inline_frame frame;
	uint32_t index;
	int n = 0;

	if (!unit)
		return 0;
	if (!EXCHANGE(unit->is_indexed, true)) {
		int r = index_children(unit, &unit->tree, NONE, 0);

		extents_finish(&unit->extents);
		if (r < 0)
			return r;
	}

	ret[0] = frame = place_of_address(unit, address);
	for (index = extents_find(&unit->extents, address); index != NONE;) {
		struct scope *scope = &unit->scopes[index];

		frame.name = text_of(&scope->die, DW_AT_name);
		frame.linkage_name = text_of(&scope->die, DW_AT_linkage_name)
					     ?: text_of(&scope->die, DW_AT_MIPS_linkage_name);
		frame.start_line = start_line_of(unit, scope);

		/*
		 * Past INLINE_DEPTH_MAX the last slot is overwritten, so it ends as the outermost
		 * function.
		 */
		n = MIN(n + 1, INLINE_DEPTH_MAX);
		ret[n - 1] = frame;
		index = scope->caller;
		if (index != NONE)
			frame = place_of_call(unit, &scope->die);
	}
	return n ?: ret[0].line > 0;
}

const char *inlines_producer(struct inlines *inlines, uint64_t address)
{
	struct inline_unit *unit = find_unit(inlines, address);

	return unit ? text_of(&unit->tree, DW_AT_producer) : NULL;
}
