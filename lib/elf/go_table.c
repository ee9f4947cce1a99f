#include "elf/go_table.h"

#include "elf/tables.h"

/* The word of the runtime's struct moduledata that says where Go's code starts. */
#define MODULE_TEXT_WORD 22

static const uint32_t magics[] = {
	[GO_1_2] = 0xfffffffb,
	[GO_1_16] = 0xfffffffa,
	[GO_1_18] = 0xfffffff0,
	[GO_1_20] = 0xfffffff1,
};

static uint64_t read_word(struct bytes *in, size_t size)
{
	return size == 8 ? bytes_u64(in) : bytes_u32(in);
}

/* After the magic come two zeros, the size of the shortest instruction, and that of a pointer. */
static bool read_header(struct go_table *table, struct bytes content)
{
	struct bytes in = content;
	uint32_t magic = bytes_u32(&in), machine = bytes_u32(&in);
	size_t word = machine >> 24;

	*table = (struct go_table){ content, .pointer_size = word };
	while (magics[table->layout] != magic)
		if (++table->layout == ARRAY_SIZE(magics))
			return false;
	if ((machine & 0xf8ffff) != 0 || (word != 4 && word != 8))
		return false;

	table->n_functions = read_word(&in, word);
	table->index = 8 + word;
	if (table->layout >= GO_1_16) {
		read_word(&in, word);
		table->text = table->layout >= GO_1_18 ? read_word(&in, word) : 0;
		table->names = read_word(&in, word);
		bytes_take(&in, 2, word);
		table->values = read_word(&in, word);
		table->index = table->functions = read_word(&in, word);
	}
	return !in.overrun && table->n_functions > 0 && table->n_functions < content.left / 8 &&
	       table->index < content.left && table->names < content.left;
}

/* Before Go 1.26, a C linker joins the table of a position-independent program to other data. */
static uint64_t search(struct go_table *table, struct elf_file *file)
{
	struct bytes content = {};
	GElf_Shdr section;

	if (elf_file_find_section(file, ".note.go.buildid", &section) ||
	    elf_file_find_section(file, ".go.buildinfo", &section))
		if (elf_file_find_section(file, ".data.rel.ro", &section))
			content = elf_file_read(file, section.sh_offset, section.sh_size);

	for (size_t at = 0; at + 8 < content.left; at += 4) {
		struct go_function first;

		elf_file_pace(file, 4);
		if (content.next[at + 3] == 0xff &&
		    read_header(table, (struct bytes){ content.next + at, content.left - at }) &&
		    go_table_get(table, 0, &first))
			return section.sh_addr + at;
	}
	return 0;
}

/* lld leaves a pointer 0 in the file, and gives its value only in a relocation. */
static uint64_t read_pointer(struct elf_file *file, uint64_t address, size_t size)
{
	struct bytes in = elf_file_read_loaded(file, address);
	uint64_t value = read_word(&in, size);

	if (value == 0)
		in = elf_file_read_relocated(file, address, size);
	return value ?: read_word(&in, size);
}

static bool find_addresses(struct go_table *table, struct elf_file *file, uint64_t address)
{
	size_t word = table->pointer_size;
	struct go_function first;
	GElf_Shdr module;

	if (table->layout < GO_1_18) {
		if (go_table_get(table, 0, &first) && first.start == 0)
			table->content =
				elf_file_read_relocated(file, address, table->content.left);
		return true;
	}
	if (elf_file_find_section(file, ".go.module", &module))
		table->text = read_pointer(file, module.sh_addr + MODULE_TEXT_WORD * word, word);
	else
		table->text = read_pointer(file, address + 8 + 2 * word, word);
	return table->text != 0;
}

bool go_table_init(struct go_table *table, struct elf_file *file)
{
	uint64_t address = 0;
	GElf_Shdr section;

	if (!elf_file_find_section(file, ".gopclntab", &section) &&
	    !elf_file_find_section(file, ".data.rel.ro.gopclntab", &section))
		address = search(table, file);
	else if (read_header(table, elf_file_read(file, section.sh_offset, section.sh_size)))
		address = section.sh_addr;

	if (address && find_addresses(table, file, address))
		return true;
	*table = (struct go_table){};
	return false;
}

static struct bytes from(const struct go_table *table, uint64_t part, uint64_t offset)
{
	struct bytes rest = table->content;

	if (!bytes_take(&rest, part, 1) || !bytes_take(&rest, offset, 1))
		rest.left = 0;
	return rest;
}

bool go_table_get(const struct go_table *table, uint64_t index, struct go_function *ret)
{
	size_t word = table->layout >= GO_1_18 ? 4 : table->pointer_size;
	struct bytes list = from(table, table->index, index * 2 * word), entry;
	uint32_t frame_sizes;

	if (index >= table->n_functions)
		return false;
	ret->start = table->text + read_word(&list, word);
	entry = from(table, table->functions, read_word(&list, word));
	ret->end = table->text + read_word(&list, word);

	read_word(&entry, word);
	ret->name = elf_string_at(from(table, table->names, bytes_u32(&entry)), 0);
	bytes_take(&entry, 2, sizeof(uint32_t));
	frame_sizes = bytes_u32(&entry);
	ret->frame_sizes = frame_sizes ? from(table, table->values, frame_sizes) : (struct bytes){};
	ret->flags = 0;
	ret->has_flags = table->layout >= GO_1_18;
	if (table->layout >= GO_1_16) {
		bytes_take(&entry, 4 + (table->layout >= GO_1_20), sizeof(uint32_t));
		ret->flags = bytes_u32(&entry) >> 8 & 0xff;
	}
	return !list.overrun && !entry.overrun && ret->start <= ret->end;
}
