#include "resolve/count.h"

#include "profile/misses.h"

/* Edges are looked up this many at a time, so that their cache misses overlap. */
#define STRIDE 64
/* A set with fewer edges stays in the cache. */
#define EDGES_WORTH_PREFETCHING 8192

static void add_mark(struct locator *locator, struct located *located, enum stack_end end)
{
	if (!locator->marks)
		locator->marks = table_add_object(locator->open->table,
						  &(struct object){ .kind = OBJECT_MARK });
	located->frames[located->n_frames++] = (struct located_frame){
		.location = location_make(locator->marks, end),
		.is_mark = true,
	};
}

static void add_frame(struct locator *locator, struct located *located, uint64_t address,
		      bool is_kernel)
{
	located->frames[located->n_frames++] = (struct located_frame){
		address,
		is_kernel ? locator_find_kernel(locator, address) : locator_find(locator, address),
	};
}

static void take_chain(struct call_stack *part, struct chain chain)
{
	call_stack_clear(part, chain.is_cut ? STACK_TOO_DEEP : STACK_FRAME_POINTERS);
	for (size_t i = 0; i < chain.n; i++)
		call_stack_add(part, chain.addresses[i] - (i > 0));
}

static void add_part(const struct sample *sample, struct locator *locator, struct located *located,
		     bool is_kernel)
{
	struct call_stack *part = &located->part;

	/* A precise sample's address is earlier than that in the registers. */
	if (sample->kernel == is_kernel) {
		part->addresses[0] = sample->ip;
		part->n = MAX(part->n, 1);
	}
	for (size_t i = 0; i < part->n; i++) {
		if (i > 0 && i == part->gap)
			add_mark(locator, located, STACK_TOO_DEEP);
		add_frame(locator, located, part->addresses[i], is_kernel);
	}
}

static void locate_stack(const struct sample *sample, struct locator *locator,
			 struct located *located)
{
	struct call_stack *part = &located->part;

	located->n_frames = 0;
	if (sample->kernel) {
		take_chain(part, sample->kernel_chain);
		add_part(sample, locator, located, true);
		if (sample->kernel_chain.is_cut)
			add_mark(locator, located, STACK_TOO_DEEP);
	}

	if (sample->user_stack)
		unwind(sample, locator_find_rule, locator, part);
	else
		take_chain(part, sample->user_chain);

	/* A kernel thread has no user stack, nor does a process during exec or exit. */
	if (part->n == 0)
		part->end = sample->kernel_chain.n > 0 && sample->stamp ? STACK_COMPLETE
									: STACK_NOT_RECORDED;
	add_part(sample, locator, located, false);
	located->end = part->end;
}

/* Whether an instruction made the branch, and it stayed in user mode or in the kernel. */
static inline bool is_plain(const struct branch *branch)
{
	const unsigned int types =
		((2U << BRANCH_RET) - 1) | 1U << BRANCH_COND_CALL | 1U << BRANCH_COND_RET;

	return (types >> BRANCH_TYPE(branch->flags) & 1) &
	       !address_is_kernel(branch->from ^ branch->to);
}

/* Goes from the newest branch back, since an edge's `run` ends at the next taken branch. */
static void locate_edges(const struct sample *sample, struct locator *locator,
			 struct located *located)
{
	const struct branch *branches = sample->branches;
	size_t n = MIN(sample->n_branches, SAMPLE_BRANCHES_MAX);
	struct edge *edge = located->room + n;
	uint64_t next_from = 0, flags = 0;

	for (size_t i = n; i-- > 0;) {
		const struct branch branch = branches[i];
		unsigned int kind = branch_kind(&branch);
		uint64_t from, run = 0, cycles = 0;
		struct stretch *target;

		if (branch.from == 0) {
			next_from = 0;
			continue;
		}
		from = locator_find(locator, branch.from);
		target = locator_stretch(locator, branch.to);
		if (kind_is_taken(kind)) {
			uint64_t room = MIN(target->start + target->size - branch.to, EDGE_RUN_MAX);
			uint64_t plain =
				-(uint64_t)is_plain(&branch); /* A mask, to save a branch. */
			uint64_t length = next_from - branch.to;

			run = (length + 1) & plain & -(uint64_t)(length < room);
			next_from = branch.from & plain;
			cycles = BRANCH_CYCLES(branch.flags);
		}
		flags |= branch.flags;
		*--edge = (struct edge){ from, branch.to + target->to_location, .branch = i,
					 .cycles = cycles };
		edge_set_kind_and_run(edge, kind, run);
	}

