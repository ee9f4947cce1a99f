#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "made_store.h"
#include "profile/bulk.h"
#include "query/roster.h"
#include "resolve/feed.h"

#define N_SEEDS 8
#define N_RUNS 12
#define WITH_ALL (WITH_STACKS | WITH_EDGES)

/* One seed gives one set of samples over @length_ms: of three users' runs, half of them short. */
static uint64_t fill(struct made_store *made, long seed, int64_t length_ms, bool passes_time)
{
	struct run *runs[N_RUNS];
	uint64_t n = 0;

	srand48(seed);
	for (int i = 0; i < N_RUNS; i++) {
		runs[i] = made_run(100 + i, i % 3, i % 4 ? "worker" : "server", EPOCH_MS + i);
		runs[i]->end_ms = i % 2 ? EPOCH_MS + MS_PER_S : 0;
	}
	for (int64_t time_ms = EPOCH_MS; time_ms < EPOCH_MS + length_ms;
	     time_ms += lrand48() % (length_ms / 1000), n++) {
		struct made_sample sample = { runs[lrand48() % N_RUNS], time_ms };

		sample.thread = lrand48() % 2 ? "io" : NULL;
		sample.first_edge = lrand48() % 5000;
		sample.n_edges = lrand48() % 30;
		for (int i = lrand48() % 8; i >= 0; i--)
			sample.stack[i] = 1 + lrand48() % 5;
		if (passes_time)
			made_store_advance(made, time_ms);
		made_store_count(made, &sample);
	}
	for (int i = 0; i < N_RUNS; i++)
		run_unref(runs[i]);
	return n;
}

static uint64_t digest_of(struct made_store *made, struct selection selection)
{
	CLEANUP(profile_deinit) struct profile profile = {};

	assert_int_equal(made_store_profile(made, selection, &profile), 0);
	return profile_digest(&profile);
}

static void test_hits_add_up_to_sorted_rows_and_totals(void **state)
{
	CLEANUP(hit_sums_deinit) struct hit_sums sums = {};
	static struct hit hits[2 * HITS_MAX - 1];
	static struct sum expected[300000];

	for (long seed = 0; seed < N_SEEDS; seed++) {
		struct tally tally = { .hits = hits, .n_hits = ARRAY_SIZE(hits) >> seed };
		uint32_t n_edges = 2 + (ARRAY_SIZE(expected) - 2) * (seed % 3) / 2, last = 0;
		uint64_t n_hits = tally.n_hits, n_in_rows = 0, cycles = 0;

		srand48(seed);
		memset(expected, 0, sizeof(expected));
		for (struct hit *hit = hits; hit < hits + n_hits; hit++) {
			*hit = (struct hit){ 1 + lrand48() % (n_edges - 1),
					     BRANCH_CALL | KIND_MISSED,
					     seed ? lrand48() : UINT16_MAX };
			expected[hit->edge].count++;
			expected[hit->edge].weight += hit->cycles;
			cycles += hit->cycles;
		}
		assert_int_equal(hits_add_up(&tally, &sums, n_edges), 0);
		FOR_EACH_ROW (&tally.edges, row) {
			assert_true(row->id > EXCHANGE(last, row->id));
			assert_int_equal(row->count, expected[row->id].count);
			assert_int_equal(row->weight, expected[row->id].weight);
			n_in_rows += row->count;
		}
		assert_int_equal(n_in_rows, n_hits);
		assert_int_equal(tally.counts.of[COUNT_TYPE + BRANCH_CALL], n_hits);
		assert_int_equal(tally.counts.of[COUNT_CYCLES], cycles);
		rows_deinit(&tally.edges);
	}
}

static uint64_t samples_in_ledger(struct made_store *made, const char *comm, size_t *ret_n_runs)
{
	CLEANUP(roster_deinit) struct roster roster = {};
	struct selection selection = SELECTION_ALL;

	selection.comm = comm;
	store_close_tallies(made->store);
	assert_int_equal(roster_from_ledger(&roster, &made->ledger, &selection), 0);
	*ret_n_runs = roster.n_runs;
	return counts_all_samples(&roster.total);
}

