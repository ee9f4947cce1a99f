/*
 * Each thread has records of its own, so a pass through a region takes no lock and shares no cache
 * line. A thread that ends leaves its records to the next one that starts.
 */
#include <perfd/timer.h>

#include <pthread.h>

#include "report.h"
#include "regions/ticks.h"

#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define COLD __attribute__((cold, noinline))

/* perfd and other threads read the records meanwhile, and must not see a torn value. */
#define STORE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELAXED)

/* Where one thread's records for one label lie. */
struct slot {
	struct totals_record *totals;
	struct octave_record *octaves[OCTAVES];
	struct counter_record **counters;
	size_t n_counters, counters_capacity;
};

struct slots {
	struct slot **by_label;
	size_t n_labels;
	struct slots *next_spare;
};

struct thread {
	/*
	 * The self time of all its passes. Its growth during a pass is the time of the nested
	 * regions.
	 */
	uint64_t self_ticks;
	struct slots slots;
};

static _Thread_local struct thread this_thread;
static struct slots *spare_slots; /* Guarded by the arena's lock. */
static pthread_key_t exit_key;
static bool has_exit_key;

/* A region may end between a failed call and the program's look at errno. */
static void restore_errno(const int *saved)
{
	errno = *saved;
}

#define KEEP_ERRNO CLEANUP(restore_errno) __attribute__((unused)) const int saved_errno = errno

static void leave_slots(void *unused)
{
	struct slots *spare = malloc(sizeof(*spare));

	if (!spare)
		return;
	*spare = EXCHANGE(this_thread.slots, (struct slots){});
	perfd_arena_lock();
	spare->next_spare = EXCHANGE(spare_slots, spare);
	perfd_arena_unlock();
}

static void adopt_slots(void)
{
	CLEANUP(freep) struct slots *spare = NULL;

	perfd_arena_lock();
	if (spare_slots) {
		spare = EXCHANGE(spare_slots, spare_slots->next_spare);
		this_thread.slots = *spare;
	}
	perfd_arena_unlock();
	if (has_exit_key)
		pthread_setspecific(exit_key, &this_thread);
}

static void slots_deinit(struct slots *slots)
{
	for (size_t i = 0; i < slots->n_labels; i++) {
		if (slots->by_label[i])
			free(slots->by_label[i]->counters);
		free(slots->by_label[i]);
	}
	free(slots->by_label);
	*slots = (struct slots){};
}

static void start_child(void)
{
	slots_deinit(&this_thread.slots);
	while (spare_slots) {
		CLEANUP(freep) struct slots *spare = EXCHANGE(spare_slots, spare_slots->next_spare);

		slots_deinit(spare);
	}
	perfd_arena_reset();
	perfd_arena_unlock();
}

/*
 * Before the program's own handlers. Ours then takes the lock after them, and frees it first, so
 * they may run regions, or wait for a thread that does.
 */
__attribute__((constructor(101))) static void watch_forks(void)
{
	pthread_atfork(perfd_arena_lock, perfd_arena_unlock, start_child);
}

static void init(void)
{
	has_exit_key = pthread_key_create(&exit_key, leave_slots) == 0;
	perfd_report_init();
}

/* Runs after the program's own destructors, and when a library that links libperfd is unloaded. */
__attribute__((destructor(101))) static void deinit(void)
{
	if (EXCHANGE(has_exit_key, false))
		pthread_key_delete(exit_key);
	perfd_report_exit();
	perfd_arena_flush();
}

const struct perfd_label *perfd_label_get(const char *name, const char *location)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	KEEP_ERRNO;

	pthread_once(&once, init);
	return name ? perfd_arena_label(name, location ?: "") : NULL;
}

void perfd_timer_flush(void)
{
	KEEP_ERRNO;

	perfd_arena_flush();
}

static struct slot *find_slot(const struct slots *slots, const struct perfd_label *label)
{
	return label->index < slots->n_labels ? slots->by_label[label->index] : NULL;
}

static bool grow_slots(struct slots *slots, size_t n_labels)
{
	size_t n_old = slots->n_labels;

	if (RESERVE(slots->by_label, slots->n_labels, n_labels) < 0)
		return false;
	memset(slots->by_label + n_old, 0, (slots->n_labels - n_old) * sizeof(*slots->by_label));
	return true;
}

static COLD struct slot *make_slot(const struct perfd_label *label)
{
	const struct totals_record empty = { .head.kind = RECORD_TOTALS, .min_ticks = UINT64_MAX };
	KEEP_ERRNO;
	struct slots *slots = &this_thread.slots;
	CLEANUP(freep) struct slot *slot = NULL;

	if (!slots->by_label)
		adopt_slots();
	if (find_slot(slots, label))
		return find_slot(slots, label);

	slot = calloc(1, sizeof(*slot));
	if (!slot || !grow_slots(slots, (size_t)label->index + 1))
		return NULL;
	slot->totals = perfd_arena_append(label, &empty.head, sizeof(empty));
	if (!slot->totals)
		return NULL;
	return slots->by_label[label->index] = TAKE(slot);
}

