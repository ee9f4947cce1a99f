/*
 * Time that a program spends beside its own work: in the kernel, allocating, and on locks. A sample
 * counts for the outermost of these on its stack, so malloc() owns the page faults within it.
 */
#include <fnmatch.h>

#include "findings/rules.h"

#define PERCENT_MIN 5
#define SAMPLES_MIN 20
#define UNEXPLAINED_PERCENT_MIN 50

enum overhead {
	NO_OVERHEAD,
	ALLOCATION,
	LOCKING,
	SYSTEM_CALL,
	PAGE_FAULTS,
	INTERRUPTS,
	KERNEL, /* Kernel frames that match no sign, or that the caller may not see. */
};

/*
 * Signs: the names of functions that show an overhead, as fnmatch() patterns. In those of system
 * calls, the '*' must come last, and what it matches is the call's name.
 */
static const struct sign {
	const char *pattern;
	enum overhead overhead;
} user_signs[] = {
	{ "*malloc", ALLOCATION },
	{ "*calloc", ALLOCATION },
	{ "*realloc", ALLOCATION },
	{ "*memalign", ALLOCATION },
	{ "aligned_alloc", ALLOCATION },
	{ "free", ALLOCATION },
	{ "cfree", ALLOCATION },
	{ "*libc_free", ALLOCATION },
	{ "_int_free*", ALLOCATION },
	{ "je_arena_*", ALLOCATION },
	{ "je_free*", ALLOCATION },
	{ "je_malloc*", ALLOCATION },
	{ "je_sdallocx*", ALLOCATION },
	{ "je_tcache_*", ALLOCATION },
	{ "mi_free", ALLOCATION },
	{ "tc_delete*", ALLOCATION },
	{ "tc_free*", ALLOCATION },
	{ "tc_new*", ALLOCATION },
	{ "operator new*", ALLOCATION },
	{ "operator delete*", ALLOCATION },
	{ "runtime.mallocgc", ALLOCATION },
	{ "*pthread_mutex_lock", LOCKING },
	{ "*pthread_mutex_trylock", LOCKING },
	{ "*pthread_mutex_unlock", LOCKING },
	{ "*pthread_rwlock_rdlock", LOCKING },
	{ "*pthread_rwlock_wrlock", LOCKING },
	{ "*pthread_rwlock_unlock", LOCKING },
	{ "*pthread_spin_trylock", LOCKING },
	{ "*spin_lock", LOCKING },
	{ "*spinlock", LOCKING },
	{ "*SpinLock::lock()", LOCKING },
	{ "*sched_yield", LOCKING },
	{ "*::lock_contended", LOCKING },
	{ "*.(\\*Mutex).lockSlow", LOCKING },
	{ "s_lock", LOCKING },
}, kernel_signs[] = {
	{ "__x64_sys_*", SYSTEM_CALL },
	{ "__ia32_sys_*", SYSTEM_CALL },
	{ "__arm64_sys_*", SYSTEM_CALL },
	{ "__do_sys_*", SYSTEM_CALL },
	{ "sys_*", SYSTEM_CALL },
	{ "ksys_*", SYSTEM_CALL },
	{ "*_page_fault", PAGE_FAULTS },
	{ "do_mem_abort", PAGE_FAULTS },
	{ "asm_sysvec_*", INTERRUPTS },
	{ "asm_common_interrupt", INTERRUPTS },
	{ "el0_interrupt", INTERRUPTS },
};

/* What a frame's time is spent on, going by the frames from the root down to it. */
struct state {
	uint32_t caller; /* The innermost frame of the program's own before the overhead. */
	uint32_t entry;	 /* The label of the last user function: malloc(), say, or read(). */
	uint32_t cause;	 /* The label that matched a sign. */
	enum overhead overhead;
};

/* The samples of one overhead, or those of them that come from one function. */
struct sum {
	enum overhead overhead;
	uint32_t cause;	 /* The label of the system call; for KERNEL, the `entry`; else 0. */
	uint64_t caller; /* A label, or 0 for all. */

	uint64_t time;
	uint64_t n_samples;
	uint64_t heaviest_time;
	struct state heaviest; /* The state of the heaviest stack, or of the heaviest caller's. */
};

#define SUM_SHAPE SHAPE(struct sum, offsetof(struct sum, time))