static void test_the_ledger_folds_the_runs_that_it_no_longer_lists(void **state)
{
	CLEANUP(made_store_freep) struct made_store *made = made_store_new(NULL, EPOCH_MS);
	struct run *runs[6];
	size_t n_runs;

	for (size_t i = 0; i < ARRAY_SIZE(runs); i++) {
		runs[i] = made_run(100 + i, 1000, i < 4 ? "cc" : "ld", EPOCH_MS);
		ledger_list(&made->ledger, runs[i]);
		made_store_count(made, &(struct made_sample){ runs[i], EPOCH_MS, .stack = { 1 } });
	}
	store_close_tallies(made->store);
	for (size_t i = 0; i < 3; i++)
		ledger_unlist(&made->ledger, runs[i]);

	/* A sample may come late, and may have its run listed again. */
	made_store_count(made, &(struct made_sample){ runs[0], EPOCH_MS, .stack = { 1 } });
	assert_int_equal(samples_in_ledger(made, "cc", &n_runs), 5);
	assert_int_equal(n_runs, 2);
	ledger_list(&made->ledger, runs[0]);
	assert_int_equal(samples_in_ledger(made, "cc", &n_runs), 5);
	assert_int_equal(n_runs, 3);
	assert_int_equal(samples_in_ledger(made, "ld", &n_runs), 2);
	assert_false(made->ledger.is_partial);
	for (size_t i = 0; i < ARRAY_SIZE(runs); i++)
		run_unref(runs[i]);
}

static void test_listing_a_run_again_takes_back_only_what_was_folded(void **state)
{
	CLEANUP(made_store_freep) struct made_store *made = made_store_new(NULL, EPOCH_MS);
	CLEANUP(run_unrefp) struct run *run = made_run(100, 1000, "cc", EPOCH_MS);
	const struct counts one = { .of[COUNT_SAMPLES] = 1 };
	char long_cgroup[PATH_MAX] = "";

	memset(long_cgroup, 'x', sizeof(long_cgroup) - 1);
	run_describe(run, "cc", NULL, long_cgroup, NULL);
	ledger_add(&made->ledger, run, &one, EPOCH_MS);
	assert_null(made->ledger.folded);

	run_describe(run, "cc", NULL, "/", NULL);
	ledger_add(&made->ledger, run, &one, EPOCH_MS);
	ledger_list(&made->ledger, run);
	assert_int_equal(counts_all_samples(&made->ledger.folded->run.total), 0);
}

static void test_a_late_sample_does_not_list_a_run_that_its_feed_has_dropped(void **state)
{
	CLEANUP(made_store_freep) struct made_store *made = made_store_new(NULL, EPOCH_MS);
	CLEANUP(run_unrefp) struct run *dropped = made_run(100, 1000, "sh", EPOCH_MS);
	CLEANUP(run_unrefp) struct run *kept = made_run(100, 1000, "sh", EPOCH_MS + 1);
	struct feed feed = { .runs = &kept, .n_runs = 1 };

	feed_list_run(&feed, &made->ledger, dropped);
	feed_list_run(&feed, &made->ledger, kept);
	assert_int_equal(made->ledger.n_runs, 1);
	assert_ptr_equal(made->ledger.runs[0], kept);
}

static void test_sealing_and_ageing_lose_nothing(void **state)
{
	for (long seed = 0; seed < N_SEEDS; seed++) {
		CLEANUP(made_store_freep) struct made_store *open = made_store_new(NULL, EPOCH_MS);
		CLEANUP(made_store_freep) struct made_store *aged = made_store_new(NULL, EPOCH_MS);
		int64_t length_ms = MS_PER_MINUTE << 2 * (seed % 7);

		open->caps[CAP_EDGES].limit = INT32_MAX;
		aged->caps[CAP_EDGES].limit = 256 << seed;
		fill(open, seed, length_ms, false);
		fill(aged, seed, length_ms, true);
		assert_int_equal(open->store->catalog.blocks.n, 0);
		assert_int_equal(digest_of(aged, all_history()), digest_of(open, all_history()));

		made_store_advance(aged, EPOCH_MS + length_ms + 3 * MS_PER_DAY);
		assert_null(aged->store->open);
		assert_int_equal(digest_of(aged, all_history()), digest_of(open, all_history()));
	}
}

static void test_totals_equal_the_sum_of_their_rows(void **state)
{
	for (long seed = 0; seed < N_SEEDS; seed++) {
		CLEANUP(made_store_freep) struct made_store *made = made_store_new(NULL, EPOCH_MS);
		CLEANUP(profile_deinit) struct profile profile = {};
		struct selection selection = all_history();
		uint64_t n_samples = 0, cpu_ns = 0;

		fill(made, seed, 3 * MS_PER_HOUR, true);
		selection.range.start_ms = EPOCH_MS + lrand48() % MS_PER_HOUR;
		selection.range.end_ms = selection.range.start_ms + MS_PER_HOUR;
		selection.comm = seed % 2 ? "worker" : NULL;
		made_store_profile(made, selection, &profile);

		FOR_EACH_ROW (&profile.stacks, row) {
			n_samples += row->count;
			cpu_ns += row->weight;
		}
		assert_true(n_samples > 0);
		assert_int_equal(n_samples, counts_all_samples(&profile.total));
		assert_int_equal(cpu_ns, profile.total.of[COUNT_CPU_NS]);
		assert_int_equal(profile_dropped_branches(&profile), 0);
	}
}

