/*
 * Reads the input as a recording file, and runs every view on it. zstd's checksums would stop
 * nearly every mutation, so an input without the magic is a dictionary's sections and one epoch's
 * parts, uncompressed, with "\xff\xfe" between them.
 */
#include "profile/sections.h"
#include "query/advice.h"
#include "profile/binaries.h"
#include "query/code.h"
#include "findings/findings.h"
#include "query/functions.h"
#include "query/query.h"

#define WITH_ALL (WITH_STACKS | WITH_EDGES)

static void run_views(struct merge *merge)
{
	CLEANUP(profile_deinit) struct profile profile = {};
	CLEANUP(function_list_deinit) struct function_list functions = {};
	CLEANUP(code_view_deinit) struct code_view code = {};
	CLEANUP(findings_deinit) struct findings findings = {};
	CLEANUP(binaries_deinit) struct binaries binaries = {};
	CLEANUP(set_deinit) struct set rows = {};

	if (profile_init(&profile, merge) < 0)
		return;
	if (function_list_init(&functions, &profile) == 0)
		function_list_count(&functions);
	code_view_init(&code, &profile, &(struct code_wanted){ .with_kernel = true });
	findings_init(&findings, &profile, &SELECTION_ALL);
	if (binaries_init(&binaries, &profile) == 0 && binaries.set.n > 1)
		binaries_rows(&binaries, 1, &rows);
	free(advice_for_profile(&profile));
}

static void use_block(struct block_source block)
{
	CLEANUP(merge_deinit) struct merge summed = {}, stepped = {};
	CLEANUP(buffer_deinit) struct buffer out = {};
	struct merge_rules rules = { .parts = WITH_ALL,
				     .weighs_stacks = true,
				     .project = project_to_one };

	if (merge_init(&summed, rules) == 0 && merge_add_block(&summed, block) == 0)
		run_views(&summed);

	rules = (struct merge_rules){ .step_ms = MS_PER_S,
				      .parts = WITH_ALL,
				      .import.hides_kernel = true };
	if (merge_init(&stepped, rules) == 0 && merge_add_block(&stepped, block) == 0 &&
	    merge_finish(&stepped) == 0 && table_prune_functions(stepped.table) == 0)
		block_write(stepped.table, &out);
}

static void take_piece(struct bytes *in, struct buffer *piece)
{
	const uint8_t *end = in->left > 0 ? memmem(in->next, in->left, "\xff\xfe", 2) : NULL;
	size_t size = end ? (size_t)(end - (const uint8_t *)in->next) : in->left;

	buffer_append(piece, bytes_take(in, size, 1), size);
	bytes_take(in, end ? 2 : 0, 1);
}

static void use_pieces(struct bytes in)
{
	CLEANUP(table_freep) struct table *table = table_new();
	CLEANUP(buffer_deinit) struct buffer out = {};
	struct buffer sections[N_SECTIONS] = {};

	if (!table || RESERVE(table->epochs, table->epochs_capacity, 1) < 0)
		return;
	table->epochs[table->n_epochs++] = (struct epoch){ 0, MS_PER_S };
	for (size_t i = 0; i < N_SECTIONS; i++)
		take_piece(&in, &sections[i]);
	for (enum part part = 0; part < N_PARTS; part++)
		take_piece(&in, &table->epochs[0].parts[part]);

	if (sections_decode(table, sections, WITH_ALL) == 0 && block_write(table, &out) == 0)
		use_block((struct block_source){ out.size, out.bytes });
	for (size_t i = 0; i < N_SECTIONS; i++)
		buffer_deinit(&sections[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct bytes file = { data, size };
	struct recording_header header;
	struct block_source block;
	int r = recording_file_read_header(&file, &header);

	free(header.spans);
	if (r == -ENOEXEC)
		use_pieces((struct bytes){ data, size });
	while (r == 0 && recording_file_next_block(&file, &block) > 0)
		use_block(block);
	return 0;
}
