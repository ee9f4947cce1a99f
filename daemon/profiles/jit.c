#include "profiles/jit.h"

#include "symbols/jit/map_reading.h"

#define WAITING_SAMPLES_MAX (1 << 20)

struct jit_sample {
	uint64_t address;
	uint64_t cpu_ns;
	uint32_t count;
};

struct jit_process {
	struct process *process;
	struct account_key account;
	uint64_t image_ns;
	uint64_t since_ns; /* When the first of the untried samples was taken. */
	bool was_sampled;  /* In this batch. */
	bool saw_exit;
	struct jit_sample *samples;
	size_t n_tried; /* The first so many found no name. */
	size_t n_samples;
	size_t capacity;
	UT_hash_handle hh;
	char program[];
};

static void count(struct jit_queue *queue, const struct jit_process *waiting,
		  const struct jit_sample *sample, const char *name)
{
	struct account *account = profile_store_account(queue->store, waiting->account);

	if (account)
		profile_add_sample(
			account_named_profile(account, PROFILE_JIT, waiting->program, name), 0,
			sample->count, sample->cpu_ns, waiting->since_ns);
	profile_store_thin(queue->store, waiting->since_ns);
}

static void finish(struct jit_queue *queue, struct jit_process *waiting)
{
	for (size_t i = 0; i < waiting->n_samples; i++)
		count(queue, waiting, &waiting->samples[i], NULL);
	queue->n_samples -= waiting->n_samples;
	HASH_DEL(queue->processes, waiting);
	process_unref(waiting->process);
	free(waiting->samples);
	free(waiting);
}

void jit_queue_flush(struct jit_queue *queue)
{
	struct jit_process *waiting, *next;

	HASH_ITER (hh, queue->processes, waiting, next)
		finish(queue, waiting);
}

/* After an exec the maps describe other code, and after a change of owner they are another's. */
static bool is_current(const struct jit_process *waiting)
{
	struct account_key account = account_key_of(waiting->process);

	return waiting->image_ns == waiting->process->image_ns &&
	       memcmp(&account, &waiting->account, sizeof(account)) == 0;
}

static struct jit_process *find_or_add(struct jit_queue *queue, struct process *process)
{
	const char *program = process->exe ?: "";
	struct jit_process *waiting;

	HASH_FIND_PTR(queue->processes, &process, waiting);
	if (waiting && is_current(waiting))
		return waiting;
	if (waiting)
		finish(queue, waiting);

	waiting = calloc(1, sizeof(*waiting) + strlen(program) + 1);
	if (!waiting)
		return NULL;
	waiting->process = process;
	waiting->account = account_key_of(process);
	waiting->image_ns = process->image_ns;
	memcpy(waiting->program, program, strlen(program));
	HASH_ADD_PTR(queue->processes, process, waiting);
	if (HASH_ADDED(waiting))
		process_ref(process);
	else
		free(TAKE(waiting));
	return waiting;
}

void jit_queue_add(struct jit_queue *queue, struct process *process, const struct sample *sample)
{
	struct jit_process *waiting = find_or_add(queue, process);
	struct jit_sample entry = { sample->ip, sample->cpu_ns, 1 + sample->n_repeats };

	if (!waiting)
		return;
	waiting->was_sampled = true;
	if (waiting->n_samples == waiting->n_tried)
		waiting->since_ns = sample->time_ns;
	if (RESERVE(waiting->samples, waiting->capacity, waiting->n_samples + 1) < 0) {
		count(queue, waiting, &entry, NULL);
		return;
	}
	waiting->samples[waiting->n_samples++] = entry;
	if (++queue->n_samples > WAITING_SAMPLES_MAX)
		finish(queue, waiting);
}

static const char *look_up(const struct jit_process *waiting, uint64_t address)
{
	const struct map_function *function =
		code_as_function(process_maps_resolve(waiting->process->maps, NULL, address));

	return function ? name_text(function->names, function->key.name) : NULL;
}

/* Counts those of the samples from @first on that have a name now. */
static void name_samples(struct jit_queue *queue, struct jit_process *waiting, size_t first)
{
	size_t n_kept = first;

	if (!waiting->process->maps || !is_current(waiting))
		return;
	for (size_t i = first; i < waiting->n_samples; i++) {
		const char *name = look_up(waiting, waiting->samples[i].address);

		if (name)
			count(queue, waiting, &waiting->samples[i], name);
		else
			waiting->samples[n_kept++] = waiting->samples[i];
	}
	queue->n_samples -= EXCHANGE(waiting->n_samples, n_kept) - n_kept;
	process_maps_sweep(waiting->process->maps);
}

static void settle(struct jit_queue *queue, struct jit_process *waiting, struct map_news news)
{
	struct process *process = waiting->process;

	if (!news.failed && !(process->maps && process->maps->stuck))
		name_samples(queue, waiting, news.retroactive ? 0 : waiting->n_tried);
	waiting->n_tried = waiting->n_samples;
	if (!queue->is_patient || waiting->n_samples == 0 ||
	    (waiting->saw_exit && !process_maps_is_reading(process->maps)))
		finish(queue, waiting);
}

static void ask_for_maps(struct jit_queue *queue, struct jit_process *waiting)
{
	struct process *process = waiting->process;
	bool was_sampled = EXCHANGE(waiting->was_sampled, false);

	if ((process->exited || process->leader_exited) && !EXCHANGE(waiting->saw_exit, true))
		process_maps_refresh(queue->maps, process, MAP_NEED_LAST);
	else if (was_sampled)
		process_maps_refresh(queue->maps, process, MAP_NEED_JIT_CODE);
}

void jit_queue_end_batch(struct jit_queue *queue, uint64_t time_ns)
{
	struct jit_process *waiting, *next;

	HASH_ITER (hh, queue->processes, waiting, next) {
		if (queue->is_patient)
			ask_for_maps(queue, waiting);
		if (!process_maps_is_reading(waiting->process->maps))
			settle(queue, waiting, (struct map_news){});
		else if (queue->store->live && waiting->since_ns + MAP_LATE_NS < time_ns &&
			 waiting->n_tried < waiting->n_samples)
			settle(queue, waiting, (struct map_news){ .failed = true });
	}
}

void jit_queue_take_news(struct jit_queue *queue, struct process *process, struct map_news news)
{
	struct jit_process *waiting;

	HASH_FIND_PTR(queue->processes, &process, waiting);
	if (waiting && (news.failed || news.retroactive || !process_maps_is_reading(process->maps)))
		settle(queue, waiting, news);
}

void jit_queue_refresh(struct jit_queue *queue)
{
	for (struct jit_process *waiting = queue->processes; waiting; waiting = waiting->hh.next)
		if (!waiting->process->exited)
			process_maps_refresh(queue->maps, waiting->process, MAP_NEED_QUERY);
}

bool jit_queue_is_reading(const struct jit_queue *queue)
{
	for (struct jit_process *waiting = queue->processes; waiting; waiting = waiting->hh.next)
		if (process_maps_is_reading(waiting->process->maps))
			return true;
	return false;
}