static const struct sign *find_sign(const struct label *label)
{
	const struct sign *signs = label->is_kernel ? kernel_signs : user_signs;
	size_t n = label->is_kernel ? ARRAY_SIZE(kernel_signs) : ARRAY_SIZE(user_signs);

	for (size_t i = 0; label->name && i < n; i++)
		if (fnmatch(signs[i].pattern, label->name, 0) == 0)
			return &signs[i];
	return NULL;
}

/* Returns each label's enum overhead, or NULL without memory. */
static uint8_t *find_signs(struct labels *labels, const uint32_t *frame_labels, size_t n_frames)
{
	uint8_t *overheads = malloc(labels->n + 1);

	if (!overheads)
		return NULL;
	memset(overheads, UINT8_MAX, labels->n + 1);
	for (size_t i = 1; i < n_frames; i++) {
		const struct sign *sign;

		if (overheads[frame_labels[i]] != UINT8_MAX)
			continue;
		sign = find_sign(labels_get(labels, frame_labels[i]));
		overheads[frame_labels[i]] = sign ? sign->overhead : NO_OVERHEAD;
	}
	return overheads;
}

static struct state enter_frame(struct subject *subject, struct state state, uint32_t frame,
				uint32_t label, enum overhead sign)
{
	const struct table *table = subject->profile->table;
	uint64_t location = table_frame_location(table, frame);
	const struct object *object = table_object_at(table, location);

	if ((state.overhead != NO_OVERHEAD && state.overhead != KERNEL) ||
	    object->kind == OBJECT_MARK)
		return state;
	if (object->kind == OBJECT_KERNEL)
		return (struct state){ state.caller, state.entry, label, sign ?: KERNEL };
	if (!sign && (object->is_program || !subject_is_system(subject, location)))
		state.caller = frame;
	return (struct state){ state.caller, label, label, sign };
}

static void add_to(struct subject *subject, struct set *sums, uint32_t caller,
		   const struct sum *part)
{
	struct state state = part->heaviest;
	struct sum key = { .overhead = state.overhead, .caller = caller }, *sum;
	uint32_t number;

	if (state.overhead == SYSTEM_CALL)
		key.cause = state.cause;
	else if (state.overhead == KERNEL)
		key.cause = state.entry;
	number = set_add(sums, SUM_SHAPE, &key);
	subject->failed |= number == 0;
	if (number == 0)
		return;
	sum = (struct sum *)sums->items + number;
	sum->time += part->time;
	sum->n_samples += part->n_samples;
	if (part->time > sum->heaviest_time) {
		sum->heaviest_time = part->time;
		sum->heaviest = state;
	}
}

/* Which system call a library function makes, by Boyer and Moore's majority vote. */
struct vote {
	uint32_t cause;
	uint64_t lead;
	uint64_t total;
};

static void vote_add(struct vote *vote, uint32_t cause, uint64_t time)
{
	vote->total += time;
	if (vote->cause == cause)
		vote->lead += time;
	else if (vote->lead >= time)
		vote->lead -= time;
	else
		*vote = (struct vote){ cause, time - vote->lead, vote->total };
}

/*
 * Samples in the kernel's entry and exit code name no system call. This counts them for the call
 * that their library function mostly makes.
 */
static void join_entries(struct subject *subject, struct state *states)
{
	CLEANUP(freep) struct vote *votes = calloc(subject->list.labels.n + 1, sizeof(*votes));

	subject->failed |= !votes;
	if (!votes)
		return;
	FOR_EACH_ROW (&subject->profile->stacks, row)
		if (states[row->id].overhead == SYSTEM_CALL)
			vote_add(&votes[states[row->id].entry], states[row->id].cause,
				 stack_time(row));
	FOR_EACH_ROW (&subject->profile->stacks, row) {
		struct state *state = &states[row->id];
		const struct vote *vote = &votes[state->entry];

		if (state->overhead == KERNEL && vote->lead > vote->total / 2)
			*state = (struct state){ state->caller, state->entry, vote->cause,
						 SYSTEM_CALL };
	}
}

