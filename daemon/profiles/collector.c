#include "profiles/collector.h"

#define N_SPANS 4
#define QUEUE_ROWS 32

/* A mapping, and where its counts go. */
struct span {
	uint64_t start;
	uint64_t size;
	uint64_t offset;	 /* Of `start`, in the file. */
	const struct code *code; /* NULL where nothing is known to be mapped. */
	struct profile *profile; /* NULL unless it is a file's. */
};

/* Rows wait here while their slots are being fetched, so that their cache misses overlap. */
struct row_queue {
	size_t n;
	struct profile *profiles[QUEUE_ROWS];
	struct profile_row rows[QUEUE_ROWS];
};

/* The state of one sample. Most stay within a mapping or two. */
struct walk {
	struct collector *collector;
	struct account *account;
	struct process *process;
	uint64_t time_ns;
	struct span spans[N_SPANS];
	size_t n_spans;
	struct row_queue *queue;
};

/* An address as a profile knows it. */
struct site {
	struct profile *profile;
	uint32_t offset;
};

void collector_init(struct collector *collector, struct cap *cap, struct modules *modules,
		    struct map_context *maps)
{
	profile_store_init(&collector->store, cap, modules->processes->live);
	collector->jit = (struct jit_queue){ .store = &collector->store, .maps = maps };
	collector->modules = modules;
}

void collector_deinit(struct collector *collector)
{
	jit_queue_flush(&collector->jit);
	profile_store_deinit(&collector->store);
}

static bool is_file(const struct code *code)
{
	return code->kind == CODE_FILE ||
	       (code->kind == CODE_MEMFD && code->module && code->module->table);
}

static const struct span *add_span(struct walk *walk, uint64_t address)
{
	static const struct span unmapped;
	struct process *process = walk->process;
	const struct mapping *mapping = address_space_find(process->space, address);
	struct span *span;

	if (!mapping)
		return &unmapped;

	span = &walk->spans[walk->n_spans++ % N_SPANS];
	*span = (struct span){ mapping->start, mapping->end - mapping->start,
			       code_file_offset(mapping->code, mapping->start), mapping->code };
	modules_need(walk->collector->modules, process, mapping->code, walk->time_ns);
	if (is_file(span->code) && span->offset < OFFSET_ELSEWHERE &&
	    span->size < OFFSET_ELSEWHERE - span->offset)
		span->profile = account_file_profile(walk->account, mapping->code);

	if (span->profile) {
		span->profile->updated_ns = walk->time_ns;
		if (!span->profile->is_program && process->exe)
			span->profile->is_program = streq(process->exe, span->code->path);
	}
	return span;
}

/* Valid until the next call. */
static inline const struct span *find_span(struct walk *walk, uint64_t address)
{
	for (size_t i = 0; i < N_SPANS; i++)
		if (address - walk->spans[i].start < walk->spans[i].size)
			return &walk->spans[i];
	return add_span(walk, address);
}

static inline struct site find_site(struct walk *walk, uint64_t address)
{
	const struct span *span = find_span(walk, address);

	return (struct site){ span->profile, address - span->start + span->offset };
}

static void drain(struct row_queue *queue)
{
	for (size_t i = 0; i < queue->n; i++)
		profile_add_row(queue->profiles[i], queue->rows[i]);
	queue->n = 0;
}

static inline void add_to(struct row_queue *queue, struct profile *profile, struct profile_row row)
{
	profile->n_branches += row_count(&row);
	row_table_prefetch(&profile->rows, &row);
	queue->profiles[queue->n] = profile;
	queue->rows[queue->n++] = row;
	if (queue->n == QUEUE_ROWS)
		drain(queue);
}

