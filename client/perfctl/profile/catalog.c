#include "perfctl/profile/catalog.h"

#include "protocol.h"

#define ENTRIES_PER_PAGE "2000"

static int compare_entries(const void *a, const void *b)
{
	return COMPARE(field_u64(*(json_object *const *)b, "samples"),
		       field_u64(*(json_object *const *)a, "samples"));
}

/* Returns an exit status, and leaves the id to go on after in @after, or 0 at the end. */
static int load_page(struct catalog *catalog, uint64_t *after)
{
	CLEANUP(json_object_putp) json_object *page = NULL;
	json_object *entry;
	char cursor[24];
	const struct call call = {
		.path = PERFD_PATH_PROFILES,
		.query = {
			{ "recording", catalog->recording },
			{ "uid", catalog->uid },
			{ "sort", "id" },
			{ "limit", ENTRIES_PER_PAGE },
			{ "after", cursor },
		},
	};

	snprintf(cursor, sizeof(cursor), "%ju", (uintmax_t)EXCHANGE(*after, 0));
	if (client_call(catalog->invocation->client, &call, &page) < 0)
		return invocation_call_failed(catalog->invocation);

	for (size_t i = 0; (entry = field_item(page, "profiles", i)); i++) {
		if (json_object_array_add(catalog->entries, entry) < 0)
			return cli_fail("out of memory");
		json_object_get(entry);
		*after = field_bool(page, "truncated") ? field_u64(entry, "id") : 0;
	}
	catalog->is_replay = field_bool(page, "replay");
	catalog->has_mispredictions = field_bool(page, "mispredictions");
	catalog->n_dropped_samples = field_u64(page, "dropped_samples");
	return 0;
}

int catalog_load(struct catalog *catalog)
{
	uint64_t after = 0;
	int status;

	catalog->entries = json_object_new_array();
	if (!catalog->entries)
		return cli_fail("out of memory");
	do
		status = load_page(catalog, &after);
	while (status == 0 && after);
	json_object_array_sort(catalog->entries, compare_entries);
	return status;
}

void catalog_clear(struct catalog *catalog)
{
	json_object_put(TAKE(catalog->entries));
}

static uint64_t offset_of(json_object *row, const char *key)
{
	return field_string(row, key) ? field_u64(row, key) : NOWHERE;
}

int catalog_take_page(json_object *page, struct arcs *branches, struct arcs *samples)
{
	json_object *row;
	int r = 0;

	for (size_t i = 0; r == 0 && branches && (row = field_item(page, "branches", i)); i++) {
		struct arc arc = {
			.from = offset_of(row, "from"),
			.to = offset_of(row, "to"),
			.end = offset_of(row, "end"),
			.count = field_u64(row, "count"),
			.n_mispredicted = field_u64(row, "mispredicted"),
		};

		snprintf(arc.type, sizeof(arc.type), "%s", field_string(row, "type") ?: "");
		r = arcs_add(branches, &arc);
	}
	for (size_t i = 0; r == 0 && (row = field_item(page, "samples", i)); i++)
		r = arcs_add(samples, &(struct arc){ .from = field_u64(row, "offset"),
						     .count = field_u64(row, "count") });
	return r;
}

int catalog_read_rows(const struct catalog *catalog, json_object *entry, struct arcs *branches,
		      struct arcs *samples)
{
	struct client *client = catalog->invocation->client;
	char id[24], cursor[24] = "0";
	const struct call call = {
		.path = PERFD_PATH_PROFILE,
		.id = id,
		.query = { { "recording", catalog->recording }, { "cursor", cursor } },
	};

	snprintf(id, sizeof(id), "%ju", (uintmax_t)field_u64(entry, "id"));
	for (;;) {
		CLEANUP(json_object_putp) json_object *page = NULL;

		/* A profile that the cap has pushed out since it was listed was a cold one. */
		if (client_call(client, &call, &page) < 0)
			return streq(client_response(client)->code, PERFD_ERROR_NO_PROFILE)
				       ? 0
				       : invocation_call_failed(catalog->invocation);
		if (catalog_take_page(page, branches, samples) < 0)
			return cli_fail("out of memory");
		if (!field_get(page, "next"))
			return 0;
		snprintf(cursor, sizeof(cursor), "%ju", (uintmax_t)field_u64(page, "next"));
	}
}

bool entry_is_kind(json_object *entry, const char *kind)
{
	return streq(field_string(entry, "kind") ?: "", kind);
}

const char *entry_path(json_object *entry)
{
	return field_string(entry, "path") ?: "";
}

bool catalog_entry_is_of(const struct catalog *catalog, json_object *entry,
			 const struct image *image)
{
	const char *build_id = field_string(entry, "build_id");

	if (!entry_is_kind(entry, "file"))
		return false;
	if (build_id)
		return binary_has_build_id(image->binary, build_id);
	if (field_get(entry, "file"))
		return field_u64(entry, "file.device") == image->stat.st_dev &&
		       field_u64(entry, "file.inode") == image->stat.st_ino &&
		       field_u64(entry, "file.ctime_ns") == timespec_ns(image->stat.st_ctim);

	/* A recording without build ids gives nothing else to go by. */
	return catalog->is_replay && streq(basename(entry_path(entry)), basename(image->path));
}
