/* Region memory, and the beacon names that spell it out. */
#include <assert.h>

#include "regions/image.h"
#include "regions/beacon_name.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_image(const struct image_header *image, size_t size)
{
	const struct image_bytes twice[] = { { image, size }, { image, size } };
	CLEANUP(freep) struct image_header *merged = perfd_image_merge(twice, ARRAY_SIZE(twice));
	CLEANUP(freep) struct image_header *again = NULL;
	CLEANUP(freep) struct image_row *rows = NULL;
	size_t n_rows;

	again = perfd_image_merge(&(struct image_bytes){ merged, merged->size }, 1);
	assert(merged->size <= MAX(size, sizeof(*image)));
	assert(again->size == merged->size && memcmp(again, merged, merged->size) == 0);

	rows = perfd_image_rows(merged, &n_rows);
	for (size_t i = 0; i < n_rows; i++) {
		assert(strlen(rows[i].name) <= IMAGE_TEXT_MAX);
		assert(strlen(rows[i].location) <= IMAGE_TEXT_MAX);
		for (size_t j = 0; j < rows[i].n_counters; j++)
			assert(strlen(rows[i].counters[j].name) < sizeof(rows[i].counters[j].name));
	}
}

static void read_name(const uint8_t *data, size_t size)
{
	static uint64_t words[BEACON_MAX_WORDS];
	CLEANUP(freep) char *path = NULL;
	struct beacon_name name;

	if (asprintf(&path, "/memfd:" BEACON_TOTALS "%.*s", (int)size, data) > 0 &&
	    beacon_name_parse(path, &name))
		read_image((const void *)words, beacon_name_words(&name, words) * sizeof(*words));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(freep) struct image_header *image = malloc(sizeof(*image) + size);

	/* Behind a good header, so that the fuzzer spends its time on the records. */
	*image = (struct image_header){ .magic = IMAGE_MAGIC, .size = sizeof(*image) + size };
	memcpy(image + 1, data, size);
	read_image(image, sizeof(*image) + size);
	read_image(image + 1, size);
	read_name(data, size);
	return 0;
}
