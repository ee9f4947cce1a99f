/* The profiles that perfd holds, and their rows. An entry is a row of GET /v1/profiles. */
#pragma once

#include "perfctl/formats/arcs.h"
#include "perfctl/profile/image.h"
#include "perfctl/verb.h"

struct catalog {
	/* The caller sets these. The last two may be NULL. */
	struct invocation *invocation;
	const char *recording;
	const char *uid;

	json_object *entries; /* An array, with the most samples first. */
	bool is_replay;
	bool has_mispredictions;
	uint64_t n_dropped_samples;
};

/* Like catalog_read_rows(), it reports a failure and returns an exit status. */
int catalog_load(struct catalog *catalog);
void catalog_clear(struct catalog *catalog);

/* Adds @entry's rows to @branches, unless that is NULL, and to @samples. */
int catalog_read_rows(const struct catalog *catalog, json_object *entry, struct arcs *branches,
		      struct arcs *samples);

/* Adds the rows of one page of GET /v1/profiles/ID. Returns 0 or -ENOMEM. */
int catalog_take_page(json_object *page, struct arcs *branches, struct arcs *samples);

bool entry_is_kind(json_object *entry, const char *kind);
const char *entry_path(json_object *entry);

/* Whether @entry's counts are of the very code that @image holds. */
bool catalog_entry_is_of(const struct catalog *catalog, json_object *entry,
			 const struct image *image);

/* NULL past the last. */
static inline json_object *catalog_entry(const struct catalog *catalog, size_t index)
{
	return field_item(catalog->entries, "", index);
}
