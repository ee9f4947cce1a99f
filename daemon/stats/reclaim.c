#include "stats/reclaim.h"

#include "protocol.h"

#define COUNT_CLASSES 32

/* An exited process with so few samples has no profile to speak of. */
#define FEW_SAMPLES 4

struct victim {
	double score;
	struct process_stats *stats;
};

/*
 * The rows to give up: all of a class below `count_class`, and about `quota` of that one. The rows
 * of one instruction go together, or those that stay would give it a wrong taken rate, or a single
 * target.
 */
struct cut {
	bool folded;
	unsigned int count_class;
	size_t quota;
	size_t n_sites;
	struct site {
		uint32_t count; /* Of the instructions that hash to it. It saturates. */
		enum {
			SITE_UNDECIDED,
			SITE_STAYS,
			SITE_GOES
		} fate;
	} * sites;
};

static void cut_deinit(struct cut *cut)
{
	free(cut->sites);
}

static struct site *site_of(const struct cut *cut, const struct edge *edge)
{
	uint64_t hash = (edge->from + edge->folded) * 0x9e3779b97f4a7c15 >> 32;

	return &cut->sites[hash * cut->n_sites >> 32];
}

static unsigned int site_class(const struct site *site)
{
	return COUNT_CLASSES - 1 - __builtin_clz(site->count | 1);
}

/* Takes the colder half of the exact rows, or of the folded ones if those are twice as many. */
static int cut_init(struct cut *cut, const struct edge_table *table)
{
	size_t classes[2][COUNT_CLASSES] = {}, n[2] = {};

	cut->n_sites = table->n_rows;
	cut->sites = calloc(cut->n_sites, sizeof(*cut->sites));
	if (!cut->sites)
		return -ENOMEM;

	FOR_EACH_EDGE (table, edge)
		site_of(cut, edge)->count =
			MIN(site_of(cut, edge)->count + edge->count, UINT32_MAX);
	FOR_EACH_EDGE (table, edge) {
		classes[edge->folded][site_class(site_of(cut, edge))]++;
		n[edge->folded]++;
	}
	cut->folded = n[true] > 2 * n[false];
	cut->quota = (n[cut->folded] + 1) / 2;
	while (cut->quota > classes[cut->folded][cut->count_class])
		cut->quota -= classes[cut->folded][cut->count_class++];
	return 0;
}

static bool cut_takes(struct cut *cut, const struct edge *edge)
{
	struct site *site = site_of(cut, edge);

	if (edge->folded != cut->folded || site_class(site) != cut->count_class)
		return edge->folded == cut->folded && site_class(site) < cut->count_class;
	if (site->fate == SITE_UNDECIDED)
		site->fate = cut->quota > 0 ? SITE_GOES : SITE_STAYS;
	cut->quota -= cut->quota > 0 && site->fate == SITE_GOES;
	return site->fate == SITE_GOES;
}

/* Any address in the function that @edge leaves from, and always the same; or 0. */
static uint64_t function_address(const struct edge *edge)
{
	const struct code *code = edge->from_code;
	const struct symbol *symbol = code ? code_find_symbol(code, edge->from) : NULL;

	if (symbol)
		return edge->from - (code_file_offset(code, edge->from) - symbol->start);
	if (code_as_function(code))
		return code->start;
	return code && code_is_loading(code) ? edge->from : 0;
}

static bool apply_cut(struct edge *edge, void *context)
{
	if (!cut_takes(context, edge))
		return true;
	if (edge->folded)
		return false;

	edge->from = function_address(edge);
	edge->to = 0;
	edge->run = 0;
	edge->folded = true;
	edge_set_code(&edge->to_code, NULL);
	return true;
}

static size_t n_rows(const struct process_stats *own)
{
	return own->edges.n_rows + own->waiting.n_rows;
}

static void shrink(struct stats *stats, struct process_stats *own)
{
	struct process *process = own->process;
	CLEANUP(cut_deinit) struct cut cut = {};

	if (own->waiting.n_rows > own->edges.n_rows)
		stats_settle(stats, process, false);
	if (own->edges.n_rows <= 1 ||
	    (process->exited && counts_all_samples(&own->tally.total) <= FEW_SAMPLES) ||
	    cut_init(&cut, &own->edges) < 0) {
		stats_drop_edges(stats, process);
		return;
	}

	edge_table_rewrite(&own->edges, &stats->processes->caps[CAP_EDGES], apply_cut, &cut);
	if (process->exited)
		edge_table_compact(&own->edges);
	process_maps_sweep(process->maps);
}

