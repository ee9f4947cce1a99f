#include "elf/functions.h"

#include "base/radix.h"
#include "elf/go_table.h"
#include "elf/plt.h"
#include "elf/tables.h"

/*
 * Of several names for one address, the least obscure is the one that people know: malloc, not
 * __libc_malloc. The lowest 16 bits are the name's length.
 */
#define OBSCURE_WEAK (1U << 16)
#define OBSCURE_UNDERSCORE (1U << 17) /* For each of up to 15. */
#define OBSCURE_LOCAL (1U << 21)
#define OBSCURE_UNTYPED (1U << 22)
#define OBSCURE_SECTION (1U << 23)
#define OBSCURITY_MASK ((1U << 24) - 1)

/* Also in `obscurity`: the symbol has no size, so `size` is an upper bound. */
#define FLAG_SIZELESS (1U << 24)

/* Functions within functions are followed this deep. */
#define NESTING_MAX 16

/* A file's names may be this many times its size, as strings can overlap. */
#define NAME_BYTES_FACTOR 8

/* An STT_GNU_IFUNC symbol, which PLT stubs may go to. */
struct indirect {
	uint64_t address;
	const char *name;
};

struct reading {
	struct elf_functions *functions;
	struct elf_file mini_debug;
	struct indirect *indirects;
	size_t n_indirects, indirects_capacity;
	uint64_t n_name_bytes_left;

	/* The section that was last looked at. */
	const Elf *section_elf;
	size_t section_index;
	GElf_Shdr section;
};

static void reading_deinit(struct reading *reading)
{
	elf_file_deinit(&reading->mini_debug);
	free(reading->indirects);
}

void elf_functions_deinit(struct elf_functions *functions)
{
	free(TAKE(functions->items));
	functions->n = functions->capacity = 0;
}

static int append(struct elf_functions *functions, struct elf_function function)
{
	if (RESERVE(functions->items, functions->capacity, functions->n + 1) < 0)
		return -ENOMEM;
	functions->items[functions->n++] = function;
	return 0;
}

static bool place_at(struct elf_function *function, uint64_t offset, uint64_t size)
{
	function->offset = offset;
	function->size = MIN(size, UINT32_MAX - function->offset);
	return offset < UINT32_MAX && size > 0;
}

/* Returns false unless @address lies in an executable segment. */
static bool place(const struct reading *reading, struct elf_function *function, uint64_t address,
		  uint64_t size)
{
	const struct elf_segment *segment = elf_segment_of(reading->functions->layout, address);
	uint64_t inside = segment ? address - segment->address : 0;

	return segment &&
	       place_at(function, segment->offset + inside, MIN(size, segment->size - inside));
}

/* Drops any "@VERSION". In Go's names a module's version comes after a slash and an @. */
static size_t unversioned_length(const char *name)
{
	size_t length = strnlen(name, ELF_NAME_MAX_BYTES);
	const char *at = memchr(name, '@', length);

	return at && !memchr(name, '/', length) ? (size_t)(at - name) : length;
}

static uint32_t obscurity_of_name(const char *name, size_t length)
{
	size_t n_underscores = 0;

	while (n_underscores < MIN(length, 15) && name[n_underscores] == '_')
		n_underscores++;
	return n_underscores * OBSCURE_UNDERSCORE | length;
}

/* Appends @function with its name, unless that is empty or one of Arm's marks such as "$x". */
static int add_named(struct reading *reading, struct elf_function function, const char *name,
		     size_t length)
{
	struct elf_functions *functions = reading->functions;
	bool is_mark = name[0] == '$' && function.obscurity & OBSCURE_UNTYPED;
	int64_t number;

	if (length == 0 || is_mark || length > reading->n_name_bytes_left)
		return 0;
	reading->n_name_bytes_left -= length;
	number = functions->keep_name(name, length, functions->context);
	function.name = number;
	function.obscurity |= obscurity_of_name(name, length);
	return number < 0 ? (int)number : append(functions, function);
}

