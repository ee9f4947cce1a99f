#include "source/live/ring.h"

#include <sys/mman.h>

#define NO_RECORD UINT64_MAX

struct ring_piece {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t time_ns;
	struct piece_record record;
};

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

/* Returns @size bytes from @offset on, in @spare if they wrap. */
static const void *ring_read(const struct ring *ring, size_t offset, size_t size, void *spare)
{
	const uint8_t *start = ring_at(ring, offset);
	size_t to_end = ring->data + ring->size - start;

	if (size <= to_end)
		return start;
	memcpy(mempcpy(spare, start, to_end), ring->data, size - to_end);
	return spare;
}

const struct perf_event_header *ring_peek(const struct ring *ring, void *spare)
{
	const struct perf_event_header *record = ring_at(ring, ring->n_piece_bytes);

	if (ring->tail + ring->n_piece_bytes == ring->head)
		return NULL;
	return ring_read(ring, ring->n_piece_bytes, record->size, spare);
}

void ring_consume(struct ring *ring, const struct perf_event_header *record)
{
	ring->tail += EXCHANGE(ring->n_piece_bytes, 0) + record->size;
	__atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}

static bool is_piece(const struct ring *ring, size_t offset)
{
	const struct perf_event_header *record = ring_at(ring, offset);

	return record->type == PERF_RECORD_SAMPLE &&
	       *(const uint32_t *)ring_at(
		       ring, offset + offsetof(struct ring_piece, record.mark)) == PIECE_MARK;
}

/* The time follows the pid and tid: at a sample's start, and at any other record's end. */
static uint64_t ring_next_time(struct ring *ring)
{
	const struct perf_event_header *record;

	for (;; ring->n_piece_bytes += record->size) {
		if (ring->tail + ring->n_piece_bytes == ring->head)
			return NO_RECORD;
		record = ring_at(ring, ring->n_piece_bytes);
		if (!is_piece(ring, ring->n_piece_bytes))
			break;
	}
	return *(const uint64_t *)ring_at(
		ring, ring->n_piece_bytes + (record->type == PERF_RECORD_SAMPLE
						     ? offsetof(struct ring_piece, time_ns)
						     : record->size - sizeof(uint64_t)));
}

static void clear_pieces(struct pieces *pieces, uint64_t began_ns)
{
	pieces->began_ns = began_ns;
	pieces->kernel_chain = pieces->user_chain = (struct chain){};
	pieces->n_stack_pieces = 0;
}

static void add_stack(struct pieces *pieces, const struct ring *ring, size_t offset,
		      uint64_t address, size_t size)
{
	while (size > 0 && pieces->n_stack_pieces < STACK_PIECES_MAX) {
		const uint8_t *bytes = ring_at(ring, offset);
		size_t n = MIN(size, (size_t)(ring->data + ring->size - bytes));

		pieces->stack[pieces->n_stack_pieces++] = (struct stack_piece){ address, n, bytes };
		address += n;
		offset += n;
		size -= n;
	}
}

static struct chain read_chain(const struct ring *ring, size_t offset, size_t size, uint64_t *spare)
{
	size_t n = MIN(size / sizeof(uint64_t), CHAIN_DEPTH_MAX);

	return (struct chain){ ring_read(ring, offset, n * sizeof(uint64_t), spare), n,
			       n == CHAIN_DEPTH_MAX };
}

size_t ring_gather_pieces(const struct ring *ring, struct pieces *ret)
{
	size_t n_stack_bytes = 0, size;

	clear_pieces(ret, 0);
	for (size_t offset = 0; offset < ring->n_piece_bytes; offset += size) {
		struct ring_piece spare;
		const struct ring_piece *piece = ring_read(ring, offset, sizeof(spare), &spare);

		offset += sizeof(spare);
		size = piece->header.size - sizeof(spare);
		if (piece->record.began_ns != ret->began_ns)
			clear_pieces(ret, piece->record.began_ns);

		if (piece->record.address == PIECE_KERNEL_CHAIN) {
			ret->kernel_chain = read_chain(ring, offset, size, ret->addresses[0]);
		} else if (piece->record.address == PIECE_USER_CHAIN) {
			ret->user_chain = read_chain(ring, offset, size, ret->addresses[1]);
		} else {
			add_stack(ret, ring, offset, piece->record.address, size);
			n_stack_bytes += size;
		}
	}
	return n_stack_bytes;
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
