/* Programs whose hot code lies thinly on many pages, which BOLT can pack together. */
#include "findings/rules.h"

#define LINE_SHIFT 6
#define PAGE_SHIFT 12
#define RUN_LINES_MAX 16

/* The hot code is the hottest cache lines that together have this share of the visits. */
#define HOT_SHARE 0.95
/* With fewer visits to the average hot line, the samples have not shown all the hot code yet. */
#define VISITS_MIN 4
/* A first-level instruction TLB has about this many entries. */
#define PAGES_MIN 64
#define FILL_PERCENT_MAX 35

/* A rule of thumb: the share of time that BOLT gains for each doubling past PAGES_MIN / 4 pages. */
#define GAIN_PER_DOUBLING 0.025
#define GAIN_PERCENT_MIN 2

struct line {
	uint64_t location; /* Shifted right by LINE_SHIFT. */
	uint64_t count;
};

#define LINE_SHAPE SHAPE(struct line, sizeof(uint64_t))

static int count_lines(const struct profile *profile, const double *times, struct set *lines)
{
	FOR_EACH_ROW (&profile->edges, row) {
		const struct edge *edge = table_edge(profile->table, row->id);
		uint64_t first = edge->to >> LINE_SHIFT;
		uint64_t last =
			MIN((edge->to + edge->run - 1) >> LINE_SHIFT, first + RUN_LINES_MAX);

		if (edge->run == 0 || times[location_object(edge->to)] == 0)
			continue;
		for (uint64_t line = first; line <= last; line++) {
			uint32_t number = set_add(lines, LINE_SHAPE, &(struct line){ line });

			if (number == 0)
				return -ENOMEM;
			((struct line *)lines->items)[number].count += row->count;
		}
	}
	return 0;
}

static uint32_t object_of(const struct line *line)
{
	return location_object(line->location << LINE_SHIFT);
}

static int compare_lines(const void *left, const void *right)
{
	const struct line *a = left, *b = right;

	return COMPARE(object_of(a), object_of(b)) ?: COMPARE(b->count, a->count);
}

/* @lines are those of one file, hottest first. */
static void judge_file(struct subject *subject, const struct line *lines, size_t n, double time)
{
	const struct table *table = subject->profile->table;
	const struct object *object = table_object(table, object_of(lines));
	struct report report = {
		"page_crossings",
		true,
		.advice =
			"link it with -Wl,--emit-relocs, and have BOLT pack the hot code together",
		.words = { "optimize" },
		.argument = table_text(table, object->path),
	};
	CLEANUP(set_deinit) struct set pages = {};
	uint64_t total = 0, sum = 0;
	size_t n_hot, n_pages, fill;

	for (size_t i = 0; i < n; i++)
		total += lines[i].count;
	for (n_hot = 0; (double)sum < HOT_SHARE * (double)total; sum += lines[n_hot++].count)
		subject->failed |=
			!set_add(&pages, WORD_SHAPE,
				 &(uint64_t){ lines[n_hot].location >> (PAGE_SHIFT - LINE_SHIFT) });
	if (pages.n <= PAGES_MIN || total < VISITS_MIN * n_hot)
		return;

	n_pages = pages.n - 1;
	fill = 100 * n_hot / (n_pages << (PAGE_SHIFT - LINE_SHIFT));
	report.time = time * GAIN_PER_DOUBLING * (31 - __builtin_clz(4 * n_pages / PAGES_MIN));
	if (fill <= FILL_PERCENT_MAX && subject_percent(subject, report.time) >= GAIN_PERCENT_MIN)
		subject_report(
			subject, &report,
			"The hot code of %s is spread over %zu pages, and fills %zu%% of them.",
			show_label(&(struct label){ object_module(table, object) }).text, n_pages,
			fill);
}

/* Returns each object's time; or 0 for what is no file, is the system's, or has too little time. */
static double *add_up_times(const struct subject *subject)
{
	const struct table *table = subject->profile->table;
	double *times = calloc(table->objects.n + 1, sizeof(*times));

	if (!times)
		return NULL;
	FOR_EACH_ROW (&subject->profile->stacks, row)
		times[location_object(table_frame_location(table, row->id))] +=
			(double)stack_time(row);
	for (uint32_t i = 0; i < table->objects.n; i++)
		if (table_object(table, i)->kind != OBJECT_FILE ||
		    subject_percent(subject, times[i]) < GAIN_PERCENT_MIN ||
		    subject_is_system(subject, location_make(i, 0)))
			times[i] = 0;
	return times;
}

void find_scattered_code(struct subject *subject)
{
	CLEANUP(freep) double *times = add_up_times(subject);
	CLEANUP(set_deinit) struct set set = {};
	struct line *lines;

	if (!times || count_lines(subject->profile, times, &set) < 0)
		subject->failed = true;
	if (subject->failed || set.n == 0)
		return;

	lines = set.items;
	qsort(lines + 1, set.n - 1, sizeof(*lines), compare_lines);
	for (size_t start = 1, end = 1; start < set.n; start = end) {
		while (end < set.n && object_of(&lines[end]) == object_of(&lines[start]))
			end++;
		judge_file(subject, lines + start, end - start, times[object_of(&lines[start])]);
	}
}
