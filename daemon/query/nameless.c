#include "query/nameless.h"

/* By object. */
struct file_tally {
	struct nameless_file file;
	const void *last_row;
};

static void take_facts(struct file_tally *tallies, const struct table *table)
{
	for (uint32_t i = 1; i < table->facts.n; i++) {
		const struct fact *fact = table_fact(table, i);
		struct nameless_file *file = &tallies[location_object(fact->location)].file;

		if (fact->kind == FACT_STRIPPED && location_object(fact->location) > 0)
			file->fact = i;
		if (fact->kind == FACT_REFUSED) {
			file->refused_path = table_text(table, fact->text);
			file->refusal = debug_verdict_text(fact->number);
		}
	}
}

/* The tally of the stripped file that @frame lies in, if it has no name there; or NULL. */
static struct file_tally *find_tally(struct file_tally *tallies, struct profile *profile,
				     uint32_t frame)
{
	uint64_t location = table_frame_location(profile->table, frame);
	struct file_tally *tally = &tallies[location_object(location)];
	const struct function *function;

	if (!tally->file.fact)
		return NULL;
	function = profile_function(profile, location);
	return function && function->rank > RANK_BOUNDS ? NULL : tally;
}

static void take_stacks(struct file_tally *tallies, struct profile *profile, bool with_totals)
{
	FOR_EACH_ROW (&profile->stacks, row) {
		struct file_tally *tally = find_tally(tallies, profile, row->id);

		if (tally)
			tally->file.n_samples += row->count;
		for (uint32_t frame = row->id; with_totals && frame;
		     frame = table_frame(profile->table, frame)->parent) {
			tally = find_tally(tallies, profile, frame);
			if (tally && EXCHANGE(tally->last_row, row) != row)
				tally->file.n_total_samples += row->count;
		}
	}
}

static int compare_files(const void *left, const void *right)
{
	const struct nameless_file *a = left, *b = right;

	if (a->n_samples != b->n_samples)
		return COMPARE(b->n_samples, a->n_samples);
	return COMPARE(b->n_total_samples, a->n_total_samples) ?: COMPARE(a->fact, b->fact);
}

int nameless_files_init(struct nameless_files *files, struct profile *profile, bool with_totals)
{
	const struct table *table = profile->table;
	CLEANUP(freep) struct file_tally *tallies = NULL;

	*files = (struct nameless_files){};
	if (table->facts.n <= 1)
		return 0;
	tallies = calloc(table->objects.n, sizeof(*tallies));
	files->items = calloc(table->facts.n, sizeof(*files->items));
	if (!tallies || !files->items)
		return -ENOMEM;

	take_facts(tallies, table);
	take_stacks(tallies, profile, with_totals);
	for (uint32_t i = 1; i < table->objects.n; i++)
		if (tallies[i].file.n_samples > 0 || tallies[i].file.n_total_samples > 0)
			files->items[files->n++] = tallies[i].file;
	qsort(files->items, files->n, sizeof(*files->items), compare_files);
	return 0;
}

void nameless_files_deinit(struct nameless_files *files)
{
	free(files->items);
}

bool stripped_file_debug_path(const struct stripped_file *file, char ret[PATH_MAX])
{
	return debug_path(&file->clues, file->path, DEBUG_BY_BUILD_ID, ret) ||
	       debug_path(&file->clues, file->path, DEBUG_BESIDE, ret);
}