/* Adds up the stacks by overhead and caller. A kernel thread has no caller, and is left out. */
static void add_up_stacks(struct subject *subject, struct set *by_caller)
{
	const struct table *table = subject->profile->table;
	struct labels *labels = &subject->list.labels;
	CLEANUP(freep) uint32_t *frame_labels = calloc(table->frames.n + 1, sizeof(*frame_labels));
	CLEANUP(freep) struct state *states = calloc(table->frames.n + 1, sizeof(*states));
	CLEANUP(freep) uint8_t *signs = NULL;

	for (uint32_t i = 1; frame_labels && i < table->frames.n; i++)
		frame_labels[i] = labels_find(labels, table_frame_location(table, i)).label;
	if (frame_labels && !labels->failed)
		signs = find_signs(labels, frame_labels, table->frames.n);
	if (!signs || !states) {
		subject->failed = true;
		return;
	}

	for (uint32_t i = 1; i < table->frames.n; i++)
		states[i] = enter_frame(subject, states[table_frame(table, i)->parent], i,
					frame_labels[i], signs[frame_labels[i]]);
	join_entries(subject, states);
	FOR_EACH_ROW (&subject->profile->stacks, row) {
		struct state state = states[row->id];

		if (state.caller && state.overhead != NO_OVERHEAD && state.overhead != INTERRUPTS)
			add_to(subject, by_caller, frame_labels[state.caller],
			       &(struct sum){ .time = stack_time(row),
					      .n_samples = row->count,
					      .heaviest = state });
	}
}

static const struct wording {
	const char *kind;
	const char *what;
	const char *advice;
} wordings[] = {
	[ALLOCATION] = { "allocation", "to allocating and freeing memory, as in ",
			 "reuse the memory, or take it for many objects at once. See who allocates" },
	[LOCKING] = { "locking", "to taking locks and spinning on them, as in ",
		      "take the lock less often, hold it for less, or give each thread its own. See "
		      "who takes it" },
	[SYSTEM_CALL] = { "kernel_time", "to the system call ",
			  "make fewer calls, with more work in each. See who makes them" },
	[PAGE_FAULTS] = { "kernel_time", "to page faults, as in ",
			  "keep memory and reuse it, or map it with MAP_POPULATE or huge pages. See "
			  "who touches it first" },
	[KERNEL] = { "kernel_time", "to system calls or page faults in ",
		     "make fewer calls with more work in each, and reuse memory. See the callers" },
};

static void report_sum(struct subject *subject, const struct sum *sum)
{
	struct labels *labels = &subject->list.labels;
	uint64_t location = table_frame_location(subject->profile->table, sum->heaviest.caller);
	uint32_t caller = labels_find(labels, location).label;
	const struct label *cause = labels_get(labels, sum->heaviest.cause);
	const struct label *entry = labels_get(labels, sum->heaviest.entry);
	const struct wording *wording = &wordings[sum->overhead];
	const char *start = sum->overhead == SYSTEM_CALL || sum->overhead == PAGE_FAULTS
				    ? cause->name
				    : entry->name;
	struct report report = {
		wording->kind, false,		(double)sum->time,
		location,      wording->advice, { "stacks", start ? "--callers" : NULL, start }
	};
	struct label what = *entry;

	if (sum->overhead == SYSTEM_CALL)
		what.name = cause->name + strlen(find_sign(cause)->pattern) - 1;
	subject_report(subject, &report,
		       "%.0f%% of the time goes %s%s. %.0f%% of that comes from %s.",
		       subject_percent(subject, report.time), wording->what, show_label(&what).text,
		       100.0 * (double)sum->heaviest_time / (double)sum->time,
		       show_label(labels_get(labels, caller)).text);
}

static void report_kernel_total(struct subject *subject)
{
	const struct counts *total = &subject->profile->total;
	double share = (double)total->of[COUNT_KERNEL_SAMPLES] / (double)counts_all_samples(total);
	struct report report = {
		"kernel_time",
		.time = share * subject->time,
		.advice = subject->selection->sees_all ? "see what the kernel is doing"
						       : "as root, see what the kernel is doing",
		.words = { "stacks" },
	};

	if (100 * share >= UNEXPLAINED_PERCENT_MIN)
		subject_report(subject, &report, "%.0f%% of the time is spent in the kernel.",
			       100 * share);
}

void find_overheads(struct subject *subject)
{
	CLEANUP(set_deinit) struct set by_caller = {}, sums = {};
	size_t n_before = subject->findings->n;

	add_up_stacks(subject, &by_caller);
	for (uint32_t i = 1; i < by_caller.n; i++)
		add_to(subject, &sums, 0, (struct sum *)by_caller.items + i);

	for (uint32_t i = 1; i < sums.n; i++) {
		const struct sum *sum = (struct sum *)sums.items + i;

		if (sum->n_samples >= SAMPLES_MIN &&
		    subject_percent(subject, (double)sum->time) >= PERCENT_MIN)
			report_sum(subject, sum);
	}
	if (subject->findings->n == n_before)
		report_kernel_total(subject);
}
