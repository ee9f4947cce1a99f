/*
 * measure_windows HZ COMMAND...
 *
 * Samples a command and its children with the loaded BPF program, and prints as JSON why the
 * windows of user mode ended and how long they took. The command's own output is discarded.
 */
#include <err.h>

#include "loaded.h"

struct totals {
	struct window_counts counts;
	uint64_t busy_ns;
};

static void count_window(const struct sample_record *record, void *context)
{
	struct totals *totals = context;

	window_counts_add(&totals->counts, record);
	totals->busy_ns += record->busy_ns;
}

int main(int argc, char **argv)
{
	const struct source_settings settings = { .window_instructions =
							  WINDOW_INSTRUCTIONS_DEFAULT };
	uint64_t hz, load_ns = now_ns(CLOCK_PROCESS_CPUTIME_ID);
	struct totals totals = { 0 };
	struct loaded *loaded;
	int status;

	if (argc < 3 || parse_number(argv[1], 1, 100000, &hz) < 0)
		errx(2, "usage: measure_windows HZ COMMAND...");
	loaded = loaded_new(&settings, count_window, &totals);
	load_ns = now_ns(CLOCK_PROCESS_CPUTIME_ID) - load_ns;
	status = loaded_run(loaded, hz, argv + 2);

	printf("{\"verified\": %u, \"load_ms\": %lu, ", loaded_verified_instructions(loaded),
	       load_ns / NS_PER_MS);
	print_window_counts(&totals.counts, totals.busy_ns);
	printf("}\n");
	loaded_free(loaded);
	return status;
}
