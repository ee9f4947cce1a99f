#include "source/time_queue.h"

void time_queue_deinit(struct time_queue *queue)
{
	for (size_t i = 0; i < queue->n; i++)
		free(queue->heap[i].item);
	free(queue->heap);
}

static bool is_earlier(const struct queue_entry *a, const struct queue_entry *b)
{
	return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->serial < b->serial;
}

/* Puts @entry into the gap at @i, or as far above it as it belongs. */
static void rise(struct queue_entry *heap, size_t i, struct queue_entry entry)
{
	for (; i > 0 && is_earlier(&entry, &heap[(i - 1) / 2]); i = (i - 1) / 2)
		heap[i] = heap[(i - 1) / 2];
	heap[i] = entry;
}

int time_queue_push(struct time_queue *queue, uint64_t time_ns, void *item)
{
	if (RESERVE(queue->heap, queue->capacity, queue->n + 1) < 0)
		return -ENOMEM;
	rise(queue->heap, queue->n++, (struct queue_entry){ time_ns, queue->n_pushed++, item });
	return 0;
}

void *time_queue_pop(struct time_queue *queue, uint64_t until_ns)
{
	struct queue_entry *heap = queue->heap;
	size_t gap = 0;
	void *item;

	if (queue->n == 0 || heap[0].time_ns > until_ns)
		return NULL;
	item = heap[0].item;
	queue->n--;

	/* Input is nearly sorted, so the last entry belongs near the bottom: move the gap there. */
	for (size_t child; (child = 2 * gap + 1) < queue->n; gap = child) {
		child += child + 1 < queue->n && is_earlier(&heap[child + 1], &heap[child]);
		heap[gap] = heap[child];
	}
	rise(heap, gap, heap[queue->n]);
	return item;
}
