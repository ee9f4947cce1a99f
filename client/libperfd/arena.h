/*
 * This process's labels, and the image (regions/image.h) that its totals lie in. One lock guards
 * both. It is taken to look up a label or add a record, and not to update a thread's records.
 */
#pragma once

#include "regions/image.h"

struct perfd_label {
	uint32_t index;	 /* From 0, in the order that labels were made. */
	uint32_t number; /* In the image, plus 1; or 0 if it is not there yet. */
	uint32_t text_size;
	char text[]; /* As in a label_record. */
};

void perfd_arena_lock(void);
void perfd_arena_unlock(void);

/* In a child of fork(), with the lock held: lets go of the parent's image. Labels stay. */
void perfd_arena_reset(void);

const struct perfd_label *perfd_arena_label(const char *name, const char *location);

/* Appends a copy of @record for @label. Returns it, or NULL if there is no room. */
void *perfd_arena_append(const struct perfd_label *label, const struct image_record *record,
			 size_t size);

/* Counts a pass that could not be recorded. */
void perfd_arena_drop(void);

/* Returns the totals so far as a merged image, to be freed, or NULL for want of memory. */
struct image_header *perfd_arena_merge(void);

/* Sends the totals through beacon names, if the image is too young for perfd to have found it. */
void perfd_arena_flush(void);
