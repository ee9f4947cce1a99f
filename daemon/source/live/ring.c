#include "source/live/ring.h"

#include <sys/mman.h>

#define NO_RECORD UINT64_MAX

int ring_init(struct ring *ring, int fd, size_t size)
{
	CLEANUP(closep) int owned = fd;
	size_t page = getpagesize();
	void *memory = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return -errno;

	*ring = (struct ring){
		.control = memory,
		.data = (uint8_t *)memory + page,
		.size = size,
		.fd = TAKE_FD(owned),
	};
	return 0;
}

void ring_deinit(struct ring *ring)
{
	if (!ring->control)
		return;
	munmap(ring->control, getpagesize() + ring->size);
	close(ring->fd);
	*ring = (struct ring){};
}

size_t ring_look(struct ring *ring)
{
	ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
	return ring->head - ring->tail;
}

/* Records are multiples of 8 bytes, so neither a header nor a 64-bit field ever wraps. */
static const void *ring_at(const struct ring *ring, size_t offset)
{
	return ring->data + ((ring->tail + offset) & (ring->size - 1));
}

const struct perf_event_header *ring_peek(const struct ring *ring, void *spare)
{
	const struct perf_event_header *record = ring_at(ring, 0);
	size_t to_end = ring->data + ring->size - (const uint8_t *)record;

	if (ring->tail == ring->head)
		return NULL;
	if (record->size <= to_end)
		return record;
	memcpy(mempcpy(spare, record, to_end), ring->data, record->size - to_end);
	return spare;
}

void ring_consume(struct ring *ring, const struct perf_event_header *record)
{
	ring->tail += record->size;
	__atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}

/* The time follows the pid and tid: at a sample's start, and at any other record's end. */
static uint64_t ring_next_time(const struct ring *ring)
{
	const struct perf_event_header *record = ring_at(ring, 0);
	size_t offset;

	if (ring->tail == ring->head)
		return NO_RECORD;
	offset = record->type == PERF_RECORD_SAMPLE ? sizeof(*record) + 2 * sizeof(uint32_t)
						    : record->size - sizeof(uint64_t);
	return *(const uint64_t *)ring_at(ring, offset);
}

static void heap_sift_down(struct ring **heap, size_t n, size_t i)
{
	struct ring *sinking = heap[i];

	for (size_t child; (child = 2 * i + 1) < n; i = child) {
		if (child + 1 < n && heap[child + 1]->next_time_ns < heap[child]->next_time_ns)
			child++;
		if (sinking->next_time_ns <= heap[child]->next_time_ns)
			break;
		heap[i] = heap[child];
	}
	heap[i] = sinking;
}

void rings_merge(struct ring **rings, size_t n, uint64_t until_ns, void *spare,
		 ring_handler *handle)
{
	for (size_t i = n; i-- > 0;) {
		rings[i]->next_time_ns = ring_next_time(rings[i]);
		heap_sift_down(rings, n, i);
	}

	while (n > 0 && rings[0]->next_time_ns <= until_ns) {
		struct ring *ring = rings[0];
		const struct perf_event_header *record = ring_peek(ring, spare);

		if (!record)
			break;
		handle(ring, record, ring->next_time_ns);
		ring_consume(ring, record);
		ring->next_time_ns = ring_next_time(ring);
		heap_sift_down(rings, n, 0);
	}
}
