#include "perfctl/instrument/marker_scan.h"

#include <perfd/marker.h>

#include "perfctl/binary/disassemble.h"

#define BYTES(text) text, sizeof(text) - 1

static const struct form {
	bool is_arm64;
	bool is_begin;
	const char *bytes;
	size_t size;
} forms[] = {
	{ false, true, BYTES("\xbb\x6f\x00\x00\x00\x64\x67\x90") },
	{ false, false, BYTES("\xbb\xde\x00\x00\x00\x64\x67\x90") },
	/* Microsoft's compiler has no inline assembly for x86-64, so there IACA uses a store. */
	{ false, true, BYTES("\x65\xc6\x04\x25\x6f\x00\x00\x00\x6f") },
	{ false, false, BYTES("\x65\xc6\x04\x25\xde\x00\x00\x00\xde") },
	{ true, true, BYTES("\xe1\x0d\x80\xd2\xd5\x03\x20\x1f") },
	{ true, false, BYTES("\xc1\x1b\x80\xd2\xd5\x03\x20\x1f") },
};

static int compare_markers(const void *a, const void *b)
{
	return COMPARE(((const struct marker *)a)->offset, ((const struct marker *)b)->offset);
}

static int locate_in_marker(const void *key, const void *item)
{
	const struct marker *marker = item;
	uint64_t offset = *(const uint64_t *)key;

	return offset < marker->offset ? -1 : offset >= marker->offset + marker->size;
}

struct marker *markers_at(const struct markers *markers, uint64_t offset)
{
	if (!markers->items)
		return NULL;
	return bsearch(&offset, markers->items, markers->n_items, sizeof(*markers->items),
		       locate_in_marker);
}

static int scan_for(struct markers *markers, const struct binary_code *code,
		    const struct form *form)
{
	const uint8_t *at = code->bytes, *end = code->bytes + code->size;

	for (; (at = memmem(at, end - at, form->bytes, form->size)); at += form->size) {
		if (RESERVE(markers->items, markers->capacity, markers->n_items + 1) < 0)
			return -ENOMEM;
		markers->items[markers->n_items++] = (struct marker){
			.offset = code->offset + (at - code->bytes),
			.size = form->size,
			.is_begin = form->is_begin,
		};
	}
	return 0;
}

/* In an object file, an entry of PERFD_MARKER_SECTION has a relocation in place of an address. */
struct relocations {
	Elf_Data *entries, *symbols;
	bool have_addends;
	int next;
};

static struct relocations find_relocations(const struct binary *binary, size_t of_section)
{
	/* A relocation section comes after the section that it applies to. */
	Elf_Scn *section = elf_getscn(binary->file.elf, of_section + 1);
	GElf_Shdr header;

	for (; section && gelf_getshdr(section, &header);
	     section = elf_nextscn(binary->file.elf, section))
		if ((header.sh_type == SHT_RELA || header.sh_type == SHT_REL) &&
		    header.sh_info == of_section)
			return (struct relocations){
				.entries = elf_getdata(section, NULL),
				.symbols = elf_getdata(elf_getscn(binary->file.elf, header.sh_link),
						       NULL),
				.have_addends = header.sh_type == SHT_RELA,
			};
	return (struct relocations){};
}

/* Applies the next relocation to @address, and returns the section that it then lies in. */
static size_t relocate(struct relocations *relocations, uint64_t *address)
{
	GElf_Rela entry = {};
	GElf_Rel plain;
	GElf_Sym symbol;

	if (relocations->have_addends)
		gelf_getrela(relocations->entries, relocations->next++, &entry);
	else if (gelf_getrel(relocations->entries, relocations->next++, &plain))
		entry.r_info = plain.r_info;
	if (!gelf_getsym(relocations->symbols, GELF_R_SYM(entry.r_info), &symbol))
		return SHN_UNDEF;
	*address += symbol.st_value + (uint64_t)entry.r_addend;
	return symbol.st_shndx;
}

