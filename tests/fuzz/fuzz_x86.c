/* Runs the input as a window: its first bytes are the registers, and the rest is all of memory. */
#include <assert.h>

#include "util.h"
#include "x86/branch_type.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#ifdef __x86_64__

#include "../interpreter/native.h"

#define CODE 0x7e0000000000UL

struct input {
	struct host host;
	const uint8_t *data;
	size_t size;
};

static uint64_t check_page(struct host *host, uint64_t address)
{
	if (address / PAGE_BYTES % 64 == 61)
		return END_ABSENT_PAGE;
	return (address & -PAGE_BYTES) | PAGE_READABLE | PAGE_WRITABLE | PAGE_EXECUTABLE;
}

static bool read_input(struct host *host, void *line, uint64_t address)
{
	const struct input *input = (struct input *)host;

	assert(check_page(host, address) != END_ABSENT_PAGE && address % LINE_SIZE == 0);
	for (size_t i = 0; i < LINE_SIZE; i++)
		((uint8_t *)line)[i] = input->data[(address - CODE + i) % input->size];
	return true;
}

static void interpret(const uint8_t *data, size_t size)
{
	static struct input input = { .host = { check_page, read_input } };
	static struct machine *m;
	struct user_regs_struct regs = { .rip = CODE };

	if (size <= 16)
		return;
	if (!m)
		m = native_new(&input.host);
	for (unsigned int i = 0; i < 16; i++)
		*general_register(&regs, i) = (uint64_t)(int8_t)data[i] << data[i] % 4 * 8;
	input.data = data + 16;
	input.size = size - 16;

	native_start(m, &regs);
	native_run(m, WINDOW_INSTRUCTIONS_MAX);
	assert(m->record.window_end < N_WINDOW_ENDS);
	assert(m->record.n_branches <= m->record.n_instructions);
	assert(m->n_pages <= MAX_PAGES && m->n_lines <= N_SLOTS);

	/* These outlive the window, so nothing may have written them. */
	assert(!get_word(m, ZERO_AT).bits && !get_word(m, ZERO_AT).unknown);
	for (size_t i = 0; i < VECTOR_SIZE; i += 8)
		assert(!get_word(m, ZERO_VECTOR_AT + i).bits &&
		       !get_word(m, ZERO_VECTOR_AT + i).unknown);
}

#else

static void interpret(const uint8_t *data, size_t size)
{
}

#endif

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	assert(x86_branch_type(data, size) < BRANCH_EXTENDED);
	interpret(data, size);
	return 0;
}
