#include "report.h"

#include <inttypes.h>

#include "duration.h"
#include "regions/ticks.h"

uint64_t perfd_report_due_ticks = UINT64_MAX;

static bool reports_at_exit;
static uint64_t period_ticks;

/* A label may come from a program's input, and must not reach a terminal as a command. */
static void print_text(FILE *stream, const char *text)
{
	for (const unsigned char *at = (const void *)text; *at; at++) {
		bool is_c1 = at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0;

		fputc(*at < ' ' || *at == 0x7f || is_c1 ? '?' : *at, stream);
		at += is_c1;
	}
}

static void print_label(FILE *stream, const char *name, const char *location)
{
	print_text(stream, name);
	if (*location) {
		fputs(" (", stream);
		print_text(stream, location);
		fputc(')', stream);
	}
	fputc('\n', stream);
}

static void print_value(FILE *stream, uint64_t value)
{
	if (value == PERFD_UNAVAILABLE)
		fprintf(stream, "%11s ", "unavailable");
	else
		fprintf(stream, "%11" PRIu64 " ", value);
}

static void print_row(FILE *stream, const struct image_row *row)
{
	const struct perfd_totals *totals = &row->totals;
	const uint64_t values[] = { totals->count,  totals->total_ns, totals->self_ns,
				    totals->min_ns, totals->p50_ns,   totals->p90_ns,
				    totals->p99_ns, totals->max_ns };

	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		print_value(stream, values[i]);
	print_label(stream, row->name, row->location);

	for (size_t i = 0; i < row->n_counters; i++) {
		const struct counter_record *counter = &row->counters[i];

		print_value(stream, counter->count);
		print_value(stream, counter->count ? counter->total : PERFD_UNAVAILABLE);
		print_label(stream, counter->name, "");
	}
}

static int compare_rows(const void *left, const void *right)
{
	const struct image_row *a = left, *b = right;

	return COMPARE(b->totals.total_ns, a->totals.total_ns) ?: COMPARE(a->name, b->name);
}

/* Output is gathered and written at once, so that threads and processes do not mix their lines. */
struct text {
	FILE *stream;
	char *bytes;
	size_t size;
};

static bool text_open(struct text *text)
{
	text->stream = open_memstream(&text->bytes, &text->size);
	return text->stream;
}

static int text_send(struct text *text, FILE *stream)
{
	int r = fclose(text->stream) == 0 ? 0 : -ENOMEM;

	if (r == 0 && fwrite(text->bytes, 1, text->size, stream) != text->size)
		r = -EIO;
	free(text->bytes);
	return r;
}

int perfd_timer_report(FILE *stream)
{
	CLEANUP(freep) struct image_header *merged = perfd_arena_merge();
	size_t n_rows = 0;
	CLEANUP(freep) struct image_row *rows = merged ? perfd_image_rows(merged, &n_rows) : NULL;
	struct text text;

	if (rows && n_rows == 0)
		return 0;
	if (!rows || !text_open(&text))
		return -ENOMEM;

	qsort(rows, n_rows, sizeof(*rows), compare_rows);
	fprintf(text.stream, "%11s %11s %11s %11s %11s %11s %11s %11s regions of process %d\n",
		"count", "total_ns", "self_ns", "min_ns", "p50_ns", "p90_ns", "p99_ns", "max_ns",
		getpid());
	for (size_t i = 0; i < n_rows; i++)
		print_row(text.stream, &rows[i]);
	if (merged->dropped)
		fprintf(text.stream, "%11" PRIu64 " %s dropped: too many regions\n",
			merged->dropped, merged->dropped == 1 ? "pass was" : "passes were");
	return text_send(&text, stream);
}

int perfd_timer_totals(const struct perfd_label *label, struct perfd_totals *ret)
{
	CLEANUP(freep) struct image_header *merged = perfd_arena_merge();
	size_t n_rows = 0;
	CLEANUP(freep) struct image_row *rows = merged ? perfd_image_rows(merged, &n_rows) : NULL;

	for (size_t i = 0; label && i < n_rows; i++) {
		if (streq(rows[i].name, label->text) &&
		    streq(rows[i].location, label_location(label->text))) {
			*ret = rows[i].totals;
			return 0;
		}
	}
	return rows ? -ENOENT : -ENOMEM;
}

void perfd_report_init(void)
{
	const char *value = secure_getenv("PERFD_REPORT") ?: "";
	int64_t period_ms;

	if (!*value || streq(value, "0"))
		return;
	if (streq(value, "1") || strcasecmp(value, "exit") == 0) {
		reports_at_exit = true;
	} else if (strcasecmp(value, "each") == 0) {
		perfd_ticks_hz();
		perfd_report_due_ticks = 0;
	} else if (duration_parse(value, MS_PER_S, MS_PER_DAY, &period_ms) == 0) {
		reports_at_exit = true;
		period_ticks = period_ms * perfd_ticks_hz() / MS_PER_S;
		perfd_report_due_ticks = ticks_now() + period_ticks;
	} else {
		fputs("libperfd: PERFD_REPORT must be exit, each, or a period from 1s to 1d; "
		      "the units are " DURATION_UNITS "\n",
		      stderr);
	}
}

void perfd_report_pass(const struct perfd_label *label, uint64_t ticks, uint64_t end_ticks)
{
	uint64_t due_ticks = __atomic_load_n(&perfd_report_due_ticks, __ATOMIC_RELAXED);
	struct text text;

	if (period_ticks) {
		if (end_ticks >= due_ticks &&
		    __atomic_compare_exchange_n(&perfd_report_due_ticks, &due_ticks,
						end_ticks + period_ticks, false, __ATOMIC_RELAXED,
						__ATOMIC_RELAXED))
			perfd_timer_report(stderr);
	} else if (text_open(&text)) {
		fprintf(text.stream, "%11.0f ns  ", (double)ticks * 1e9 / (double)perfd_ticks_hz());
		print_label(text.stream, label->text, label_location(label->text));
		text_send(&text, stderr);
	}
}

void perfd_report_exit(void)
{
	if (reports_at_exit && perfd_timer_report(stderr) == -ENOMEM)
		fputs("libperfd: there was no memory for the regions' totals\n", stderr);
}