/* The executable section that @symbol lies in, or NULL. */
static const GElf_Shdr *code_section(struct reading *reading, const struct elf_file *file,
				     const GElf_Sym *symbol)
{
	GElf_Shdr *section = &reading->section;

	if (reading->section_elf != file->elf || reading->section_index != symbol->st_shndx) {
		reading->section_elf = file->elf;
		reading->section_index = symbol->st_shndx;
		if (!gelf_getshdr(elf_getscn(file->elf, symbol->st_shndx), section))
			*section = (GElf_Shdr){};
	}
	return section->sh_flags & SHF_EXECINSTR &&
			       symbol->st_value - section->sh_addr < section->sh_size
		       ? section
		       : NULL;
}

/*
 * Returns false unless @symbol names code. @ret's `name` is an offset in the string table for now.
 */
static bool describe(struct reading *reading, const struct elf_file *file, const GElf_Sym *symbol,
		     struct elf_function *ret)
{
	int type = GELF_ST_TYPE(symbol->st_info), binding = GELF_ST_BIND(symbol->st_info);
	const GElf_Shdr *section = NULL;
	uint64_t inside, size;

	if (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE)
		section = code_section(reading, file, symbol);
	if (!section)
		return false;

	inside = symbol->st_value - section->sh_addr;
	size = MIN(symbol->st_size ?: UINT64_MAX, section->sh_size - inside);
	ret->name = symbol->st_name;
	ret->obscurity =
		(binding == STB_WEAK) * OBSCURE_WEAK | (binding == STB_LOCAL) * OBSCURE_LOCAL |
		(type == STT_NOTYPE) * OBSCURE_UNTYPED | (symbol->st_size == 0) * FLAG_SIZELESS;
	if (file->header.e_type == ET_REL)
		return place_at(ret, section->sh_offset + inside, size);
	return place(reading, ret, symbol->st_value, size);
}

static int note_indirect(struct reading *reading, const struct elf_symbols *symbols,
			 const GElf_Sym *symbol)
{
	if (RESERVE(reading->indirects, reading->indirects_capacity, reading->n_indirects + 1) < 0)
		return -ENOMEM;
	reading->indirects[reading->n_indirects++] =
		(struct indirect){ symbol->st_value,
				   elf_string_at(symbols->strings, symbol->st_name) };
	return 0;
}

/* Names are read in the order in which they lie, so that few pages of them are held at once. */
static int read_names(struct reading *reading, const struct elf_symbols *symbols, size_t first)
{
	struct elf_functions *functions = reading->functions;
	size_t end = functions->n;
	int r = first < end ? RADIX_SORT(functions->items + first, end - first, name) : 0;

	functions->n = first;
	reading->n_name_bytes_left += symbols->strings.left * NAME_BYTES_FACTOR;
	for (size_t i = first, last = 0; r == 0 && i < end; i++) {
		struct elf_function function = functions->items[i];
		const char *name = elf_string_at(symbols->strings, function.name);

		elf_file_pace(symbols->file, function.name - EXCHANGE(last, function.name));
		r = add_named(reading, function, name, unversioned_length(name));
	}
	return r;
}

/*
 * Assembly often gives no sizes. A sizeless symbol reaches to the next, so it counts only in a
 * table that @is_complete.
 */
static int add_symbols(struct reading *reading, const struct elf_symbols *symbols, bool is_complete)
{
	size_t first = reading->functions->n;
	int r = 0;

	for (size_t i = 0; r == 0 && i < symbols->n; i++) {
		GElf_Sym symbol = elf_symbols_get(symbols, i);
		struct elf_function function;

		elf_file_pace(symbols->file, sizeof(symbol));
		if (!symbol.st_name || (!symbol.st_size && !is_complete) ||
		    !describe(reading, symbols->file, &symbol, &function))
			continue;
		r = append(reading->functions, function);
		if (r == 0 && GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC)
			r = note_indirect(reading, symbols, &symbol);
	}
	return r ?: read_names(reading, symbols, first);
}

