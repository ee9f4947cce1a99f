#include "symbols/elf/go_table.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

/* Two zeros, the size of the shortest instruction, and that of a pointer. */
#define MACHINE_MASK 0xff00ffff
#define MACHINE_64_BIT 0x08000000

bool go_table_init(struct go_table *table, const struct elf_file *file)
{
	GElf_Shdr section, text;
	struct bytes header;
	uint32_t magic;

	if (!elf_file_find_section(file, ".gopclntab", &section) &&
	    !elf_file_find_section(file, ".data.rel.ro.gopclntab", &section))
		return false;
	header = table->content = elf_file_read(file, section.sh_offset, section.sh_size);
	magic = bytes_u32(&header);
	if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) ||
	    (bytes_u32(&header) & MACHINE_MASK) != MACHINE_64_BIT)
		return false;

	table->has_start_lines = magic == MAGIC_1_20;
	table->n_functions = bytes_u64(&header);
	bytes_u64(&header);
	table->text = bytes_u64(&header);
	table->names = bytes_u64(&header);
	bytes_take(&header, 2, sizeof(uint64_t));
	table->values = bytes_u64(&header);
	table->functions = bytes_u64(&header);

	/* Where a relocation would fill it in, Go's code is known to come first only without C
	 * code. */
	if (table->text == 0 && !elf_file_find_section(file, ".eh_frame", &section) &&
	    elf_file_find_section(file, ".text", &text))
		table->text = text.sh_addr;
	return !header.overrun && table->text != 0;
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
	struct bytes list = from(table, table->functions, index * 2 * sizeof(uint32_t)), entry,
		     name;
	uint32_t frame_sizes;

	ret->start = table->text + bytes_u32(&list);
	entry = from(table, table->functions, bytes_u32(&list));
	ret->end = table->text + bytes_u32(&list);

	bytes_u32(&entry);
	name = from(table, table->names, bytes_u32(&entry));
	bytes_take(&entry, 2, sizeof(uint32_t));
	frame_sizes = bytes_u32(&entry);
	bytes_take(&entry, 4 + table->has_start_lines, sizeof(uint32_t));
	ret->flags = bytes_u32(&entry) >> 8 & 0xff;

	ret->frame_sizes = frame_sizes ? from(table, table->values, frame_sizes) : (struct bytes){};
	ret->name = (const char *)name.next;
	return index < table->n_functions && !list.overrun && !entry.overrun &&
	       ret->start <= ret->end && name.left > 0 && memchr(name.next, '\0', name.left);
}
