#include "regions/image.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#include "libperfd/beacon.h"
#include "regions/beacon_name.h"

/* An image on a clock that ticks in nanoseconds. */
struct draft {
	struct image_header header;
	uint64_t records[4096];
};

static void *append(struct draft *draft, enum record_kind kind, uint32_t label, size_t size)
{
	struct image_record *record = (void *)((char *)draft + draft->header.size);

	*record =
		(struct image_record){ .kind = kind, .size = image_round_up(size), .label = label };
	draft->header.size += record->size;
	return record;
}

/* Adds a region whose passes took @step_ns, twice that, and so on. */
static void add_region(struct draft *draft, uint32_t label, const char *name, uint64_t step_ns,
		       uint64_t n_passes)
{
	struct octave_record *octaves[OCTAVES] = {};
	struct totals_record *totals;
	struct label_record *text;

	if (!draft->header.magic)
		draft->header = (struct image_header){ .magic = IMAGE_MAGIC,
						       .size = sizeof(draft->header),
						       .ticks_hz = NS_PER_S };
	text = append(draft, RECORD_LABEL, label, IMAGE_LINE_BYTES);
	sprintf(text->text, "%s%cfile.c:1", name, 0);
	totals = append(draft, RECORD_TOTALS, label, sizeof(*totals));
	totals->min_ticks = n_passes ? step_ns : UINT64_MAX;

	for (; totals->count < n_passes; totals->count++) {
		uint64_t ticks = totals->max_ticks += step_ns;
		unsigned int octave = octave_of(ticks);

		if (!octaves[octave])
			octaves[octave] = append(draft, RECORD_OCTAVE, label, sizeof(**octaves));
		octaves[octave]->head.octave = octave;
		octaves[octave]->counts[(ticks >> octave_shift(octave)) % OCTAVE_STEPS]++;
		totals->total_ticks += ticks;
	}
}

struct reading {
	struct image_header *merged;
	struct image_row *rows;
	size_t n_rows;
};

static void reading_deinit(struct reading *reading)
{
	free(reading->rows);
	free(reading->merged);
}

static struct reading read_drafts(const struct draft *drafts, size_t n_drafts)
{
	struct image_bytes images[2];
	struct reading reading;

	for (size_t i = 0; i < n_drafts; i++)
		images[i] = (struct image_bytes){ &drafts[i], sizeof(*drafts) };
	reading.merged = perfd_image_merge(images, n_drafts);
	reading.rows = perfd_image_rows(reading.merged, &reading.n_rows);
	return reading;
}

static void assert_near(uint64_t value, uint64_t expected)
{
	assert_in_range(value, expected - expected / 32, expected + expected / 32);
}

static void test_percentiles_are_close_at_every_scale(void **state)
{
	for (uint64_t step_ns = 1; step_ns < 1000 * NS_PER_S; step_ns *= 7) {
		struct draft draft = {};
		CLEANUP(reading_deinit) struct reading reading = {};

		add_region(&draft, 0, "ramp", step_ns, 100);
		reading = read_drafts(&draft, 1);
		assert_int_equal(reading.rows[0].totals.min_ns, step_ns);
		assert_near(reading.rows[0].totals.p50_ns, 50 * step_ns);
		assert_near(reading.rows[0].totals.p90_ns, 90 * step_ns);
		assert_near(reading.rows[0].totals.p99_ns, 99 * step_ns);
		assert_int_equal(reading.rows[0].totals.max_ns, 100 * step_ns);
	}
}

static void test_images_add_up_by_label(void **state)
{
	struct draft drafts[2] = {};
	CLEANUP(reading_deinit) struct reading reading = {};

	add_region(&drafts[0], 0, "shared", 1, 10);
	add_region(&drafts[1], 0, "idle", 1, 0);
	add_region(&drafts[1], 1, "shared", 1000, 5);
	reading = read_drafts(drafts, 2);

	assert_false(reading.merged->incomplete);
	assert_int_equal(reading.n_rows, 2);
	assert_int_equal(reading.rows[0].totals.count, 0);
	assert_int_equal(reading.rows[0].totals.min_ns, PERFD_UNAVAILABLE);
	assert_string_equal(reading.rows[1].location, "file.c:1");
	assert_int_equal(reading.rows[1].totals.count, 15);
	assert_int_equal(reading.rows[1].totals.total_ns, 15055);
	assert_int_equal(reading.rows[1].totals.p50_ns, 8);
	assert_int_equal(reading.rows[1].totals.max_ns, 5000);
}

static void test_damage_costs_only_what_follows_it(void **state)
{
	const struct image_record damage[] = {
		{ RECORD_TOTALS, 0, 0, 0 },	{ RECORD_TOTALS, 0, 64, 9 },
		{ RECORD_OCTAVE, 0, 64, 0 },	{ RECORD_OCTAVE, OCTAVES, 192, 0 },
		{ RECORD_LABEL, 0, 0xffc0, 1 }, { RECORD_LABEL, 0, 192, 1 },
		{ RECORD_COUNTER, 0, 64, 0 },	{ 99, 0, 64, 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(damage); i++) {
		struct draft draft = {};
		CLEANUP(reading_deinit) struct reading reading = {};

		add_region(&draft, 0, "good", 1, 3);
		memcpy(memset(append(&draft, 0, 0, 192), 'x', 192), &damage[i], sizeof(*damage));
		reading = read_drafts(&draft, 1);
		assert_true(reading.merged->incomplete);
		assert_int_equal(reading.n_rows, 1);
		assert_int_equal(reading.rows[0].totals.count, 3);
	}
}

static void test_an_image_survives_being_spelled_out(void **state)
{
	struct draft draft = {};
	const uint64_t *words = (const void *)&draft, n_words = sizeof(draft) / sizeof(*words);

	add_region(&draft, 0, "a region with a fairly long name", 12345, 1000);
	for (size_t at = 0, next; at < n_words; at = next) {
		char spelled[BEACON_NAME_SIZE], path[2 * BEACON_NAME_SIZE];
		uint64_t heard[BEACON_MAX_WORDS];
		struct beacon_name name;

		next = perfd_beacon_spell(spelled, UINT64_MAX, words, at, n_words);
		sprintf(path, "/memfd:%s (deleted)", spelled);
		assert_true(beacon_name_parse(path, &name));
		assert_true(name.id == UINT64_MAX && name.first_word == at);
		assert_int_equal(beacon_name_words(&name, heard), next - at);
		assert_memory_equal(heard, words + at, (next - at) * sizeof(*words));
	}
}

static void test_other_names_are_no_beacons(void **state)
{
	uint64_t words[BEACON_MAX_WORDS];
	struct beacon_name name;

	assert_false(beacon_name_parse("/memfd:doublemapper", &name));
	assert_false(beacon_name_parse("/tmp/memfd:perfd-regions:1", &name));
	assert_false(beacon_name_parse("/memfd:perfd-regions:", &name));
	assert_false(beacon_name_parse("/memfd:perfd-totals:1:2", &name));
	assert_true(beacon_name_parse("/memfd:perfd-totals:1:0:5,ffffffz6,", &name));
	assert_int_equal(beacon_name_words(&name, words), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_percentiles_are_close_at_every_scale),
		cmocka_unit_test(test_images_add_up_by_label),
		cmocka_unit_test(test_damage_costs_only_what_follows_it),
		cmocka_unit_test(test_an_image_survives_being_spelled_out),
		cmocka_unit_test(test_other_names_are_no_beacons),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
