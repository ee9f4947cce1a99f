#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "predict/predictor.h"
#include "profile/misses.h"

#define TURNS 100

struct rig {
	struct predictor *predictor;
	struct table *table;
	unsigned short random[3];
};

static void rig_deinit(struct rig *rig)
{
	predictor_free(rig->predictor);
	table_free(rig->table);
}

#define RIG CLEANUP(rig_deinit) struct rig rig = { predictor_new(), table_new(), { 1, 2, 3 } }

typedef bool pattern(struct rig *rig, uint64_t turn);

static bool coin(struct rig *rig, uint64_t turn)
{
	return erand48(rig->random) < 0.5;
}

static bool long_period(struct rig *rig, uint64_t turn)
{
	return turn % 2000 * (turn % 2000) * 0x9e3779b97f4a7c15 >> 63;
}

/* Judges @n windows of one branch, which start at random turns of its loop. */
static struct misses run(struct rig *rig, uid_t uid, pattern *is_taken, size_t n,
			 bool has_not_taken)
{
	struct object file = { .kind = OBJECT_FILE, .path = texts_add(&rig->table->texts, "/a") };
	uint64_t at = location_make(table_add_object(rig->table, &file), 0x1000);
	uint32_t series = table_add_series(rig->table, &(struct series){ .owner = uid });
	struct misses misses = {};

	while (n-- > 0) {
		struct edge edges[2 * TURNS];
		struct trace trace = { rig->table, series, edges, 0, has_not_taken };
		uint64_t start = nrand48(rig->random);
		bool taken = is_taken(rig, start);

		for (size_t i = 1; i <= TURNS; i++) {
			if (taken || has_not_taken)
				edges[trace.n_edges++] =
					(struct edge){ at + 8, at + (taken ? 32 : 10), 0,
						       taken ? BRANCH_COND : KIND_NOT_TAKEN };
			taken = is_taken(rig, start + i);
			edges[trace.n_edges++] =
				(struct edge){ at + 64, at, 0, BRANCH_UNCOND, taken ? 9 : 65 };
		}
		predictor_judge(rig->predictor, &trace);
		for (size_t i = 0; i < trace.n_edges; i++)
			misses_note(&misses, edges[i].kind, 1);
	}
	return misses;
}

static void assert_estimate(struct misses misses, double expected)
{
	assert_float_equal(misses_estimate(&misses), expected, 0.05);
	assert_true(misses.n_scored >= MISSES_SCORED_MIN && misses.n_scored <= misses.n_predicted);
}

static void test_a_few_windows_are_no_evidence_of_randomness(void **state)
{
	RIG;

	assert_int_equal(run(&rig, 0, coin, 5, true).n_scored, 0);
	assert_estimate(run(&rig, 0, coin, 100, true), 0.5);
}

static void test_a_long_period_is_known_before_it_has_all_been_seen(void **state)
{
	RIG;

	assert_estimate(run(&rig, 0, long_period, 15, true), 0);
}

static void test_it_follows_a_change_either_way(void **state)
{
	RIG;

	for (int i = 0; i < 2; i++) {
		run(&rig, 0, coin, 100, true);
		assert_estimate(run(&rig, 0, coin, 100, true), 0.5);
		run(&rig, 0, long_period, 100, true);
		assert_estimate(run(&rig, 0, long_period, 100, true), 0);
	}
}

static void test_taken_branches_are_enough(void **state)
{
	RIG;

	assert_estimate(run(&rig, 0, coin, 200, false), 0.5);
	assert_estimate(run(&rig, 1, long_period, 200, false), 0);
}

static void test_what_was_learnt_outlives_a_table_and_is_one_user_s(void **state)
{
	RIG;

	run(&rig, 1000, coin, 100, true);
	table_free(EXCHANGE(rig.table, table_new()));
	table_add_object(rig.table, &(struct object){ .kind = OBJECT_VDSO });
	assert_int_equal(run(&rig, 1001, coin, 5, true).n_scored, 0);
	assert_true(run(&rig, 1000, coin, 5, true).n_scored > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_few_windows_are_no_evidence_of_randomness),
		cmocka_unit_test(test_a_long_period_is_known_before_it_has_all_been_seen),
		cmocka_unit_test(test_it_follows_a_change_either_way),
		cmocka_unit_test(test_taken_branches_are_enough),
		cmocka_unit_test(test_what_was_learnt_outlives_a_table_and_is_one_user_s),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