static void read_names(struct markers *markers, const struct binary *binary, Elf_Scn *section)
{
	const size_t width = gelf_getclass(binary->file.elf) == ELFCLASS64 ? 8 : 4;
	const Elf_Data *data = elf_getdata(section, NULL);
	struct relocations relocations = {};
	const char *at, *end, *name_end;

	if (!data || !data->d_buf)
		return;
	if (binary->file.header.e_type == ET_REL)
		relocations = find_relocations(binary, elf_ndxscn(section));

	for (at = data->d_buf, end = at + data->d_size;
	     (size_t)(end - at) > width && (name_end = memchr(at + width, 0, end - at - width));
	     at = name_end + 1) {
		const struct binary_code *code;
		struct marker *marker;
		uint64_t address = 0;
		size_t code_section;

		memcpy(&address, at, width);
		address = le64toh(address);
		code_section = relocate(&relocations, &address);

		/* The entries of code that the linker dropped point at no marker. */
		code = binary_code_of(binary, code_section, address);
		marker =
			code ? markers_at(markers, code->offset + (address - code->address)) : NULL;
		if (marker)
			marker->name = at + width;
	}
}

static void name_markers(struct markers *markers, const struct binary *binary)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;

	while ((section = elf_nextscn(binary->file.elf, section)) && gelf_getshdr(section, &header))
		if (streq(elf_section_name(&binary->file, &header), PERFD_MARKER_SECTION))
			read_names(markers, binary, section);
}

/*
 * A marker's bytes may also be the operand of some other instruction. @decoded is how far the
 * code has been decoded for earlier markers, so that no byte is decoded twice.
 */
static bool starts_instruction(const struct binary *binary, uint64_t offset, uint64_t *decoded)
{
	const struct binary_function *function = binary_function_at(binary, offset);
	const struct binary_code *code = binary_code_at(binary, offset);
	struct instruction instruction;

	if (!function)
		return true;
	for (*decoded = MAX(*decoded, function->offset); *decoded < offset;
	     *decoded += instruction.size) {
		size_t at = *decoded - code->offset;

		disassemble(binary->file.header.e_machine, code->bytes + at, code->size - at, 0,
			    &instruction);
	}
	return *decoded == offset;
}

static void include_trap(struct marker *marker, const struct binary *binary)
{
	const bool is_arm64 = binary->file.header.e_machine == EM_AARCH64;
	const struct binary_code *code = binary_code_at(binary, marker->offset);
	const size_t size = is_arm64 ? 4 : 2;
	size_t start = marker->offset - code->offset;
	size_t trap = marker->is_begin ? start - size : start + marker->size;

	if (trap > code->size - size ||
	    memcmp(code->bytes + trap, is_arm64 ? "\0\0\0\0" : "\x0f\x0b", size) != 0)
		return;
	marker->traps = true;
	marker->offset -= marker->is_begin ? size : 0;
	marker->size += size;
}

int markers_scan(struct markers *markers, const struct binary *binary)
{
	const unsigned int machine = binary->file.header.e_machine;
	const bool is_x86 = machine == EM_X86_64 || machine == EM_386;
	uint64_t decoded = 0;
	size_t n_kept = 0;

	for (size_t i = 0; i < binary->n_code; i++)
		for (const struct form *form = forms; form < forms + ARRAY_SIZE(forms); form++)
			if ((form->is_arm64 ? machine == EM_AARCH64 : is_x86) &&
			    scan_for(markers, &binary->code[i], form) < 0)
				return -ENOMEM;
	if (!markers->items)
		return 0;

	qsort(markers->items, markers->n_items, sizeof(*markers->items), compare_markers);
	name_markers(markers, binary);
	for (size_t i = 0; i < markers->n_items; i++) {
		struct marker marker = markers->items[i];

		if (marker.name || starts_instruction(binary, marker.offset, &decoded)) {
			include_trap(&marker, binary);
			markers->items[n_kept++] = marker;
		}
	}
	markers->n_items = n_kept;
	return 0;
}

void markers_deinit(struct markers *markers)
{
	free(markers->items);
}