/* Returns the thread's slot for @label with a record for @octave, or NULL and counts a drop. */
static COLD struct slot *make_octave(const struct perfd_label *label, unsigned int octave)
{
	const struct octave_record empty = { .head = { .kind = RECORD_OCTAVE, .octave = octave } };
	struct slot *slot = make_slot(label);

	if (slot && !slot->octaves[octave])
		slot->octaves[octave] = perfd_arena_append(label, &empty.head, sizeof(empty));
	if (slot && slot->octaves[octave])
		return slot;
	perfd_arena_drop();
	return NULL;
}

static COLD void report_pass(const struct perfd_label *label, uint64_t ticks, uint64_t end_ticks)
{
	KEEP_ERRNO;

	perfd_report_pass(label, ticks, end_ticks);
}

static void add_pass(struct slot *slot, unsigned int octave, uint64_t ticks, uint64_t self_ticks)
{
	uint64_t *step =
		&slot->octaves[octave]->counts[(ticks >> octave_shift(octave)) % OCTAVE_STEPS];
	struct totals_record *totals = slot->totals;

	if (unlikely(ticks < totals->min_ticks))
		STORE(totals->min_ticks, ticks);
	if (unlikely(ticks > totals->max_ticks))
		STORE(totals->max_ticks, ticks);
	STORE(*step, *step + 1);
	STORE(totals->total_ticks, totals->total_ticks + ticks);
	STORE(totals->self_ticks, totals->self_ticks + self_ticks);
	STORE(totals->count, totals->count + 1);
}

void perfd_timer_start(struct perfd_timer *timer, const struct perfd_label *label)
{
	struct thread *thread = &this_thread;

	/* Now rather than at the end, so that perfd finds a process during its first long pass. */
	if (label && unlikely(!find_slot(&thread->slots, label)))
		make_slot(label);
	timer->label = label;
	timer->thread = thread;
	timer->nested_ticks = thread->self_ticks;
	timer->start_ticks = ticks_now();
}

void perfd_timer_stop(struct perfd_timer *timer)
{
	const struct perfd_label *label = TAKE(timer->label);
	struct thread *thread = &this_thread;
	uint64_t nested_ticks, end_ticks, ticks, self_ticks;
	unsigned int octave;
	struct slot *slot;

	if (unlikely(!label))
		return;
	slot = find_slot(&thread->slots, label);
	nested_ticks = timer->thread == thread ? thread->self_ticks - timer->nested_ticks : 0;

	end_ticks = ticks_now();
	ticks = end_ticks - timer->start_ticks;
	/* The thread may have moved to a CPU whose counter is slightly behind. */
	if (unlikely((int64_t)ticks < 0))
		ticks = 0;
	self_ticks = ticks - MIN(nested_ticks, ticks);
	if (timer->thread == thread)
		thread->self_ticks += self_ticks;

	octave = octave_of(ticks);
	if (unlikely(!slot || !slot->octaves[octave]))
		slot = make_octave(label, octave);
	if (slot)
		add_pass(slot, octave, ticks, self_ticks);
	if (unlikely(end_ticks >= __atomic_load_n(&perfd_report_due_ticks, __ATOMIC_RELAXED)))
		report_pass(label, ticks, end_ticks);
}

static struct counter_record *find_counter(struct slot *slot, const struct perfd_label *label,
					   const char *name)
{
	struct counter_record empty = { .head.kind = RECORD_COUNTER }, *counter;

	for (size_t i = 0; i < slot->n_counters; i++)
		if (strncmp(slot->counters[i]->name, name, sizeof(empty.name) - 1) == 0)
			return slot->counters[i];

	if (RESERVE(slot->counters, slot->counters_capacity, slot->n_counters + 1) < 0)
		return NULL;
	snprintf(empty.name, sizeof(empty.name), "%s", name);
	counter = perfd_arena_append(label, &empty.head, sizeof(empty));
	if (counter)
		slot->counters[slot->n_counters++] = counter;
	return counter;
}

void perfd_counted_timer_start(struct perfd_counted_timer *timer, const struct perfd_label *label,
			       const struct perfd_counters *group)
{
	KEEP_ERRNO;

	/* Before the snapshot, so that making the records is not counted. */
	if (label && !find_slot(&this_thread.slots, label))
		make_slot(label);
	timer->group = group;
	perfd_counters_snapshot(group, &timer->before);
	perfd_timer_start(&timer->timer, label);
}

void perfd_counted_timer_stop(struct perfd_counted_timer *timer)
{
	const struct perfd_label *label = timer->timer.label;
	KEEP_ERRNO;
	uint64_t end_ticks = ticks_now();
	struct perfd_snapshot after;
	struct perfd_counts counts;
	struct slot *slot;

	if (!label)
		return;
	perfd_counters_snapshot(timer->group, &after);
	perfd_counters_subtract(&after, &timer->before, &counts);
	/* Moves the start forward, so that the pass's time leaves out the snapshot. */
	timer->timer.start_ticks += ticks_now() - end_ticks;
	perfd_timer_stop(&timer->timer);

	slot = find_slot(&this_thread.slots, label);
	for (size_t i = 0; slot && i < perfd_counters_size(timer->group); i++) {
		struct counter_record *counter =
			find_counter(slot, label, perfd_counters_name(timer->group, i));

		if (counter && counts.values[i] != PERFD_UNAVAILABLE) {
			STORE(counter->total, counter->total + counts.values[i]);
			STORE(counter->count, counter->count + 1);
		}
	}
}
