#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "made_store.h"
#include "query/functions.h"
#include "query/roster.h"
#include "query/timeline.h"

#define ALICE 1000
#define BOB 1001

/* Alice's server has 3 samples, her setuid helper 5, and Bob's batch job 7. */
static struct made_store *make_machine(void)
{
	struct made_store *made = made_store_new(NULL, EPOCH_MS);
	CLEANUP(run_unrefp) struct run *server = made_run(1, ALICE, "server", EPOCH_MS);
	CLEANUP(run_unrefp) struct run *helper = made_run(2, ALICE, "helper", EPOCH_MS);
	CLEANUP(run_unrefp) struct run *batch = made_run(3, BOB, "batch", EPOCH_MS);

	helper->owner = 0;
	made_store_count(made, &(struct made_sample){ server, EPOCH_MS, NULL, { 1, 2, 1, 3 } });
	made_store_count(made, &(struct made_sample){ server, EPOCH_MS, NULL, { 1, 4, 3 } });
	made_store_count(made,
			 &(struct made_sample){
				 server, EPOCH_MS, "io", { 1, 4, MADE_KERNEL, MADE_KERNEL + 1 } });
	for (int i = 0; i < 5; i++)
		made_store_count(made, &(struct made_sample){ helper, EPOCH_MS, NULL, { 50 } });
	for (int i = 0; i < 7; i++)
		made_store_count(made, &(struct made_sample){
					       batch, EPOCH_MS + i * MS_PER_S, NULL, { 70 } });
	made_store_advance(made, EPOCH_MS + 10 * MS_PER_S);
	return made;
}

static uint64_t count(struct made_store *made, struct selection selection)
{
	CLEANUP(profile_deinit) struct profile profile = {};

	made_store_profile(made, selection, &profile);
	return counts_all_samples(&profile.total);
}

#define ROOT_SELECTS(...) \
	(struct selection) \
	{ \
		.sees_all = true, __VA_ARGS__ \
	}
#define ANY .uid = UID_UNKNOWN

static void test_a_selection_matches_all_that_it_gives(void **state)
{
	CLEANUP(made_store_freep) struct made_store *made = make_machine();

	assert_int_equal(count(made, ROOT_SELECTS(ANY)), 15);
	assert_int_equal(count(made, ROOT_SELECTS(ANY, .pids = { 1, 3 }, .n_pids = 2)), 10);
	assert_int_equal(count(made, ROOT_SELECTS(.uid = ALICE)), 8);
	assert_int_equal(count(made, ROOT_SELECTS(.uid = ALICE, .comm = "batch")), 0);
	assert_int_equal(count(made, ROOT_SELECTS(ANY, .unit = "batch")), 7);
	assert_int_equal(count(made, ROOT_SELECTS(ANY, .cgroup = "/system.slice/")), 15);
	assert_int_equal(count(made, ROOT_SELECTS(ANY, .cgroup = "/system")), 0);
	assert_int_equal(count(made, ROOT_SELECTS(ANY, .thread = "io")), 1);
	assert_int_equal(
		count(made, ROOT_SELECTS(ANY, .range = { EPOCH_MS + 1500, EPOCH_MS + 3000 })), 2);
}

static void test_a_users_profile_holds_nothing_of_others_or_of_the_kernel(void **state)
{
	CLEANUP(made_store_freep) struct made_store *made = make_machine();
	CLEANUP(profile_deinit) struct profile profile = {};
	const struct table *table;

	made_store_profile(made, (struct selection){ ANY, .viewer = ALICE }, &profile);
	table = profile.table;
	assert_int_equal(counts_all_samples(&profile.total), 3);
	assert_true(texts_find(&table->names, "f4"));
	assert_false(texts_find(&table->names, "f50") || texts_find(&table->names, "f70") ||
		     texts_find(&table->names, "f1000000") ||
		     texts_find(&table->texts, "/bin/helper"));
	for (uint32_t i = 1; i < table->objects.n; i++)
		assert_int_equal(table_object(table, i)->address, 0);
}

static uint32_t label_of(const struct labels *labels, const char *name)
{
	for (uint32_t i = 1; i < labels->n; i++)
		if (label_matches(labels_get(labels, i), name, NULL))
			return i;
	fail();
	return 0;
}

static void test_a_recursive_function_counts_each_sample_once(void **state)
{
	CLEANUP(made_store_freep) struct made_store *made = make_machine();
	CLEANUP(profile_deinit) struct profile profile = {};
	CLEANUP(function_list_deinit) struct function_list list = {};
	const struct function_row *row;

	made_store_profile(made, SELECTION_ALL, &profile);
	assert_int_equal(function_list_init(&list, &profile), 0);
	row = &list.rows[label_of(&list.labels, "f1")];
	assert_int_equal(row->n_samples, 0);
	assert_int_equal(row->n_total_samples, 3);
	assert_int_equal(row->total_cpu_ns, 3 * MADE_CPU_NS);
	assert_int_equal(list.rows[label_of(&list.labels, "f3")].cpu_ns, 2 * MADE_CPU_NS);
}