	located->flags = flags;
	located->edges = edge;
	located->n_edges = located->room + n - edge;
}

void sample_locate(const struct sample *sample, struct locator *locator, struct located *ret)
{
	/* locate_edges() reads them backward, which hardware prefetches badly. */
	prefetch_bytes(sample->branches, sample->n_branches * sizeof(*sample->branches));
	locate_stack(sample, locator, ret);
	locate_edges(sample, locator, ret);
}

static uint32_t push_frame(struct locator *locator, uint32_t parent, struct located_frame frame,
			   bool is_leaf)
{
	struct table *table = locator->open->table;
	uint32_t n_before = table->sites.n, site = table_add_site(table, frame.location);

	/* A known site may come from another process, whose perf map did not name it. */
	if (!frame.is_mark && (site >= n_before || (is_leaf && locator->key.uses_maps)))
		locator_name(locator, frame.address);
	return table_add_frame(table, parent, site);
}

static uint32_t add_stack(struct locator *locator, const struct located *located)
{
	uint32_t stack = 0;

	for (size_t i = located->n_frames; i-- > 0;)
		stack = push_frame(locator, stack, located->frames[i], i == 0);
	return stack;
}

static bool is_call(enum branch_type type)
{
	return type == BRANCH_CALL || type == BRANCH_IND_CALL || type == BRANCH_COND_CALL;
}

static bool is_return(enum branch_type type)
{
	return type == BRANCH_RET || type == BRANCH_COND_RET;
}

/*
 * Sets each edge's `context` by following calls and returns from the sampled stack: forward through
 * a window, and backward through a hardware branch stack.
 */
static void add_contexts(const struct sample *sample, struct locator *locator,
			 struct located *located, uint32_t stack)
{
	struct table *table = locator->open->table;
	uint32_t context = table_frame(table, stack)->parent;
	size_t depth = located->n_frames;

	for (size_t step = 0; step < located->n_edges; step++) {
		struct edge *edge =
			&located->edges[sample->is_window ? step : located->n_edges - 1 - step];
		const struct branch *branch = &sample->branches[edge->branch];
		enum branch_type type =
			kind_is_taken(edge->kind) ? kind_type(edge->kind) : BRANCH_UNKNOWN;
		uint64_t site = sample->is_window
					? branch->from + MAX(BRANCH_LENGTH(branch->flags), 1) - 1
					: branch->to - 1;

		edge->context = context;
		if (sample->is_window ? is_return(type) : is_call(type))
			context = table_frame(table, context)->parent;
		else if ((sample->is_window ? is_call(type) : is_return(type)) &&
			 depth++ < TABLE_DEPTH_MAX)
			context = push_frame(
				locator, context,
				(struct located_frame){ site, locator_find(locator, site) }, false);
		if (sample->is_window)
			edge->context = context;
	}
}

static double measured_miss_share(const struct located *located)
{
	struct misses misses = { .n_branches = located->n_edges };

	if (!(located->flags & BRANCH_MISPREDICTED))
		return 0;
	for (size_t i = 0; i < located->n_edges; i++)
		misses.n_mispredicted += !!(located->edges[i].kind & KIND_MISPREDICTED);
	return misses_time_share(&misses);
}

/* The share of the sample's time that misses took: those that hardware marked, or the model's. */
static double find_misses(const struct sample *sample, struct locator *locator,
			  struct located *located, struct store *store)
{
	struct trace trace = { locator->open->table, locator->series, located->edges,
			       located->n_edges, sample->is_window };

