/*
 * Counts a recording file into history at a tenth of its speed, and lets that age by an hour. So
 * six minutes at ten times the rate leave what an hour leaves.
 *
 *   slowed FOLDER stacks|all <RECORDING
 */
#include <sys/mman.h>
#include <sys/stat.h>

#include "../unit/made_store.h"
#include "profile/merge.h"

#define SLOWDOWN 10

struct copy {
	struct made_store *made;
	const struct table *source;
	struct run **runs; /* By the source's series. */
	struct import import;
	uint64_t serial; /* Of the open table that `import` goes into. */
};

static void require(bool condition)
{
	if (!condition)
		abort();
}

static struct run *run_of(struct copy *copy, uint32_t number)
{
	const struct series *series = table_series(copy->source, number);

	if (!copy->runs[number])
		copy->runs[number] =
			made_run(series->pid, 0, table_text(copy->source, series->comm), EPOCH_MS);
	return copy->runs[number];
}

static void count_rows(struct copy *copy, struct tally *tally, enum part part, struct bytes group)
{
	const struct set *ids = part == PART_STACKS ? &copy->source->frames : &copy->source->edges;
	struct row_reader reader = row_reader_make(group, ids->n);
	struct table *table = copy->import.target;

	while (row_reader_next(&reader)) {
		struct row row = { .count = reader.row.count };

		if (part == PART_STACKS) {
			row.id = import_frame(&copy->import, reader.row.id);
			rows_add(&tally->stacks, &table_frame(table, row.id)->hint, row);
		} else {
			row.id = import_edge(&copy->import, reader.row.id);
			rows_add(&tally->edges, &table_edge(table, row.id)->hint, row);
		}
	}
}

/* The store counts the kinds of branches itself, from the edges. */
static void count_totals(struct tally *tally, struct bytes group)
{
	static const enum counter kept[] = { COUNT_SAMPLES, COUNT_KERNEL_SAMPLES, COUNT_CPU_NS,
					     COUNT_MISS_NS };
	struct counts counts = {};

	require(counts_decode(group, &counts));
	for (size_t i = 0; i < ARRAY_SIZE(kept); i++)
		tally->counts.of[kept[i]] += counts.of[kept[i]] * (i < 2 ? 1 : SLOWDOWN);
}

static void count_epoch(struct copy *copy, const struct epoch *epoch, int64_t time_ms)
{
	struct store *store = copy->made->store;
	struct open_table *open = store_open_table(store, 0);
	struct tally *tally = NULL;

	if (EXCHANGE(copy->serial, open->serial) != open->serial || !copy->import.target) {
		import_deinit(&copy->import);
		copy->import = (struct import){ open->table, copy->source };
		require(import_init(&copy->import) == 0);
	}
	for (enum part part = 0; part < N_PARTS; part++) {
		struct bytes groups = buffer_bytes(&epoch->parts[part]), group;
		uint32_t number;

		while (epoch_next_group(&groups, copy->source, &number, &group)) {
			struct run *run = run_of(copy, number);

			tally = store_tally(store, open, open_table_series(open, run, run->comm),
					    time_ms);
			if (part == PART_TOTALS)
				count_totals(tally, group);
			else
				count_rows(copy, tally, part, group);
		}
	}
	import_functions(&copy->import);
	if (tally)
		store_end_sample(store, open, tally);
}

static void read_recording(struct merge *merge, unsigned int parts)
{
	struct merge_rules rules = { .step_ms = MS_PER_S,
				     .parts = parts,
				     .import.drops_contexts = true };
	struct recording_header header;
	struct block_source block;
	struct stat status;
	struct bytes file;

	require(fstat(STDIN_FILENO, &status) == 0 && merge_init(merge, rules) == 0);
	file = (struct bytes){ mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, STDIN_FILENO, 0),
			       status.st_size };
	require(recording_file_read_header(&file, &header) == 0);
	free(header.spans);
	while (recording_file_next_block(&file, &block) > 0)
		require(merge_add_block(merge, block) == 0);
	require(merge_finish(merge) == 0 && merge->table->n_epochs > 0);
}

int main(int argc, char **argv)
{
	CLEANUP(merge_deinit) struct merge merge = {};
	struct copy copy = {};
	int64_t time_ms = EPOCH_MS;

	require(argc == 3);
	read_recording(&merge, streq(argv[2], "all") ? WITH_STACKS | WITH_EDGES : WITH_STACKS);
	copy = (struct copy){ made_store_new(argv[1], time_ms), merge.table,
			      calloc(merge.table->series.n, sizeof(struct run *)) };

	for (size_t i = 0; i < merge.table->n_epochs; i++) {
		const struct epoch *epoch = &merge.table->epochs[i];

		time_ms = EPOCH_MS + SLOWDOWN * (epoch->start_ms - merge.table->epochs[0].start_ms);
		made_store_advance(copy.made, time_ms);
		count_epoch(&copy, epoch, time_ms);
	}
	for (int i = 1; i <= 120; i++)
		made_store_advance(copy.made, time_ms + i * MS_PER_MINUTE);

	import_deinit(&copy.import);
	for (uint32_t i = 0; i < merge.table->series.n; i++)
		run_unref(copy.runs[i]);
	free(copy.runs);
	made_store_free(copy.made);
	return EXIT_SUCCESS;
}