/* @next is the taken branch that followed @branch, or NULL if that is unknown. */
static inline void add_branch(struct walk *walk, const struct branch *branch,
			      const struct branch *next, uint64_t count)
{
	struct site from = find_site(walk, branch->from);
	const struct span *span = find_span(walk, branch->to);
	uint64_t into = branch->to - span->start, run = 0, type = BRANCH_TYPE(branch->flags);
	bool missed = branch->flags & BRANCH_MISPREDICTED;

	if (next && next->from - branch->to < MIN(ROW_RUN_MAX, span->size - into))
		run = next->from - branch->to + 1;

	if (from.profile != span->profile) {
		if (from.profile)
			add_to(walk->queue, from.profile,
			       row_make(from.offset, OFFSET_ELSEWHERE, 0, type, missed, count));
		from.offset = OFFSET_ELSEWHERE;
	}
	if (span->profile)
		add_to(walk->queue, span->profile,
		       row_make(from.offset, span->offset + into, run, type, missed, count));
}

/* Whether an instruction of the program made the branch, and it stayed in user mode. */
static inline bool is_programs_own(const struct branch *branch)
{
	unsigned int type = BRANCH_TYPE(branch->flags);

	return branch->from && !address_is_kernel(branch->from | branch->to) &&
	       (type <= BRANCH_RET || type == BRANCH_COND_CALL || type == BRANCH_COND_RET);
}

static void take_branches(struct walk *walk, const struct sample *sample)
{
	const struct branch *last = NULL;

	for (size_t i = 0; i < sample->n_branches; i++) {
		const struct branch *branch = &sample->branches[i];

		if ((branch->flags & BRANCH_NOT_TAKEN) ||
		    BRANCH_SPECULATION(branch->flags) == SPECULATION_WRONG_PATH)
			continue;
		if (!is_programs_own(branch))
			branch = NULL;
		if (last)
			add_branch(walk, last, branch, 1);
		last = branch;
	}
	if (last)
		add_branch(walk, last, NULL, 1);
}

static void take_counted_branches(struct walk *walk, const struct sample *sample)
{
	for (size_t i = 0; i < sample->n_counted; i++) {
		const struct branch *branch = &sample->counted[i].branch;
		const struct branch *next = &sample->counted[i].next;

		if (BRANCH_SPECULATION(branch->flags) != SPECULATION_WRONG_PATH &&
		    is_programs_own(branch))
			add_branch(walk, branch, is_programs_own(next) ? next : NULL,
				   sample->counted[i].count);
	}
}

static bool may_be_jit(const struct process *process, const struct code *code)
{
	if (!code)
		return process_maps_in_use(process->maps);
	return code->kind == CODE_ANONYMOUS || code->kind == CODE_MEMFD;
}

static void take_address(struct walk *walk, const struct sample *sample)
{
	const struct span *span = sample->kernel ? NULL : find_span(walk, sample->ip);
	const char *place = !span ? "[kernel]" : span->code ? span->code->path : "[unknown]";

	/* Always-on sampling sees to that for its own samples. */
	if (span && !span->code && sample->recording)
		process_scan(walk->process, sample->time_ns);

	if (span && span->profile)
		profile_add_sample(span->profile, find_site(walk, sample->ip).offset,
				   1 + sample->n_repeats, sample->cpu_ns, sample->time_ns);
	else if (span && may_be_jit(walk->process, span->code))
		jit_queue_add(&walk->collector->jit, walk->process, sample);
	else
		profile_add_sample(account_named_profile(walk->account, PROFILE_OTHER, place, NULL),
				   0, 1 + sample->n_repeats, sample->cpu_ns, sample->time_ns);
}

void collector_take_sample(struct collector *collector, struct process *process,
			   const struct sample *sample)
{
	struct profile_store *store = &collector->store;
	struct row_queue queue;
	struct walk walk = {
		.queue = &queue,
		.collector = collector,
		.account = profile_store_account(store, account_key_of(process)),
		.process = process,
		.time_ns = sample->time_ns,
	};

	if (!walk.account)
		return;
	queue.n = 0;
	take_branches(&walk, sample);
	take_counted_branches(&walk, sample);
	take_address(&walk, sample);
	drain(&queue);
	profile_store_thin(store, sample->time_ns);
}

void collector_settle(struct collector *collector, uint64_t time_ns)
{
	jit_queue_end_batch(&collector->jit, time_ns);
	profile_store_settle(&collector->store);
	profile_store_thin(&collector->store, time_ns);
}
