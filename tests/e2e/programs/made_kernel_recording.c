/*
 * Writes a recording file in which one loop of a kernel has run. Its arguments are the loop's start
 * and its branch, as offsets from _stext. The kernel's build id is 20 bytes of 0xab.
 */
#include "profile/epoch.h"
#include "profile/recording_file.h"

int main(int argc, char **argv)
{
	uint32_t start = strtoul(argv[1], NULL, 0), end = strtoul(argv[2], NULL, 0);
	struct table *table = table_new();
	struct tallies tallies = {};
	struct tally *tally =
		tallies_get(&tallies, table_add_series(table, &(struct series){ .pid = 1 }));
	struct object kernel = { .kind = OBJECT_KERNEL,
				 .path = texts_add(&table->texts, "[kernel]"),
				 .build_id.size = BUILD_ID_MAX };
	struct edge edge = { .kind = BRANCH_COND, .run = end - start + 1 };
	struct buffer file = {};

	memset(kernel.build_id.bytes, 0xab, BUILD_ID_MAX);
	edge.from = location_make(table_add_object(table, &kernel), end);
	edge.to = location_make(table_add_object(table, &kernel), start);
	rows_append(&tally->edges, (struct row){ 5000, 0, table_add_edge(table, &edge) });
	rows_append(
		&tally->stacks,
		(struct row){ 100, 0, table_add_frame(table, 0, table_add_site(table, edge.to)) });
	counts_note(&tally->counts, edge.kind, 5000, 0);
	tally->counts.of[COUNT_KERNEL_SAMPLES] = 100;
	tallies_close(&tallies, table, 1000, 2000);

	if (recording_file_write(&(struct recording_header){ .spans = &(struct span){ 1000, 2000 },
							     .n_spans = 1 },
				 table, &file) < 0)
		return 1;
	return fwrite(file.bytes, 1, file.size, stdout) != file.size;
}
