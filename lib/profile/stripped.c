#include "profile/stripped.h"

#include "base/hash.h"

void table_add_stripped_file(struct table *table, uint32_t object, const struct stripped_file *file)
{
	const struct elf_debug_link *link = &file->clues.link;
	uint64_t start = location_make(object, 0);
	uint32_t n_before = table->facts.n;

	table_add_fact(table, (struct fact){ start, file->owner, FACT_STRIPPED }, NULL);
	if (table->facts.n == n_before)
		return;
	if (link->name[0])
		table_add_fact(table, (struct fact){ start, link->checksum, FACT_DEBUG_LINK },
			       link->name);
	for (size_t i = 0; i < file->layout.n_segments; i++) {
		const struct elf_segment *segment = &file->layout.segments[i];

		if (segment->offset <= UINT32_MAX)
			table_add_fact(table,
				       (struct fact){ start + segment->offset, segment->address,
						      FACT_SEGMENT },
				       NULL);
	}
}

/* A segment is taken to reach up to the next, by offset and by address. */
static void add_segment(struct elf_layout *layout, const struct fact *fact)
{
	struct elf_segment segment = { location_offset(fact->location), fact->number };

	if (layout->n_segments == ELF_SEGMENTS_MAX)
		return;
	segment.size = UINT32_MAX - segment.offset;
	if (layout->n_segments > 0) {
		struct elf_segment *last = &layout->segments[layout->n_segments - 1];

		last->size = MIN(last->size, MIN(segment.offset - last->offset,
						 segment.address - last->address));
	}
	layout->segments[layout->n_segments++] = segment;
}

uint32_t table_get_stripped_file(const struct table *table, uint32_t number,
				 struct stripped_file *ret)
{
	const struct fact *fact = table_fact(table, number);
	uint32_t object = location_object(fact->location);

	if (fact->kind != FACT_STRIPPED || object == 0)
		return 0;
	*ret = (struct stripped_file){
		table_text(table, table_object(table, object)->path) ?: "",
		fact->number,
		.clues.build_id = table_object(table, object)->build_id,
	};
	while (++number < table->facts.n && location_object((++fact)->location) == object &&
	       fact->kind != FACT_STRIPPED) {
		const char *text = table_text(table, fact->text) ?: "";

		if (fact->kind == FACT_SEGMENT)
			add_segment(&ret->layout, fact);
		if (fact->kind == FACT_DEBUG_LINK && !strchr(text, '/')) {
			snprintf(ret->clues.link.name, sizeof(ret->clues.link.name), "%s", text);
			ret->clues.link.checksum = fact->number;
		}
	}
	return object;
}

uint64_t stripped_file_hash(const struct stripped_file *file)
{
	const uint64_t numbers[] = { file->owner, file->clues.link.checksum,
				     file->layout.segments[0].offset,
				     file->layout.segments[0].address };
	uint8_t id[BUILD_ID_MAX] = {};
	uint64_t hash = hash_bytes(numbers, sizeof(numbers), (uintptr_t)stripped_file_hash);

	memcpy(id, file->clues.build_id.bytes, MIN(file->clues.build_id.size, BUILD_ID_MAX));
	return hash_bytes(file->path, strlen(file->path), hash_bytes(id, sizeof(id), hash));
}
