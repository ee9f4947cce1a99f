/*
 * What `perf script --show-mmap-events -F ip,brstack` prints.
 *
 * perfd keeps counts, not stacks, so the stacks are put together again. A counted branch says where
 * the next one was, and each line is a random walk that uses such counts up. Every branch and every
 * pair of neighbours appears as often as it was seen; longer paths are only plausible.
 */
#include <inttypes.h>

#include "perfctl/formats/format.h"
#include "perfctl/formats/script.h"
#include "perfctl/verb.h"

#define STACK_MAX 256

/* About 400 MB of text. Larger counts are scaled down to it. */
#define BRANCHES_MAX (8 << 20)

/* A branch instruction. Its tickets, from `next` to `end`, each stand for one time it was taken. */
struct site {
	uint64_t from;
	size_t next;
	size_t end;
	/* How many branch stacks start here: times taken, less the ranges that end here. */
	int64_t n_starts;
};

struct walker {
	const struct profile_data *data;
	struct ticket {
		uint32_t arc : 31;
		uint32_t mispredicted : 1;
	} * tickets;
	struct site *sites;
	size_t n_sites;
	unsigned short seed[3];
};

static void walker_deinit(struct walker *walker)
{
	free(walker->tickets);
	free(walker->sites);
}

static int compare_sites(const void *a, const void *b)
{
	return COMPARE(((const struct site *)a)->from, ((const struct site *)b)->from);
}

static struct site *site_after(const struct walker *walker, struct ticket ticket)
{
	struct site key = { .from = walker->data->branches.items[ticket.arc].end };

	if (key.from == NOWHERE)
		return NULL;
	return bsearch(&key, walker->sites, walker->n_sites, sizeof(key), compare_sites);
}

static int walker_init(struct walker *walker, const struct arcs *arcs)
{
	unsigned __int128 total = 0, sum = 0, n_kept;
	size_t n = 0;

	FOR_EACH_ARC (arcs, arc)
		total += arc->count;
	n_kept = MIN(total, BRANCHES_MAX);
	if (n_kept < total)
		cli_note("the counts are scaled down to %d branches in all", BRANCHES_MAX);
	walker->tickets = calloc(n_kept + 1, sizeof(*walker->tickets));
	walker->sites = calloc(arcs->n + 1, sizeof(*walker->sites));
	if (!walker->tickets || !walker->sites)
		return -ENOMEM;

	FOR_EACH_ARC (arcs, arc) {
		size_t first = n, end = (sum += arc->count) * n_kept / MAX(total, 1);
		size_t n_missed = (unsigned __int128)(end - n) * arc->n_mispredicted / arc->count;

		if (arc == arcs->items || arc->from != arc[-1].from)
			walker->sites[walker->n_sites++] = (struct site){ arc->from, n };
		for (; n < end; n++)
			walker->tickets[n] =
				(struct ticket){ arc - arcs->items, n - first < n_missed };
		walker->sites[walker->n_sites - 1].end = n;
		walker->sites[walker->n_sites - 1].n_starts += n - first;
	}
	for (size_t i = 0; i < n; i++) {
		struct site *site = site_after(walker, walker->tickets[i]);

		if (site)
			site->n_starts--;
	}
	return 0;
}

static struct ticket draw(struct walker *walker, struct site *site)
{
	size_t chosen = site->next + nrand48(walker->seed) % (site->end - site->next);

	return EXCHANGE(walker->tickets[chosen], walker->tickets[site->next++]);
}

static void write_stack(struct walker *walker, struct site *site, FILE *file)
{
	const struct profile_data *data = walker->data;
	const struct arc *arcs = data->branches.items;
	unsigned int measured = profile_data_table(data)->measured;
	struct ticket stack[STACK_MAX];
	size_t n = 0;

	do {
		stack[n] = draw(walker, site);
		site = site_after(walker, stack[n++]);
	} while (n < STACK_MAX && site && site->next < site->end);

	fprintf(file, " %16" PRIx64, script_address(data, arcs[stack[n - 1].arc].to));
	while (n-- > 0) {
		const struct arc *arc = &arcs[stack[n].arc];
		char flag = stack[n].mispredicted ? 'M' : 'P';

		fprintf(file, " 0x%" PRIx64 "/0x%" PRIx64 "/%c/-/-/0/%s/- ",
			script_address(data, arc->from), script_address(data, arc->to),
			measured & MEASURED_MISPREDICTIONS ? flag : '-',
			branch_type_name(arc->type, measured) ?: "");
	}
	fputc('\n', file);
}

static int write_perf_script(struct profile_data *data, FILE *file)
{
	CLEANUP(walker_deinit) struct walker walker = { .data = data, .seed = { 1, 2, 3 } };
	int r = walker_init(&walker, &data->branches);

	if (r < 0)
		return r;
	script_write_mappings(data, file);

	/*
	 * Starting at each site `n_starts` times keeps every range. The tickets left then form
	 * closed loops.
	 */
	for (struct site *site = walker.sites; site < walker.sites + walker.n_sites; site++)
		while (site->n_starts-- > 0 && site->next < site->end && !ferror(file))
			write_stack(&walker, site, file);
	for (struct site *site = walker.sites; site < walker.sites + walker.n_sites; site++)
		while (site->next < site->end && !ferror(file))
			write_stack(&walker, site, file);
	return 0;
}

static struct next_step next_for_script(const struct profile_data *data, const char *path)
{
	return profgen_next(data, "--perfscript", path);
}

const struct format format_perf_script = {
	.name = "perf-script",
	.media_type = MEDIA_TEXT,
	.content = CONTENT_BRANCHES,
	.needs_binary = true,
	.needs_lines = true,
	.check = profgen_check,
	.write = write_perf_script,
	.next = next_for_script,
};