static int compare_victims(const void *a, const void *b)
{
	return COMPARE(((const struct victim *)b)->score, ((const struct victim *)a)->score);
}

/*
 * Exited processes give way while they hold over a quarter of the rows: first those with many rows
 * to a sample, and long gone. After that, the largest tables do.
 */
static size_t rank_victims(const struct stats *stats, struct victim *victims)
{
	uint64_t now = stats->tally.history.last_second;
	struct process_stats *own;
	size_t n_exited_rows = 0, n = 0;
	bool exited_only;

	DL_FOREACH (stats->detailed, own)
		n_exited_rows += own->process->exited ? n_rows(own) : 0;
	exited_only = n_exited_rows > stats->processes->caps[CAP_EDGES].limit / 4;

	DL_FOREACH (stats->detailed, own) {
		double age = now - MIN(now, own->tally.history.last_second) + 1;
		double n_samples = counts_all_samples(&own->tally.total) + 1;

		if (!exited_only)
			victims[n++] = (struct victim){ n_rows(own), own };
		else if (own->process->exited)
			victims[n++] = (struct victim){ n_rows(own) * age / n_samples, own };
	}
	qsort(victims, n, sizeof(*victims), compare_victims);
	return n;
}

void stats_reclaim_edges(struct stats *stats)
{
	struct cap *cap = &stats->processes->caps[CAP_EDGES];
	uint64_t goal = cap->limit - cap->limit / 8;
	CLEANUP(freep) struct victim *victims = NULL;
	struct process_stats *own;
	size_t n;

	cap->reached++;
	DL_COUNT(stats->detailed, own, n);
	victims = calloc(n + 1, sizeof(*victims));

	while (cap->used > goal && stats->detailed) {
		if (!victims) {
			shrink(stats, stats->detailed);
			continue;
		}
		n = rank_victims(stats, victims);
		for (size_t i = 0;
		     i < n && cap->used > goal && victims[i].score >= victims[0].score / 4; i++)
			shrink(stats, victims[i].stats);
	}
}

void stats_reclaim_buckets(struct stats *stats)
{
	struct cap *cap = &stats->processes->caps[CAP_HISTORY_BUCKETS];
	uint64_t goal = cap->limit - cap->limit / 8;
	struct process *process;

	cap->reached++;
	while (cap->used > goal) {
		size_t longest = 0;

		DL_FOREACH (stats->processes->all, process)
			if (process->stats)
				longest = MAX(longest, process->stats->tally.history.n_buckets);
		if (longest == 0) {
			history_halve(&stats->tally.history, cap);
			return;
		}

		DL_FOREACH (stats->processes->all, process)
			if (cap->used > goal && process->stats &&
			    process->stats->tally.history.n_buckets > longest / 2)
				history_halve(&process->stats->tally.history, cap);
	}
}

static void age_comms(struct stats *stats, uint64_t now)
{
	struct comm_stats *entry, *next;

	HASH_ITER (hh, stats->comms, entry, next) {
		if (entry->last_second + PERFD_WINDOW_MAX_S >= now)
			continue;
		HASH_DEL(stats->comms, entry);
		free(entry);
		stats->processes->caps[CAP_METRIC_COMMS].used--;
	}
}

static bool is_crowded(const struct cap *cap)
{
	return cap->used > cap->limit / 2;
}

void stats_age(struct stats *stats, uint64_t time_ns)
{
	struct process_table *table = stats->processes;
	uint64_t now = time_ns / NS_PER_S;
	struct process *process;

	DL_FOREACH (table->all, process)
		if (process->stats)
			history_age(&process->stats->tally.history,
				    &table->caps[CAP_HISTORY_BUCKETS], now);

	/* Edges keep their symbols in memory, which running processes need more. */
	DL_FOREACH2 (table->exited, process, queue_next) {
		if (!is_crowded(&table->caps[CAP_SYMBOL_BYTES]) &&
		    process->exit_ns + PERFD_WINDOW_MAX_S * NS_PER_S > time_ns)
			break;
		if (!process->stats || !process->stats->prev)
			continue;
		stats_drop_edges(stats, process);
		if (is_crowded(&table->caps[CAP_SYMBOL_BYTES]))
			modules_tidy(stats->modules, time_ns, 0);
	}
	age_comms(stats, now);
}