static void test_the_order_of_merging_does_not_matter(void **state)
{
	CLEANUP(made_store_freep) struct made_store *made = made_store_new(NULL, EPOCH_MS);
	uint64_t expected;

	made->caps[CAP_EDGES].limit = 256;
	fill(made, 1, MS_PER_MINUTE, true);
	expected = digest_of(made, all_history());

	for (long seed = 0; seed < N_SEEDS; seed++) {
		CLEANUP(query_deinit) struct query query = {};
		CLEANUP(profile_deinit) struct profile profile = {};
		struct snapshot *snapshot = &query.snapshot;

		assert_int_equal(query_init(&query, made->store, &SELECTION_ALL, WITH_ALL), 0);
		assert_true(snapshot->n_items > 20);
		for (size_t i = 1; i < snapshot->n_items; i++) {
			size_t j = lrand48() % (i + 1);

			snapshot->items[i] = EXCHANGE(snapshot->items[j], snapshot->items[i]);
		}
		assert_int_equal(query_profile(&query, WITH_ALL, true, &profile), 0);
		assert_int_equal(profile_digest(&profile), expected);
	}
}

static void test_ranges_that_meet_add_up_to_the_whole(void **state)
{
	CLEANUP(made_store_freep) struct made_store *made = made_store_new(NULL, EPOCH_MS);
	uint64_t n_left = fill(made, 2, 5 * MS_PER_HOUR, true);
	struct selection selection = all_history();

	for (int64_t since_ms = EPOCH_MS; since_ms < EPOCH_MS + 5 * MS_PER_HOUR;
	     since_ms = selection.range.end_ms) {
		CLEANUP(profile_deinit) struct profile profile = {};

		selection.range =
			(struct span){ since_ms, since_ms + (1 + lrand48() % 400) * 10 * MS_PER_S };
		made_store_profile(made, selection, &profile);
		n_left -= counts_all_samples(&profile.total);
	}
	assert_int_equal(n_left, 0);
}

static void test_a_flood_costs_only_its_own_user(void **state)
{
	CLEANUP(made_store_freep) struct made_store *made = made_store_new(NULL, EPOCH_MS);
	CLEANUP(run_unrefp) struct run *quiet = made_run(1, 1000, "quiet", EPOCH_MS);
	CLEANUP(run_unrefp) struct run *flood = made_run(2, 1001, "flood", EPOCH_MS);
	CLEANUP(profile_deinit) struct profile profile = {};
	struct cap *cap = &made->caps[CAP_HISTORY_BYTES];
	struct selection selection = all_history();
	uint64_t before;

	cap->limit = 64 << 10;
	for (uint32_t i = 0; i < 200; i++)
		made_store_count(made, &(struct made_sample){
					       quiet, EPOCH_MS, NULL, { 1 + i }, 20 * i, 20 });
	selection.uid = quiet->uid;
	before = digest_of(made, selection);

	for (int64_t time_ms = EPOCH_MS; time_ms < EPOCH_MS + 20 * MS_PER_MINUTE; time_ms += 20) {
		made_store_advance(made, time_ms);
		made_store_count(made, &(struct made_sample){ flood,
							      time_ms,
							      NULL,
							      { 1 + lrand48() % 900000 },
							      lrand48() % 900000,
							      2 });
		assert_true(cap->used <= cap->limit);
	}
	assert_int_equal(digest_of(made, selection), before);
	selection.uid = flood->uid;
	assert_true(made_store_profile(made, selection, &profile) & GAP_DELETED);
}

