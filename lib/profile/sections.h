/* A table's dictionary as the sections of a block, before they are compressed. */
#pragma once

#include "base/bytes.h"
#include "profile/table.h"

/* In the order of a block. Each refers only to those before it. */
enum section {
	SECTION_TEXTS,
	SECTION_SERIES,

	SECTION_OBJECTS,
	SECTION_FACTS,

	SECTION_NAMES,
	SECTION_PLACEMENTS,
	SECTION_FUNCTIONS,
	SECTION_REVOKED,
	SECTION_SITES,
	SECTION_FRAME_PARENTS,
	SECTION_FRAME_SITES,

	SECTION_EDGE_KINDS,
	SECTION_EDGE_SOURCES,
	SECTION_EDGE_TARGETS,
	SECTION_EDGE_RUNS,
	SECTION_EDGE_CONTEXTS,
	N_SECTIONS,
};

/* How many sections, from the first, a reader of @parts needs. */
static inline size_t sections_needed(unsigned int parts)
{
	if (parts & WITH_EDGES)
		return N_SECTIONS;
	if (parts & WITH_STACKS)
		return SECTION_EDGE_KINDS;
	return parts & WITH_OBJECTS ? SECTION_NAMES : SECTION_OBJECTS;
}

/* Fills empty @sections. A failure shows in their `failed`. */
void sections_encode(const struct table *table, struct buffer sections[N_SECTIONS]);

/*
 * Fills a new table from as many @sections as @parts need, and may take their memory over. Returns
 * 0, -ENOMEM or -EBADMSG. Afterwards every reference within the dictionary is known to be sound.
 */
int sections_decode(struct table *table, struct buffer sections[N_SECTIONS], unsigned int parts);