/* Spells the outline of the callers or callees of @name, as "NAME=TOTAL" for each node. */
static void assert_outline(const char *name, bool upward, size_t limit, const char *expected)
{
	CLEANUP(made_store_freep) struct made_store *made = make_machine();
	CLEANUP(profile_deinit) struct profile profile = {};
	CLEANUP(labels_deinit) struct labels labels = {};
	CLEANUP(tree_deinit) struct tree whole = {}, tree = {};
	CLEANUP(freep) uint32_t *order = NULL;
	bool is_chosen[32] = {};
	char text[256] = "";
	size_t n = 0;

	made_store_profile(made, SELECTION_ALL, &profile);
	assert_int_equal(labels_init(&labels, &profile) ?: tree_init(&whole, &labels), 0);
	is_chosen[label_of(&labels, name)] = true;
	assert_int_equal(tree_init_around(&tree, &whole, is_chosen, upward)
				 ?: tree_order(&tree, limit, &order, &n),
			 0);
	for (size_t i = 0; i < n; i++)
		snprintf(text + strlen(text), sizeof(text) - strlen(text), "%s=%d ",
			 labels_get(&labels, tree_node(&tree, order[i])->label)->name,
			 (int)tree_node(&tree, order[i])->n_total_samples);
	assert_string_equal(text, expected);
}

static void test_callers_and_callees_come_heaviest_first(void **state)
{
	assert_outline("f3", true, 100, "f3=2 f1=1 f2=1 f1=1 f4=1 f1=1 ");
	assert_outline("f1", false, 100, "f1=3 f4=2 f3=1 f1000000=1 f1000001=1 f2=1 f1=1 f3=1 ");
	assert_outline("f1", false, 3, "f1=3 f4=2 f2=1 ");
}

static void test_a_coarse_step_is_spread_over_its_range(void **state)
{
	CLEANUP(made_store_freep) struct made_store *made = made_store_new(NULL, EPOCH_MS);
	CLEANUP(run_unrefp) struct run *run = made_run(1, 0, "steady", EPOCH_MS);
	CLEANUP(timeline_deinit) struct timeline timeline = { EPOCH_MS, MS_PER_MINUTE, 20 };
	CLEANUP(query_deinit) struct query query = {};

	for (int64_t time_ms = EPOCH_MS; time_ms < EPOCH_MS + 20 * MS_PER_MINUTE;
	     time_ms += MS_PER_S)
		made_store_count(made, &(struct made_sample){ run, time_ms, NULL, { 1 } });
	made_store_advance(made, EPOCH_MS + 3 * MS_PER_DAY);
	assert_int_equal(made->store->catalog.blocks.items[0]->facts.stage, STAGE_DAY);

	assert_int_equal(query_init(&query, made->store, &SELECTION_ALL, 0)
				 ?: timeline_fill(&timeline, &query),
			 0);
	for (size_t i = 0; i < timeline.n_points; i++)
		assert_int_equal(timeline.points[i].of[COUNT_SAMPLES], 60);
}

static void test_short_runs_fold_into_their_program_and_say_so(void **state)
{
	CLEANUP(made_store_freep) struct made_store *made = made_store_new(NULL, EPOCH_MS);
	CLEANUP(profile_deinit) struct profile profile = {};
	CLEANUP(query_deinit) struct query query = {};
	CLEANUP(roster_deinit) struct roster roster = {};
	CLEANUP(groups_deinit) struct groups groups = {};

	for (pid_t pid = 1; pid <= 100; pid++) {
		CLEANUP(run_unrefp) struct run *run = made_run(pid, 0, "cc1", EPOCH_MS);

		run->end_ms = EPOCH_MS + MS_PER_S;
		made_store_count(made, &(struct made_sample){ run, EPOCH_MS, NULL, { 1 } });
	}
	made_store_advance(made, EPOCH_MS + 3 * MS_PER_DAY);

	assert_int_equal(query_init(&query, made->store, &SELECTION_ALL, 0), 0);
	assert_int_equal(roster_from_query(&roster, &query, false), 0);
	assert_int_equal(roster_finish(&roster), 0);
	assert_int_equal(groups_init(&groups, &roster, BY_COMM), 0);
	assert_int_equal(roster.n_runs, 1);
	assert_int_equal(groups_get(&groups, 1)->n_runs, 100);
	assert_int_equal(count(made, ROOT_SELECTS(ANY, .comm = "cc1")), 100);
	assert_int_equal(
		made_store_profile(made, ROOT_SELECTS(ANY, .pids = { 7 }, .n_pids = 1), &profile),
		GAP_FOLDED);
}