static void test_short_processes_do_not_pile_up_open_tallies(void **state)
{
	CLEANUP(made_store_freep) struct made_store *made = made_store_new(NULL, EPOCH_MS);
	CLEANUP(profile_deinit) struct profile profile = {};
	const size_t n_runs = 5000, n_edges = 1000;
	size_t most = 0;

	for (size_t i = 0; i < n_runs; i++) {
		CLEANUP(run_unrefp) struct run *run = made_run(100 + i, 0, "brief", EPOCH_MS);

		made_store_count(made,
				 &(struct made_sample){ run, EPOCH_MS, NULL, { 1 }, 0, n_edges });
		if (made->store->open)
			most = MAX(most, made->store->open->tallies.n_open);
	}
	assert_in_range(most * n_edges * sizeof(struct hit), 1, 4 << 20);
	assert_int_equal(made_store_profile(made, all_history(), &profile), 0);
	assert_int_equal(profile.total.of[COUNT_TAKEN], n_runs * n_edges);
}

static void test_history_older_than_keep_days_goes(void **state)
{
	CLEANUP(made_store_freep) struct made_store *made = made_store_new(NULL, EPOCH_MS);

	fill(made, 3, MS_PER_MINUTE, true);
	made_store_advance(made, EPOCH_MS + 29 * MS_PER_DAY);
	assert_true(made->store->catalog.blocks.n > 0);
	made_store_advance(made, EPOCH_MS + 31 * MS_PER_DAY);
	assert_int_equal(made->store->catalog.blocks.n, 0);
}

static void test_a_step_of_the_clock_loses_nothing(void **state)
{
	static const int64_t steps_ms[] = { 400 * MS_PER_DAY, -400 * MS_PER_DAY, -30 * MS_PER_S };

	for (size_t i = 0; i < ARRAY_SIZE(steps_ms); i++) {
		CLEANUP(made_store_freep) struct made_store *made = made_store_new(NULL, EPOCH_MS);
		CLEANUP(run_unrefp) struct run *run = made_run(1, 0, "late", EPOCH_MS);
		CLEANUP(profile_deinit) struct profile profile = {};
		uint64_t n = fill(made, 4, MS_PER_MINUTE, true);
		int64_t now_ms = EPOCH_MS + MS_PER_MINUTE + steps_ms[i];

		store_advance(made->store, now_ms, steps_ms[i]);
		made_store_count(made, &(struct made_sample){ run, now_ms, NULL, { 1 } });
		made_store_advance(made, now_ms + MS_PER_HOUR);
		made_store_profile(made, SELECTION_ALL, &profile);
		assert_int_equal(counts_all_samples(&profile.total), n + 1);
	}
}

static void remove_folder(const char *folder)
{
	CLEANUP(closedirp) DIR *entries = opendir(folder);

	for (const struct dirent *entry; (entry = readdir(entries));)
		unlinkat(dirfd(entries), entry->d_name, 0);
	assert_int_equal(rmdir(folder), 0);
}

static void test_the_disk_gives_back_what_it_was_given(void **state)
{
	char folder[] = "/tmp/perfd-test-XXXXXX";
	struct made_store *made = made_store_new(mkdtemp(folder), EPOCH_MS);
	uint64_t expected;

	fill(made, 5, 2 * MS_PER_HOUR, true);
	expected = digest_of(made, all_history());
	for (int day = 1; day <= 3; day++) {
		made_store_free(made);
		made = made_store_new(folder, EPOCH_MS + day * MS_PER_DAY);
		assert_null(disk_problem(made->store->disk));
		assert_int_equal(digest_of(made, all_history()), expected);
	}
	assert_int_equal(made->caps[CAP_HISTORY_BYTES].used, 0);
	made_store_free(made);
	remove_folder(folder);
}

static void test_history_ages_after_a_start_with_the_clock_behind(void **state)
{
	char folder[] = "/tmp/perfd-test-XXXXXX";
	struct made_store *made = made_store_new(mkdtemp(folder), EPOCH_MS);
	const int64_t behind_ms = 400 * MS_PER_DAY;

	fill(made, 3, MS_PER_MINUTE, true);
	made_store_free(made);
	made = made_store_new(folder, EPOCH_MS - behind_ms);
	store_advance(made->store, EPOCH_MS + MS_PER_HOUR, behind_ms + MS_PER_HOUR);
	made_store_advance(made, EPOCH_MS + 29 * MS_PER_DAY);
	assert_true(made->store->catalog.blocks.n > 0);
	made_store_advance(made, EPOCH_MS + 31 * MS_PER_DAY);
	assert_int_equal(made->store->catalog.blocks.n, 0);
	made_store_free(made);
	remove_folder(folder);
}

