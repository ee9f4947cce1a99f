#include "source/perf_data/time_queue.h"

void time_queue_deinit(struct time_queue *queue)
{
	for (size_t i = 0; i < queue->n_runs; i++)
		for (struct timed *item = queue->heap[i].first; item;)
			free(EXCHANGE(item, item->next));
	free(queue->heap);
}

static bool is_earlier(const struct time_run *a, const struct time_run *b)
{
	return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->serial < b->serial;
}

static int start_run(struct time_queue *queue, struct timed *item)
{
	struct time_run run = { item->time_ns, queue->n_started++, item };
	size_t i = queue->n_runs;

	if (RESERVE(queue->heap, queue->capacity, i + 1) < 0)
		return -ENOMEM;
	for (; i > 0 && is_earlier(&run, &queue->heap[(i - 1) / 2]); i = (i - 1) / 2)
		queue->heap[i] = queue->heap[(i - 1) / 2];
	queue->heap[i] = run;
	queue->n_runs++;
	return 0;
}

int time_queue_push(struct time_queue *queue, struct timed *item)
{
	item->next = NULL;
	if (queue->newest && queue->newest->time_ns <= item->time_ns)
		queue->newest->next = item;
	else if (start_run(queue, item) < 0)
		return -ENOMEM;
	queue->newest = item;
	return 0;
}

static void replace_top(struct time_queue *queue, struct time_run run)
{
	struct time_run *heap = queue->heap;
	size_t i = 0;

	for (size_t child; (child = 2 * i + 1) < queue->n_runs; i = child) {
		child += child + 1 < queue->n_runs && is_earlier(&heap[child + 1], &heap[child]);
		if (!is_earlier(&heap[child], &run))
			break;
		heap[i] = heap[child];
	}
	heap[i] = run;
}

void *time_queue_pop(struct time_queue *queue, uint64_t until_ns)
{
	const struct time_run *top = queue->heap;
	struct timed *item;

	if (queue->n_runs == 0 || top->time_ns > until_ns)
		return NULL;

	item = top->first;
	if (item->next) {
		__builtin_prefetch(item->next->next);
		replace_top(queue,
			    (struct time_run){ item->next->time_ns, top->serial, item->next });
	} else {
		replace_top(queue, queue->heap[--queue->n_runs]);
	}
	if (item == queue->newest)
		queue->newest = NULL;
	return item;
}
