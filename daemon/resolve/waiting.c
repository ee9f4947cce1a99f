#include "resolve/waiting.h"

#define STACK_PAGE_BYTES 4096

/* How far back in the queue to look for an earlier sample of the same thread. */
#define THREAD_SEARCH_MAX 16

/* A stack's outer pages rarely change, so waiting samples share them. */
struct stack_page {
	size_t n_refs;
	uint8_t bytes[];
};

static const void *keep(uint64_t **next, const void *data, size_t size)
{
	void *kept = *next;

	*next += size / sizeof(uint64_t);
	return size > 0 ? memcpy(kept, data, size) : NULL;
}

static struct stack_page *page_of(const struct stack_piece *piece)
{
	return (struct stack_page *)((char *)piece->bytes - offsetof(struct stack_page, bytes));
}

static size_t count_pages(const struct user_stack *stack)
{
	size_t n = 0;

	for (size_t i = 0; stack && i < stack->n_pieces; i++)
		n += stack->pieces[i].size / STACK_PAGE_BYTES + 2;
	return n;
}

static const struct user_stack *find_earlier_stack(const struct feed *feed, pid_t tid)
{
	const struct waiting *waiting = feed->queue;

	for (size_t i = 0; waiting && i < THREAD_SEARCH_MAX; i++)
		if ((waiting = waiting->prev)->sample.tid == tid)
			return &waiting->stack;
	return NULL;
}

/* Returns the bytes of a page that is equal to @piece, or NULL without memory. */
static const void *keep_page(struct stack_piece piece, const struct user_stack *earlier,
			     struct cap *cap)
{
	struct stack_page *page;

	for (size_t i = 0; earlier && i < earlier->n_pieces; i++) {
		const struct stack_piece *old = &earlier->pieces[i];

		if (old->address == piece.address && old->size == piece.size &&
		    memcmp(old->bytes, piece.bytes, piece.size) == 0) {
			page_of(old)->n_refs++;
			return old->bytes;
		}
	}
	page = malloc(sizeof(*page) + piece.size);
	if (!page)
		return NULL;
	page->n_refs = 1;
	cap->used += piece.size;
	return memcpy(page->bytes, piece.bytes, piece.size);
}

static void keep_stack(struct waiting *waiting, const struct user_stack *stack,
		       const struct user_stack *earlier, struct stack_piece *pages)
{
	waiting->stack = *stack;
	waiting->stack.pieces = pages;
	waiting->stack.n_pieces = 0;
	waiting->sample.user_stack = &waiting->stack;

	for (const struct stack_piece *piece = stack->pieces;
	     piece < stack->pieces + stack->n_pieces; piece++)
		for (size_t done = 0, size; done < piece->size; done += size) {
			struct stack_piece page = { piece->address + done,
						    .bytes = (const char *)piece->bytes + done };

			page.size = size = MIN(piece->size - done,
					       STACK_PAGE_BYTES - page.address % STACK_PAGE_BYTES);
			page.bytes = keep_page(page, earlier, waiting->cap);
			if (page.bytes)
				pages[waiting->stack.n_pieces++] = page;
		}
}

struct waiting *waiting_new(const struct sample *sample, struct store *store, struct feed *feed)
{
	size_t branch_bytes = sample->n_branches * sizeof(struct branch);
	size_t kernel_bytes = sample->kernel_chain.n * sizeof(uint64_t);
	size_t user_bytes = sample->user_chain.n * sizeof(uint64_t);
	size_t size = sizeof(struct waiting) + branch_bytes + kernel_bytes + user_bytes +
		      count_pages(sample->user_stack) * sizeof(struct stack_piece);
	struct waiting *waiting = malloc(size);
	struct sample *copy;
	uint64_t *next;

	if (!waiting)
		return NULL;
	*waiting = (struct waiting){
		.sample = *sample,
		.store = store_ref(store),
		.run = run_ref(feed->run),
		.space = address_space_ref(feed->process->space),
		.queued_ns = now_ns(CLOCK_MONOTONIC),
		.cap = &feed->process->table->caps[CAP_WAITING_BYTES],
		.size = size,
	};
	waiting->cap->used += size;
	copy = &waiting->sample;
	if (sample->stamp)
		copy->stamp = memcpy(&waiting->stamp, sample->stamp, sizeof(waiting->stamp));
	if (sample->thread)
		copy->thread =
			strncpy(waiting->thread, sample->thread, sizeof(waiting->thread) - 1);

	next = waiting->data;
	copy->branches = keep(&next, sample->branches, branch_bytes);
	copy->kernel_chain.addresses = keep(&next, sample->kernel_chain.addresses, kernel_bytes);
	copy->user_chain.addresses = keep(&next, sample->user_chain.addresses, user_bytes);
	if (sample->user_stack)
		keep_stack(waiting, sample->user_stack, find_earlier_stack(feed, sample->tid),
			   (struct stack_piece *)next);
	return waiting;
}

size_t waiting_bytes(const struct waiting *waiting)
{
	size_t n_bytes = waiting->size;

	for (size_t i = 0; i < waiting->stack.n_pieces; i++)
		n_bytes +=
			waiting->stack.pieces[i].size / page_of(&waiting->stack.pieces[i])->n_refs;
	return n_bytes;
}

void waiting_free(struct waiting *waiting)
{
	for (size_t i = 0; i < waiting->stack.n_pieces; i++) {
		const struct stack_piece *piece = &waiting->stack.pieces[i];

		if (--page_of(piece)->n_refs > 0)
			continue;
		waiting->cap->used -= piece->size;
		free(page_of(piece));
	}
	waiting->cap->used -= waiting->size;
	store_unref(waiting->store);
	run_unref(waiting->run);
	address_space_unref(waiting->space);
	free(waiting);
}
