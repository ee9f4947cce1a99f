#include "api/ranking.h"
#include "api/routes.h"
#include "stats/functions.h"

static const char *const sorts[] = { "samples", "branches", "name" };
enum {
	SORT_SAMPLES,
	SORT_BRANCHES,
	SORT_NAME
};

/* Runtimes that write no map unless asked, by a module of theirs. */
static const struct {
	const char *module;
	const char *advice;
} runtimes[] = {
	{ "libjvm.so",
	  "Run `jcmd PID Compiler.perfmap` (Java 17 and later) to name this JVM's code." },
	{ "node", "Start node with --perf-basic-prof to name its JavaScript." },
	{ "libnode.so", "Start node with --perf-basic-prof to name its JavaScript." },
	{ "libcoreclr.so", "Set DOTNET_PerfMapEnabled=1 to name this .NET program's code." },
	{ "beam.smp", "Start Erlang with `+JPperf map` to name its code." },
};

/* Full counts are 300 bytes, so they are added up only for the functions that make the list. */
struct row {
	const struct function *function;
	uint64_t n_samples;
	uint64_t n_branches;
	struct counts *counts;
};

struct listing {
	struct function_index index;
	struct row *rows; /* By the function's number. */
	size_t n_rows, capacity;
	uint32_t *numbers;	 /* Of each edge's function. */
	struct counts remainder; /* What the edges no longer account for. */
	const struct function *unknown;
};

static void listing_deinit(struct listing *listing)
{
	function_index_deinit(&listing->index);
	free(listing->rows);
	free(listing->numbers);
}

static struct row *row_of(struct listing *listing, const struct function *function)
{
	if (!function || RESERVE(listing->rows, listing->capacity, function->number + 1) < 0)
		return NULL;
	if (function->number == listing->n_rows)
		listing->rows[listing->n_rows++] = (struct row){ .function = function };
	return &listing->rows[function->number];
}

static int listing_fill(struct listing *listing, const struct counts *total)
{
	const struct process *process = listing->index.process;
	struct counts seen = { .of[COUNT_CPU_NS] = total->of[COUNT_CPU_NS] };
	struct row *row;

	listing->numbers = calloc(process_n_edges(process) + 1, sizeof(*listing->numbers));
	if (!listing->numbers)
		return -ENOMEM;
	for (size_t i = 0; i < process_n_edges(process); i++) {
		const struct edge *edge = process_edge(process, i);

		row = row_of(listing, function_index_from(&listing->index, edge).function);
		if (!row)
			return -ENOMEM;
		listing->numbers[i] = row->function->number;
		row->n_samples += edge->kind & (KIND_SAMPLE | KIND_KERNEL_SAMPLE) ? edge->count : 0;
		row->n_branches += edge->kind & KIND_OTHER ? 0 : edge->count;
		counts_note(&seen, edge->kind, edge->count, edge->cycles);
	}
	if (memcmp(&seen, total, sizeof(seen)) == 0)
		return 0;

	listing->remainder = *total;
	counts_subtract(&listing->remainder, &seen);
	listing->unknown = function_index_find(&listing->index, NULL, 0).function;
	row = row_of(listing, listing->unknown);
	if (!row)
		return -ENOMEM;
	row->n_samples += counts_all_samples(&listing->remainder);
	row->n_branches += listing->remainder.of[COUNT_TAKEN];
	return 0;
}

static void listing_rank(const struct listing *listing, struct ranking *ranking)
{
	for (size_t i = 0; i < listing->n_rows; i++) {
		const struct row *row = &listing->rows[i];
		bool by_branches = ranking->sort == SORT_BRANCHES;

		ranking_add(ranking,
			    (struct ranked){
				    .name = ranking->sort == SORT_NAME ? row->function->name : NULL,
				    .key = by_branches ? row->n_branches : row->n_samples,
				    .tie = ~(by_branches ? row->n_samples : row->n_branches),
				    .item = row,
			    });
	}
}

static void listing_count(struct listing *listing, const struct ranking *ranking,
			  struct counts *counts)
{
	const struct process *process = listing->index.process;