static int add_go_functions(struct reading *reading)
{
	struct elf_file *file = reading->functions->file;
	struct go_function go;
	struct go_table table;
	int r = 0;

	go_table_init(&table, file);
	for (uint64_t i = 0; r == 0 && go_table_get(&table, i, &go); i++) {
		size_t length = strnlen(go.name, ELF_NAME_MAX_BYTES);
		struct elf_function function = {};

		elf_file_pace(file, 2 * length + 64);
		if (place(reading, &function, go.start, go.end - go.start))
			r = add_named(reading, function, go.name, length);
	}
	return r;
}

static const char *find_indirect(const struct reading *reading, uint64_t address)
{
	const struct indirect *at = reading->indirects;
	uint32_t least = UINT32_MAX;
	const char *best = "";

	for (size_t n = reading->n_indirects; n > 1; n -= n / 2)
		at = at[n / 2].address <= address ? at + n / 2 : at;
	for (size_t back = 0; at && back < 8 && back <= (size_t)(at - reading->indirects); back++) {
		const char *name = (at - back)->name;
		uint32_t obscurity = obscurity_of_name(name, unversioned_length(name));

		if ((at - back)->address == address && obscurity < least) {
			least = obscurity;
			best = name;
		}
	}
	return best;
}

static int add_stub(const struct plt_stub *stub, void *context)
{
	struct reading *reading = context;
	const char *target = stub->target ?: find_indirect(reading, stub->resolver);
	size_t length = MIN(unversioned_length(target), ELF_NAME_MAX_BYTES - sizeof("@plt"));
	CLEANUP(freep) char *name = malloc(length + sizeof("@plt") + 20);
	struct elf_function function = {};

	if (!name)
		return -ENOMEM;
	if (!place(reading, &function, stub->address, stub->size))
		return 0;
	if (length > 0)
		memcpy(mempcpy(name, target, length), "@plt", sizeof("@plt"));
	else
		sprintf(name, "%#llx@plt", (unsigned long long)stub->resolver);
	return add_named(reading, function, name, strlen(name));
}

static int add_plt(struct reading *reading)
{
	struct elf_file *file = reading->functions->file;
	int r = RADIX_SORT(reading->indirects, reading->n_indirects, address);
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; r == 0 && (section = elf_nextscn(file->elf, section));) {
		const char *name =
			gelf_getshdr(section, &header) ? elf_section_name(file, &header) : "";
		struct elf_function rest = { .obscurity = OBSCURE_SECTION };

		if (plt_is_section(name) && place(reading, &rest, header.sh_addr, header.sh_size))
			r = add_named(reading, rest, name, unversioned_length(name));
	}
	return r ?: plt_for_each_stub(file, add_stub, reading);
}

/* Makes one function of the aliases at the front of @left, and returns how many they are. */
static size_t join_aliases(const struct elf_function *left, size_t n_left, struct elf_function *ret)
{
	uint32_t size = 0;
	size_t n;

	*ret = left[0];
	for (n = 0; n < n_left && left[n].offset == left[0].offset; n++) {
		if (!(left[n].obscurity & (FLAG_SIZELESS | OBSCURE_SECTION)))
			size = MAX(size, left[n].size);
		if ((left[n].obscurity & OBSCURITY_MASK) < (ret->obscurity & OBSCURITY_MASK))
			*ret = left[n];
	}
	if (size > 0) {
		ret->size = size;
		ret->obscurity &= ~FLAG_SIZELESS;
	} else if (n < n_left) {
		ret->size = MIN(ret->size, left[n].offset - ret->offset);
	}
	return n;
}

/* The functions that have begun and not ended, the innermost last. */
struct nest {
	struct elf_function open[NESTING_MAX];
	size_t depth;
	uint32_t done; /* Everything below this offset has been appended. */
};

