#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "fixtures.h"

struct subject {
	struct name_fixture *fixture;
	struct perf_map map;
	struct map_progress progress;
};

static void subject_deinit(struct subject *subject)
{
	perf_map_deinit(&subject->map);
	name_fixture_free(subject->fixture);
}

#define SUBJECT(name) CLEANUP(subject_deinit) struct subject name = { name_fixture_new() }

/* @text is the whole file, which must start with what was there before. */
static void grow(struct subject *subject, const char *text, bool writer_is_done)
{
	map_read_text(&subject->map, &subject->fixture->names, &subject->progress, text,
		      strlen(text), writer_is_done);
}

static const char *name_at(struct subject *subject, uint64_t address)
{
	struct symbol symbol = perf_map_lookup(&subject->map, address, NULL);

	return symbol.size ? name_text(&subject->fixture->names, symbol.name) : "(none)";
}

static void test_newest_entry_wins(void **state)
{
	SUBJECT(subject);

	grow(&subject, "1000 40 old\n1000 40 mid\n1010 10 new\n", false);
	assert_string_equal(name_at(&subject, 0xfff), "(none)");
	assert_string_equal(name_at(&subject, 0x100f), "mid");
	assert_string_equal(name_at(&subject, 0x1010), "new");
	assert_string_equal(name_at(&subject, 0x1020), "mid");
	assert_string_equal(name_at(&subject, 0x1040), "(none)");
}

static void test_a_pause_inside_a_line_changes_nothing(void **state)
{
	SUBJECT(subject);

	grow(&subject, "1000 2", false);
	assert_int_equal(subject.progress.tail, MAP_TAIL_WAITING);
	grow(&subject, "1000 20 f\n", false);
	assert_string_equal(name_at(&subject, 0x101f), "f");
	assert_int_equal(subject.progress.n_lines, 1);
	assert_int_equal(subject.progress.n_bad_lines, 0);
}

static void test_a_taken_tail_can_still_be_completed(void **state)
{
	SUBJECT(subject);

	grow(&subject, "1000 20 ho", true);
	assert_string_equal(name_at(&subject, 0x1000), "ho");
	grow(&subject, "1000 20 hot\n", false);
	assert_string_equal(name_at(&subject, 0x1000), "hot");
	assert_int_equal(subject.progress.n_lines, 1);
}

static void test_bad_lines_are_counted_and_skipped(void **state)
{
	SUBJECT(subject);

	grow(&subject,
	     "\xef\xbb\xbf"
	     "1000 10 first\r\n1000\n1000 10\n1000 10 \n10g0 10 a\n-1 10 a\n0x 10 a\n"
	     "fffffffffffffff0 20 wraps\n10000000000001000 10 overflows\n \t\r\n0X2000 1F last\n",
	     false);
	assert_int_equal(subject.progress.n_bad_lines, 8);
	assert_string_equal(name_at(&subject, 0x1000), "first");
	assert_string_equal(name_at(&subject, 0x201e), "last");
}

static void test_a_huge_line_is_cut_and_forges_nothing(void **state)
{
	CLEANUP(freep) char *text = NULL;
	SUBJECT(subject);

	assert_true(asprintf(&text, "1000 10 a%*s2000 10 forged\n3000 10 next\n", 300000, "b ") >
		    0);
	memset(text + 9, 'a', 200000);
	grow(&subject, text, false);
	assert_int_equal(strlen(name_at(&subject, 0x1000)), MAP_NAME_MAX_BYTES);
	assert_string_equal(name_at(&subject, 0x2000), "(none)");
	assert_string_equal(name_at(&subject, 0x3000), "next");
}

/* Appends @n random entries, and paints them into @model. */
static void append_random(struct subject *subject, int model[4096], int *serial, int n)
{
	static unsigned int seed = 1;
	CLEANUP(freep) char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	while (n-- > 0) {
		int start = rand_r(&seed) % 3000;
		int length = 1 + rand_r(&seed) % (rand_r(&seed) % 50 ? 8 : 1000);

		fprintf(out, "%x %x %d\n", start, length, ++*serial);
		for (int i = start; i < start + length; i++)
			model[i] = *serial;
	}
	fclose(out);
	subject->progress = (struct map_progress){};
	grow(subject, text, false);
}