	if (located->n_edges == 0 || located->flags & (BRANCH_MISPREDICTED | BRANCH_PREDICTED))
		return measured_miss_share(located);
	store->predictor = store->predictor ?: predictor_new();
	return store->predictor ? predictor_judge(store->predictor, &trace) : 0;
}

/* Finds or adds @n edges, for which @table has room, and writes a hit for each. */
static void count_stride(struct table *table, struct hit *hits, const struct edge *edges, size_t n)
{
	struct set set = table->edges; /* A copy stays in registers. */
	uint32_t hashes[STRIDE];

	for (size_t i = 0; i < n; i++) {
		hashes[i] = set_hash(&edges[i], EDGE_SHAPE);
		__builtin_prefetch(&set.index[hashes[i] & set.mask]);
	}
	for (size_t i = 0; set.n > EDGES_WORTH_PREFETCHING && i < n; i++)
		__builtin_prefetch((struct edge *)set.items +
				   (set.index[hashes[i] & set.mask] & set.mask));
	for (size_t i = 0; i < n; i++)
		hits[i] = (struct hit){ set_insert(&set, EDGE_SHAPE, &edges[i], hashes[i]),
					edges[i].kind, edges[i].cycles };
	table->edges.n = set.n;
}

static void count_edges(const struct sample *sample, struct locator *locator,
			const struct located *located, struct tally *tally)
{
	struct table *table = locator->open->table;
	uint32_t first_new = table->edges.n;

	for (size_t i = 0; i < located->n_edges; i += STRIDE)
		count_stride(table, tally->hits + tally->n_hits + i, located->edges + i,
			     MIN(STRIDE, located->n_edges - i));
	tally->n_hits += located->n_edges;

	for (uint32_t i = first_new; i < table->edges.n; i++) {
		const struct branch *branch = &sample->branches[table_edge(table, i)->branch];

		locator_name(locator, branch->from);
		locator_name(locator, branch->to);
	}
}

static unsigned int measured_by(const struct sample *sample, uint64_t flags)
{
	return (sample->cpu_ns ? MEASURED_CPU_NS : 0) |
	       (sample->is_window ? MEASURED_NOT_TAKEN : 0) |
	       (flags & (BRANCH_MISPREDICTED | BRANCH_PREDICTED) ? MEASURED_MISPREDICTIONS : 0) |
	       (BRANCH_CYCLES(flags) ? MEASURED_CYCLES : 0) |
	       (BRANCH_SPECULATION(flags) ? MEASURED_SPECULATION : 0);
}

int sample_count(const struct sample *sample, struct locator *locator, struct located *located,
		 struct store *store, int64_t time_ms)
{
	struct tally *tally = store_tally(store, locator->open, locator->series, time_ms);
	struct table *table = locator->open->table;
	uint32_t stack;

	if (*stack_end_frame(located->end))
		add_mark(locator, located, located->end);
	stack = add_stack(locator, located);
	if (!tally || !stack || set_reserve(&table->edges, EDGE_SHAPE, located->n_edges) < 0 ||
	    RESERVE(tally->hits, tally->hits_capacity, tally->n_hits + located->n_edges) < 0)
		return -ENOMEM;

	tally->counts.of[sample->kernel ? COUNT_KERNEL_SAMPLES : COUNT_SAMPLES]++;
	tally->counts.of[COUNT_CPU_NS] += sample->cpu_ns;
	tally->counts.of[COUNT_MISS_NS] +=
		(uint64_t)((double)sample->cpu_ns * find_misses(sample, locator, located, store));
	if (!sample->recording)
		tally->counts.of[COUNT_RUNS] += !EXCHANGE(locator->key.run->was_sampled, true);
	rows_add(&tally->stacks, &table_frame(table, stack)->hint, (struct row){ 1, 0, stack });

	if (store->settings.has_contexts && located->end != STACK_NOT_RECORDED)
		add_contexts(sample, locator, located, stack);
	count_edges(sample, locator, located, tally);

	table->measured |= measured_by(sample, located->flags);
	store->measured |= table->measured;
	store_end_sample(store, locator->open, tally);
	return 0;
}