static void test_a_query_past_its_limit_is_refused(void **state)
{
	CLEANUP(made_store_freep) struct made_store *made = make_machine();
	CLEANUP(profile_deinit) struct profile profile = {};
	CLEANUP(query_deinit) struct query query = {};

	assert_int_equal(query_init(&query, made->store, &SELECTION_ALL, WITH_STACKS), 0);
	query.max_bytes = 100;
	assert_int_equal(query_profile(&query, WITH_STACKS, false, &profile), -E2BIG);
}

/* Each minute meets much the same stacks and edges in another order, and ends with a block. */
static struct made_store *make_minutes(void)
{
	struct made_store *made = made_store_new(NULL, EPOCH_MS);
	CLEANUP(run_unrefp) struct run *server = made_run(1, ALICE, "server", EPOCH_MS);
	CLEANUP(run_unrefp) struct run *batch = made_run(3, BOB, "batch", EPOCH_MS);

	srand48(1);
	for (int64_t time_ms = EPOCH_MS; time_ms < EPOCH_MS + 4 * MS_PER_MINUTE; time_ms += 20) {
		struct made_sample sample = { lrand48() % 4 ? server : batch, time_ms,
					      .first_edge = lrand48() % 1000, 3 };

		for (int i = 0, depth = 1 + lrand48() % 7; i < depth; i++)
			sample.stack[i] = (i < 4 ? 1 : MADE_KERNEL) + lrand48() % 5;
		if (time_ms % MS_PER_MINUTE == 0)
			made_store_advance(made, time_ms);
		made_store_count(made, &sample);
	}
	return made;
}

/* Series that stay apart are merged row by row, on one thread. */
static uint64_t plain_digest(struct made_store *made, struct selection selection)
{
	CLEANUP(query_deinit) struct query query = {};
	CLEANUP(merge_deinit) struct merge merge = {};
	CLEANUP(profile_deinit) struct profile profile = {};
	struct merge_rules rules = { .step_ms = MS_PER_DAY, .parts = WITH_STACKS | WITH_EDGES };

	assert_int_equal(query_init(&query, made->store, &selection, rules.parts), 0);
	assert_int_equal(query_merge(&query, rules, &merge) ?: profile_init(&profile, &merge), 0);
	return profile_digest(&profile);
}

static void test_batches_and_shards_change_no_result(void **state)
{
	CLEANUP(made_store_freep) struct made_store *made = make_minutes();
	const struct selection selections[] = {
		SELECTION_ALL,
		{ ANY, .viewer = ALICE },
		ROOT_SELECTS(ANY, .comm = "batch"),
		ROOT_SELECTS(ANY, .range = { EPOCH_MS + 50 * MS_PER_S, EPOCH_MS + 190 * MS_PER_S }),
	};

	FOR_EACH_BLOCK (&made->store->catalog.blocks, block)
		block->facts.dictionary_bytes = 64 << 20;
	for (size_t i = 0; i < ARRAY_SIZE(selections); i++) {
		CLEANUP(profile_deinit) struct profile profile = {};

		made_store_profile(made, selections[i], &profile);
		assert_true(profile.stacks.n > 500 && profile.edges.n > 500);
		assert_int_equal(profile_digest(&profile), plain_digest(made, selections[i]));
	}
}

static void test_shards_do_not_lower_a_querys_limit(void **state)
{
	CLEANUP(made_store_freep) struct made_store *made = make_minutes();
	size_t max_bytes = 0;

	for (int i = 0; i < 2; i++) {
		CLEANUP(profile_deinit) struct profile profile = {};
		CLEANUP(query_deinit) struct query query = {};

		assert_int_equal(query_init(&query, made->store, &SELECTION_ALL, WITH_STACKS), 0);
		query.max_bytes = max_bytes;
		assert_int_equal(query_profile(&query, WITH_STACKS, false, &profile), 0);
		assert_int_equal(counts_all_samples(&profile.total), 12000);
		max_bytes = query.n_bytes;
		FOR_EACH_BLOCK (&made->store->catalog.blocks, block)
			block->facts.dictionary_bytes = 64 << 20;
	}
}

static void test_a_list_of_many_runs_counts_against_the_limit(void **state)
{
	CLEANUP(made_store_freep) struct made_store *made = made_store_new(NULL, EPOCH_MS);
	const size_t n_runs = 1000;

	for (size_t i = 0; i < n_runs; i++) {
		CLEANUP(run_unrefp) struct run *run = made_run(1 + i, ALICE, "brief", EPOCH_MS);

		made_store_count(made, &(struct made_sample){ run, EPOCH_MS, NULL, { 1 } });
	}
	for (size_t bytes_per_run = 700; bytes_per_run <= 1400; bytes_per_run *= 2) {
		CLEANUP(roster_deinit) struct roster roster = {};
		CLEANUP(query_deinit) struct query query = {};

		assert_int_equal(query_init(&query, made->store, &SELECTION_ALL, 0), 0);
		query.max_bytes = n_runs * bytes_per_run;
		assert_int_equal(roster_from_query(&roster, &query, false),
				 bytes_per_run == 700 ? -E2BIG : 0);
	}
}