static void test_random_overlaps_agree_with_a_model(void **state)
{
	int model[4096] = {}, serial = 0;
	SUBJECT(subject);

	for (int round = 0; round < 120; round++) {
		append_random(&subject, model, &serial, 1 << (11 - round % 12));
		for (int address = 0; address < 4096; address += 1 + round % 7)
			assert_int_equal(atoi(name_at(&subject, address)), model[address]);
	}
}

static void test_hidden_entries_are_freed(void **state)
{
	int model[4096] = {}, serial = 0;
	SUBJECT(subject);

	for (int round = 0; round < 200; round++)
		append_random(&subject, model, &serial, 1000);
	assert_in_range(subject.fixture->cap.used, 1, 100000);
}

/* Enough entries for several groups, with gaps within groups and between them. */
static void test_a_look_up_tells_how_far_its_answer_holds(void **state)
{
	char text[100 * 32] = "", *end = text;
	SUBJECT(subject);

	for (unsigned int i = 1; i <= 100; i++)
		end += sprintf(end, "%x 10 f\n", i * 0x30);
	grow(&subject, text, false);

	for (uint64_t address = 0; address < 102 * 0x30; address++) {
		uint64_t index = MIN(address / 0x30, 100), start = index * 0x30;
		bool is_named = index > 0 && address < start + 0x10;
		struct extent extent = { 0, UINT64_MAX };

		assert_int_equal(perf_map_lookup(&subject.map, address, &extent).size,
				 is_named ? 0x10 : 0);
		assert_int_equal(extent.start, is_named || index == 0 ? start : start + 0x10);
		if (is_named)
			assert_int_equal(extent.end, start + 0x10);
		else
			assert_int_equal(extent.end, index < 100 ? start + 0x30 : UINT64_MAX);
	}
}

static void test_a_copy_keeps_its_entries(void **state)
{
	SUBJECT(subject);
	CLEANUP(perf_map_deinit) struct perf_map copy = {};

	grow(&subject, "1000 10 old\n", false);
	copy = perf_map_copy(&subject.map);
	grow(&subject, "1000 10 old\n1000 10 new\n", false);
	assert_string_equal(
		name_text(&subject.fixture->names, perf_map_lookup(&copy, 0x1000, NULL).name),
		"old");
}

static bool starts_in_odd_megabyte(const struct symbol *symbol, const void *context)
{
	return symbol->start >> 20 & 1;
}

static void test_pruning_leaves_traces(void **state)
{
	SUBJECT(subject);
	CLEANUP(perf_map_deinit) struct perf_map traces = {};

	grow(&subject,
	     "1000 10 a\n1800 10 b\n8000 10 c\n100000 10 kept\n"
	     "200000 ffffffff huge\n100200000 10 next\n",
	     false);
	assert_int_equal(perf_map_prune(&subject.map, starts_in_odd_megabyte, NULL, &traces), 0);
	assert_int_equal(perf_map_n_entries(&subject.map), 1);
	assert_string_equal(name_at(&subject, 0x100000), "kept");

	assert_int_equal(perf_map_n_entries(&traces), 4);
	assert_true(perf_map_overlaps(&traces, 0, 0x1001));
	assert_true(perf_map_overlaps(&traces, 0x180f, 0x2000));
	assert_true(perf_map_overlaps(&traces, 0x100200000, 0x100201000));
	assert_false(perf_map_overlaps(&traces, 0, 0x1000));
	assert_false(perf_map_overlaps(&traces, 0x1810, 0x8000));
	assert_false(perf_map_overlaps(&traces, 0x9000, 0x200000));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_newest_entry_wins),
		cmocka_unit_test(test_a_pause_inside_a_line_changes_nothing),
		cmocka_unit_test(test_a_taken_tail_can_still_be_completed),
		cmocka_unit_test(test_bad_lines_are_counted_and_skipped),
		cmocka_unit_test(test_a_huge_line_is_cut_and_forges_nothing),
		cmocka_unit_test(test_random_overlaps_agree_with_a_model),
		cmocka_unit_test(test_hidden_entries_are_freed),
		cmocka_unit_test(test_a_look_up_tells_how_far_its_answer_holds),
		cmocka_unit_test(test_a_copy_keeps_its_entries),
		cmocka_unit_test(test_pruning_leaves_traces),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
