/*
 * Writes a recording file of made-up samples, for tests that need exact stacks. Each line of
 * standard input, in the order of time, has these fields with tabs between them:
 *
 *     TIME_MS PID RUN_MS UID COMM THREAD CGROUP SAMPLES BRANCHES STACK
 *
 * A stack is frames with ";" between them, outermost first. A frame is MODULE`NAME. Whatever
 * follows a "#" in a name only makes it another function. The branches have no edges.
 */
#include "base/hash.h"
#include "profile/epoch.h"
#include "profile/recording_file.h"

#define FUNCTION_BYTES 64
#define SAMPLE_NS (10 * NS_PER_MS)

static struct table *table;
static struct texts spellings;

static uint32_t add_frame(uint32_t parent, char *name)
{
	uint32_t offset = texts_add(&spellings, name) * FUNCTION_BYTES;
	const char *module = strsep(&name, "`");
	struct object object = {
		.kind = streq(module, "[kernel]") ? OBJECT_KERNEL : OBJECT_FILE,
		.path = texts_add(&table->texts, module),
		.ctime_ns = hash_bytes(module, strlen(module), 0),
	};
	struct function function = {
		.location = location_make(table_add_object(table, &object), offset),
		.size = FUNCTION_BYTES,
		.rank = RANK_SYMBOL,
	};

	table_add_function(table, function, strsep(&name, "#"));
	return table_add_frame(table, parent, table_add_site(table, function.location));
}

static int64_t take_number(char **line)
{
	return strtoll(strsep(line, "\t"), NULL, 10);
}

static uint32_t take_text(char **line)
{
	return texts_add(&table->texts, strsep(line, "\t"));
}

static void add_line(struct tallies *tallies, char *line)
{
	struct series series = { .pid = take_number(&line) };
	struct tally *tally;
	uint64_t n_samples, n_branches;
	uint32_t stack = 0;

	series.start_ms = series.run_ms = take_number(&line);
	series.uid = series.owner = take_number(&line);
	series.comm = take_text(&line);
	series.thread = take_text(&line);
	series.cgroup = take_text(&line);
	n_samples = take_number(&line);
	n_branches = take_number(&line);
	while (line)
		stack = add_frame(stack, strsep(&line, ";"));

	tally = tallies_get(tallies, table_add_series(table, &series));
	rows_append(&tally->stacks, (struct row){ n_samples, 0, stack });
	tally->counts.of[table_is_kernel(table, table_frame_location(table, stack))
				 ? COUNT_KERNEL_SAMPLES
				 : COUNT_SAMPLES] += n_samples;
	tally->counts.of[COUNT_CPU_NS] += n_samples * SAMPLE_NS;
	counts_note(&tally->counts, BRANCH_COND, n_branches, 0);
	table->flags |= n_branches > 0 ? TABLE_NO_EDGES : 0;
}

int main(void)
{
	struct tallies tallies = {};
	struct buffer out = {};
	struct span span = {};
	char *line = NULL;
	size_t size;

	table = table_new();
	table->measured = MEASURED_CPU_NS;
	while (getline(&line, &size, stdin) > 0) {
		char *rest = line;
		int64_t second_ms = take_number(&rest) / MS_PER_S * MS_PER_S;

		if (span.end_ms && second_ms >= span.end_ms)
			tallies_close(&tallies, table, span.end_ms - MS_PER_S, span.end_ms);
		span = (struct span){ span.start_ms ?: second_ms, second_ms + MS_PER_S };
		add_line(&tallies, strsep(&rest, "\n"));
	}
	tallies_close(&tallies, table, span.end_ms - MS_PER_S, span.end_ms);

	if (recording_file_write(&(struct recording_header){ 100, 1, .spans = &span, 1 }, table,
				 &out) < 0)
		return EXIT_FAILURE;
	return fwrite(out.bytes, out.size, 1, stdout) == 1 ? EXIT_SUCCESS : EXIT_FAILURE;
}