static void test_a_recording_file_holds_the_same(void **state)
{
	CLEANUP(made_store_freep) struct made_store *made = made_store_new(NULL, EPOCH_MS);

	fill(made, 6, 10 * MS_PER_MINUTE, true);
	for (int is_merged = 0; is_merged < 2; is_merged++) {
		CLEANUP(made_store_freep) struct made_store *copy = made_store_new(NULL, EPOCH_MS);
		CLEANUP(block_reader_freep) struct block_reader *reader = NULL;
		CLEANUP(query_deinit) struct query query = {};
		CLEANUP(buffer_deinit) struct buffer out = {};
		struct recording_header header = { .frequency_hz = 99 };
		struct block_source block;
		struct bytes file;

		assert_int_equal(query_init(&query, made->store, &SELECTION_ALL, WITH_ALL), 0);
		assert_int_equal(query_write_file(&query, is_merged, header, &out), 0);
		file = buffer_bytes(&out);
		assert_int_equal(recording_file_read_header(&file, &header), 0);
		free(header.spans);
		assert_int_equal(recording_file_next_block(&file, &block), 1);
		assert_int_equal(block_reader_new(block, 0, &reader), 0);
		assert_int_equal(store_add_block(copy->store, block, block_reader_table(reader)),
				 0);
		assert_int_equal(digest_of(copy, all_history()), digest_of(made, all_history()));
	}
}

/* The snapshot points into a table that sealing and merging would otherwise free. */
static void test_a_snapshot_outlasts_the_merging_of_its_blocks(void **state)
{
	CLEANUP(made_store_freep) struct made_store *made = made_store_new(NULL, EPOCH_MS);
	CLEANUP(profile_deinit) struct profile profile = {};
	CLEANUP(query_deinit) struct query query = {};
	uint64_t n = fill(made, 6, 40 * MS_PER_S, false);
	struct selection selection = all_history();

	store_advance(made->store, EPOCH_MS + MS_PER_MINUTE, 0);
	assert_int_equal(query_init(&query, made->store, &selection, WITH_ALL), 0);
	made_store_advance(made, EPOCH_MS + 2 * MS_PER_MINUTE);
	made_store_advance(made, EPOCH_MS + MS_PER_HOUR);

	assert_int_equal(query_profile(&query, WITH_ALL, false, &profile), 0);
	assert_int_equal(counts_all_samples(&profile.total), n);
}

static void test_a_cap_deletes_counts_before_their_names(void **state)
{
	const struct block_facts facts[] = {
		{ .start_ms = 0, .end_ms = MS_PER_DAY, .stage = STAGE_DAY, .size = 1 },
		{ .start_ms = 0, .end_ms = MS_PER_HOUR, .stage = STAGE_NAMES, .size = 1 },
	};
	CLEANUP(catalog_deinit) struct catalog catalog = {};

	for (size_t i = 0; i < ARRAY_SIZE(facts); i++) {
		CLEANUP(block_unrefp) struct block *block = block_new(&catalog, facts[i]);

		assert_int_equal(catalog_add(&catalog, block), 0);
	}
	for (size_t i = 0; i < ARRAY_SIZE(facts); i++) {
		struct plan plan =
			policy_for_pressure(&catalog, (struct pressure){ .is_urgent = true });

		assert_int_equal(plan.inputs[0]->facts.stage, facts[i].stage);
		assert_int_equal(catalog_delete(&catalog, plan.inputs[0]), 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_hits_add_up_to_sorted_rows_and_totals),
		cmocka_unit_test(test_the_ledger_folds_the_runs_that_it_no_longer_lists),
		cmocka_unit_test(test_listing_a_run_again_takes_back_only_what_was_folded),
		cmocka_unit_test(test_a_late_sample_does_not_list_a_run_that_its_feed_has_dropped),
		cmocka_unit_test(test_sealing_and_ageing_lose_nothing),
		cmocka_unit_test(test_totals_equal_the_sum_of_their_rows),
		cmocka_unit_test(test_the_order_of_merging_does_not_matter),
		cmocka_unit_test(test_ranges_that_meet_add_up_to_the_whole),
		cmocka_unit_test(test_a_flood_costs_only_its_own_user),
		cmocka_unit_test(test_short_processes_do_not_pile_up_open_tallies),
		cmocka_unit_test(test_history_older_than_keep_days_goes),
		cmocka_unit_test(test_a_step_of_the_clock_loses_nothing),
		cmocka_unit_test(test_the_disk_gives_back_what_it_was_given),
		cmocka_unit_test(test_history_ages_after_a_start_with_the_clock_behind),
		cmocka_unit_test(test_a_recording_file_holds_the_same),
		cmocka_unit_test(test_a_snapshot_outlasts_the_merging_of_its_blocks),
		cmocka_unit_test(test_a_cap_deletes_counts_before_their_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