/*
 * Appends the code before @offset to @out, each part under the innermost function that covers it.
 */
static int advance(struct elf_functions *out, struct nest *nest, uint32_t offset)
{
	int r = 0;

	while (r == 0 && nest->depth > 0 && nest->done < offset) {
		struct elf_function piece = nest->open[nest->depth - 1];
		uint32_t end = piece.offset + piece.size;

		nest->depth -= end <= offset;
		if (end <= nest->done)
			continue;
		piece.offset = EXCHANGE(nest->done, MIN(end, offset));
		piece.size = nest->done - piece.offset;
		r = append(out, piece);
	}
	while (nest->depth > 0 &&
	       nest->open[nest->depth - 1].offset + nest->open[nest->depth - 1].size <= offset)
		nest->depth--;
	nest->done = offset;
	return r;
}

/* Splits nested functions. A sizeless symbol within a function is only a label, and is dropped. */
static int make_disjoint(struct elf_functions *functions)
{
	CLEANUP(elf_functions_deinit) struct elf_functions out = {};
	int r = RADIX_SORT(functions->items, functions->n, offset)
			?: RESERVE(out.items, out.capacity, functions->n);
	struct nest nest = {};

	for (size_t i = 0; r == 0 && i < functions->n;) {
		struct elf_function function;

		i += join_aliases(functions->items + i, functions->n - i, &function);
		r = advance(&out, &nest, function.offset);
		if (nest.depth < (function.obscurity & FLAG_SIZELESS ? 1 : NESTING_MAX))
			nest.open[nest.depth++] = function;
	}
	r = r ?: advance(&out, &nest, UINT32_MAX);
	out.items = EXCHANGE(functions->items, out.items);
	functions->n = out.n;
	functions->capacity = out.capacity;
	return r;
}

/* `strip --discard-all` leaves a table of the global symbols. */
static bool has_static_functions(const struct elf_symbols *symbols)
{
	for (size_t i = 0; i < MIN(symbols->first_global, symbols->n); i++)
		if (GELF_ST_TYPE(elf_symbols_get(symbols, i).st_info) == STT_FUNC)
			return true;
	return false;
}

bool elf_file_is_stripped(struct elf_file *file)
{
	struct elf_symbols symbols;
	GElf_Shdr section;

	if (!elf_symbols_init(&symbols, file, SHT_SYMTAB))
		return true;
	/* Assembly without the C library may never have had any. */
	return !has_static_functions(&symbols) &&
	       elf_file_find_section(file, ".eh_frame", &section);
}

static int add_what_stripping_leaves(struct reading *reading)
{
	struct elf_file *file = reading->functions->file;
	struct elf_symbols symbols;
	int r = 0;

	if (elf_symbols_init(&symbols, file, SHT_DYNSYM))
		r = add_symbols(reading, &symbols, false);
	if (r == 0 && elf_file_open_mini_debug(file, &reading->mini_debug) &&
	    elf_symbols_init(&symbols, &reading->mini_debug, SHT_SYMTAB))
		r = add_symbols(reading, &symbols, false);
	return r ?: add_go_functions(reading);
}

int elf_functions_read(struct elf_functions *functions)
{
	struct elf_file *file = functions->file;
	CLEANUP(reading_deinit) struct reading reading = { functions };
	struct elf_symbols symbols;
	bool is_complete = elf_symbols_init(&symbols, functions->debug, SHT_SYMTAB);
	int r = 0;

	reading.n_name_bytes_left = file->size * NAME_BYTES_FACTOR;
	if (!is_complete && elf_symbols_init(&symbols, file, SHT_SYMTAB))
		is_complete = !elf_file_is_stripped(file);
	r = add_symbols(&reading, &symbols, is_complete);
	if (r == 0 && file->elf && !is_complete)
		r = add_what_stripping_leaves(&reading);
	if (r == 0 && file->elf)
		r = add_plt(&reading);
	return r ?: make_disjoint(functions);
}
