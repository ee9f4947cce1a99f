#include "symbols/elf/elf_symbols.h"

#include "symbols/elf/elf_rules.h"

static bool find_build_id_note(Elf_Data *notes, struct build_id *ret)
{
	size_t offset = 0, name, value;
	GElf_Nhdr note;

	while (notes && (offset = gelf_getnote(notes, offset, &note, &name, &value)) > 0) {
		const char *bytes = notes->d_buf;

		if (note.n_type != NT_GNU_BUILD_ID || note.n_namesz != sizeof("GNU") ||
		    memcmp(bytes + name, "GNU", sizeof("GNU")) != 0)
			continue;
		ret->size = MIN(note.n_descsz, BUILD_ID_MAX);
		memcpy(ret->bytes, bytes + value, ret->size);
		return true;
	}
	return false;
}

/* A debug file's segments may point at nothing, and a program need not have sections. */
static struct build_id read_build_id(Elf *elf)
{
	struct build_id id = {};
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	GElf_Phdr segment;

	while ((section = elf_nextscn(elf, section)))
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE &&
		    find_build_id_note(elf_getdata(section, NULL), &id))
			return id;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_NOTE &&
		    find_build_id_note(
			    elf_getdata_rawchunk(elf, segment.p_offset, segment.p_filesz,
						 segment.p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR),
			    &id))
			break;
	return id;
}

/* The end of the executable section that @symbol is in, or 0 if it does not name code. */
static uint64_t code_section_end(const struct elf_symbols *symbols, const GElf_Sym *symbol)
{
	int type = GELF_ST_TYPE(symbol->st_info);
	GElf_Shdr section;

	if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) || !symbol->st_name ||
	    !gelf_getshdr(elf_getscn(symbols->file->elf, symbol->st_shndx), &section) ||
	    !(section.sh_flags & SHF_EXECINSTR) ||
	    symbol->st_value - section.sh_addr >= section.sh_size)
		return 0;
	return section.sh_addr + section.sh_size;
}

static int compare_symbols(const void *left, const void *right)
{
	const GElf_Sym *a = left, *b = right;

	return COMPARE(a->st_value, b->st_value) ?: COMPARE(b->st_size, a->st_size)
						 ?: COMPARE(a->st_name, b->st_name);
}

/* Of several names for one address, the least is the one that people know: malloc, not
 * __libc_malloc. */
static uint64_t obscurity(const GElf_Sym *symbol, const char *name)
{
	uint64_t untyped = GELF_ST_TYPE(symbol->st_info) == STT_NOTYPE;
	uint64_t local = GELF_ST_BIND(symbol->st_info) == STB_LOCAL;
	uint64_t weak = GELF_ST_BIND(symbol->st_info) == STB_WEAK;

	if (name[0] == '\0' || name[0] == '$') /* Arm's marks for code and data. */
		return UINT64_MAX;
	return untyped << 48 | local << 40 | strspn(name, "_") << 24 | weak << 16 | strlen(name);
}

/* Chooses among the aliases at the front of @left, and returns how many they are. */
static size_t choose_name(const struct elf_symbols *symbols, const GElf_Sym *left, size_t n_left,
			  char name[NAME_MAX_BYTES])
{
	uint64_t best = UINT64_MAX;
	size_t n;

	name[0] = '\0';
	for (n = 0; n < n_left && left[n].st_value == left[0].st_value; n++) {
		char alias[NAME_MAX_BYTES];
		uint64_t score =
			obscurity(&left[n], elf_symbols_name(symbols, left[n].st_name, alias));

		if (score < best) {
			best = score;
			memcpy(name, alias, strlen(alias) + 1);
		}
	}
	return n;
}

/*
 * Assembly often gives no sizes. Where @complete says that no symbol was stripped, such a label
 * names all up to the next one.
 */
static int add_functions(const struct elf_file *file, struct elf_symbols *symbols, bool complete,
			 struct table_writer *writer)
{
	CLEANUP(freep) GElf_Sym *all = NULL;
	size_t n = 0, capacity = 0;
	uint64_t covered = 0;
	GElf_Sym symbol;
	int r = 0;

	for (size_t i = 0; elf_symbols_get(symbols, i, &symbol); i++) {
		if ((!complete && !symbol.st_size) || !code_section_end(symbols, &symbol))
			continue;
		if (RESERVE(all, capacity, n + 1) < 0)
			return -ENOMEM;
		all[n++] = symbol;
	}
	if (all)
		qsort(all, n, sizeof(*all), compare_symbols);

	for (size_t i = 0, next; r == 0 && i < n; i = next) {
		uint64_t start = all[i].st_value, end = start + all[i].st_size;
		char name[NAME_MAX_BYTES];

		next = i + choose_name(symbols, &all[i], n - i, name);
		if (end == start && start >= covered)
			end = MIN(code_section_end(symbols, &all[i]),
				  next < n ? all[next].st_value : UINT64_MAX);
		covered = MAX(covered, end);
		r = elf_file_add_symbol(file, writer, start, end - start, name, "");
	}
	return r;
}

static bool find_debug_symbols(struct elf_file *debug, int fd, const struct build_id *id,
			       struct elf_symbols *ret)
{
	struct build_id debug_id;

	if (fd < 0 || elf_file_init(debug, fd) < 0)
		return false;
	debug_id = read_build_id(debug->elf);
	return build_id_equal(id, &debug_id) && elf_file_find_symbols(debug, SHT_SYMTAB, ret);
}

int elf_symbols_parse(const int inputs[2], int output, void *context)
{
	CLEANUP(table_writer_freep) struct table_writer *writer = table_writer_new(output);
	CLEANUP(elf_file_deinit) struct elf_file file = {}, debug = {};
	struct elf_facts *facts = context;
	struct elf_symbols symbols;
	int r;

	r = writer ? elf_file_init(&file, inputs[0]) : -ENOMEM;
	if (r < 0)
		return r;

	facts->build_id = read_build_id(file.elf);
	facts->stripped = !elf_file_find_symbols(&file, SHT_SYMTAB, &symbols) &&
			  !find_debug_symbols(&debug, inputs[1], &facts->build_id, &symbols);
	if (!facts->stripped || elf_file_find_symbols(&file, SHT_DYNSYM, &symbols))
		r = add_functions(&file, &symbols, !facts->stripped, writer);

	r = r ?: elf_file_add_plt(&file, writer);
	r = r ?: table_writer_finish(writer);
	table_writer_free(TAKE(writer));
	return r ?: elf_rules_write(&file, output);
}