	if (!listing->rows)
		return;
	for (size_t i = 0; i < ranking->n_rows; i++) {
		const struct function *function =
			((const struct row *)ranking->rows[i].item)->function;

		listing->rows[function->number].counts = &counts[i];
		if (function == listing->unknown)
			counts[i] = listing->remainder;
	}
	for (size_t i = 0; i < process_n_edges(process); i++) {
		const struct edge *edge = process_edge(process, i);
		struct counts *own = listing->rows[listing->numbers[i]].counts;

		if (own)
			counts_note(own, edge->kind, edge->count, edge->cycles);
	}
}

static const char *advice_for(const char *module)
{
	for (size_t i = 0; module && i < ARRAY_SIZE(runtimes); i++)
		if (skip_prefix(module, runtimes[i].module))
			return runtimes[i].advice;
	return NULL;
}

static const char *find_advice(const struct listing *listing)
{
	const struct process *process = listing->index.process;
	const char *advice = NULL;
	bool has_unnamed = false, has_named = false;

	for (size_t i = 0; i < listing->n_rows; i++) {
		const struct function *function = listing->rows[i].function;

		has_unnamed |= function->jit && !function->name;
		has_named |= function->jit && function->name;
		advice = advice ?: advice_for(function->module);
	}
	if (!has_unnamed || has_named || process_maps_in_use(process->maps))
		return NULL;

	for (size_t i = 0; !advice && process->space && i < process->space->n_mappings; i++)
		advice = advice_for(basename(process->space->mappings[i].code->path));
	return advice ?: advice_for(process->comm)
			 ?: "This JIT code has no perf map. `perfctl map list PID` says if one was refused, "
			    "and `perfctl map add PID FILE` merges one.";
}

static void reply_hint(struct reply *reply, const char *advice, pid_t pid)
{
	char hint[256];
	size_t length = 0;
	const char *mark;

	for (; advice && (mark = strstr(advice, "PID")); advice = mark + strlen("PID"))
		length += snprintf(hint + length, sizeof(hint) - length, "%.*s%d",
				   (int)(mark - advice), advice, pid);
	snprintf(hint + length, sizeof(hint) - length, "%s", advice ?: "");
	reply_string(reply, "hint", advice ? hint : NULL);
}

static void reply_row(struct reply *reply, const struct row *row, const struct measured *measured)
{
	reply_begin_row(reply);
	reply_string(reply, "name", row->function->name);
	reply_string(reply, "module", row->function->module);
	reply_bool(reply, "jit", row->function->jit);
	reply_number(reply, "samples", row->counts->of[COUNT_SAMPLES]);
	reply_number(reply, "kernel_samples", row->counts->of[COUNT_KERNEL_SAMPLES]);
	reply_branches(reply, "branches", row->counts, measured);
	reply_end_row(reply);
}

int handle_functions(struct request *request)
{
	struct stats *stats = &request->pipeline->stats;
	struct process *process = request->process;
	struct counts total = process_tally(process)->total;
	CLEANUP(listing_deinit) struct listing listing = {};
	CLEANUP(ranking_deinit) struct ranking ranking = {};
	CLEANUP(freep) struct counts *counts = NULL;
	struct reply *reply = &request->reply;
	int r;

	r = ranking_init(&ranking, request, sorts, ARRAY_SIZE(sorts));
	if (r < 0 || request_waits_for_names(request))
		return r ?: REQUEST_WAIT;

	listing.index = function_index_make(process, !request_owns(request, process));
	counts = calloc(ranking.limit + 1, sizeof(*counts));
	if (!counts || listing_fill(&listing, &total) < 0)
		return -ENOMEM;
	listing_rank(&listing, &ranking);

	reply_number(reply, "pid", process->pid);
	ranking_finish(&ranking, reply);
	reply_samples(reply, &total, &stats->measured);
	reply_branches(reply, "total", &total, &stats->measured);
	reply_hint(reply, find_advice(&listing), process->pid);

	listing_count(&listing, &ranking, counts);
	reply_begin_list(reply, "functions");
	for (size_t i = 0; i < ranking.n_rows; i++)
		reply_row(reply, ranking.rows[i].item, &stats->measured);
	reply_end_list(reply);
	return 0;
}