static void test_of_several_holders_of_a_pid_the_newest_is_chosen(void **state)
{
	CLEANUP(made_store_freep) struct made_store *made = make_machine();
	CLEANUP(run_unrefp) struct run *later = made_run(3, BOB, "later", EPOCH_MS + 9 * MS_PER_S);
	struct selection selection = ROOT_SELECTS(.uid = UID_UNKNOWN, .pids = { 3 }, .n_pids = 1);
	CLEANUP(profile_deinit) struct profile profile = {};
	CLEANUP(query_deinit) struct query query = {};

	made_store_count(made, &(struct made_sample){ later, later->run_ms, NULL, { 1 } });
	assert_int_equal(query_init(&query, made->store, &selection, WITH_STACKS), 0);
	assert_int_equal(query_select_newest(&query), 0);
	assert_int_equal(query_profile(&query, WITH_STACKS, false, &profile), 0);
	assert_int_equal(counts_all_samples(&profile.total), 1);
}

static void test_counts_that_overflow_leave_a_parent_before_its_children(void **state)
{
	CLEANUP(made_store_freep) struct made_store *made = made_store_new(NULL, EPOCH_MS);
	CLEANUP(run_unrefp) struct run *run = made_run(1, ALICE, "huge", EPOCH_MS);
	CLEANUP(profile_deinit) struct profile profile = {};
	CLEANUP(labels_deinit) struct labels labels = {};
	CLEANUP(tree_deinit) struct tree tree = {};
	CLEANUP(freep) uint32_t *order = NULL;
	size_t n;

	for (uint32_t i = 0; i < 4; i++)
		made_store_count(made, &(struct made_sample){ run, EPOCH_MS, NULL, { 1, 2 + i } });
	made_store_profile(made, SELECTION_ALL, &profile);
	for (size_t i = 0; i < profile.stacks.n; i++)
		profile.stacks.items[i].count = UINT64_C(1) << 62;

	assert_int_equal(labels_init(&labels, &profile) ?: tree_init(&tree, &labels), 0);
	assert_int_equal(tree_order(&tree, 100, &order, &n), 0);
	assert_int_equal(n, 5);
	assert_int_equal(tree_node(&tree, order[0])->parent, 0);
}

/* Each process's perf map names the same place in a stripped file. */
static void test_pruning_keeps_the_names_of_its_own_processes_alone(void **state)
{
	CLEANUP(table_freep) struct table *table = table_new();
	uint32_t file = table_add_object(table, &(struct object){ .kind = OBJECT_FILE });
	const pid_t n_processes = 50;

	table_add_site(table, location_make(file, 0x108));
	for (pid_t pid = 1; pid <= n_processes + 1; pid++) {
		struct function function = { location_make(file, 0x100),
					     process_scope(pid, EPOCH_MS), .size = 0x10,
					     .rank = RANK_PERF_MAP };

		if (pid <= n_processes)
			table_add_series(table, &(struct series){ EPOCH_MS, .pid = pid });
		table_add_function(table, function, pid <= n_processes ? "own" : "secret");
		function.location -= 0x10;
		table_add_function(table, function, "unused");
	}
	assert_int_equal(table_prune_functions(table), 0);
	assert_int_equal(table->functions.n, 1 + n_processes);
	assert_int_equal(texts_find(&table->names, "secret") + texts_find(&table->names, "unused"),
			 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_selection_matches_all_that_it_gives),
		cmocka_unit_test(test_a_users_profile_holds_nothing_of_others_or_of_the_kernel),
		cmocka_unit_test(test_a_recursive_function_counts_each_sample_once),
		cmocka_unit_test(test_callers_and_callees_come_heaviest_first),
		cmocka_unit_test(test_a_coarse_step_is_spread_over_its_range),
		cmocka_unit_test(test_short_runs_fold_into_their_program_and_say_so),
		cmocka_unit_test(test_a_query_past_its_limit_is_refused),
		cmocka_unit_test(test_batches_and_shards_change_no_result),
		cmocka_unit_test(test_shards_do_not_lower_a_querys_limit),
		cmocka_unit_test(test_a_list_of_many_runs_counts_against_the_limit),
		cmocka_unit_test(test_of_several_holders_of_a_pid_the_newest_is_chosen),
		cmocka_unit_test(test_counts_that_overflow_leave_a_parent_before_its_children),
		cmocka_unit_test(test_pruning_keeps_the_names_of_its_own_processes_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
