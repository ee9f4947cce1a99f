#include "source/perf_data/file_stacks.h"

/* Later threads go by their process's name. */
#define THREADS_MAX (1 << 22)

struct thread {
	uint64_t tid;
	char name[16]; /* Empty for that of its process. */
};

#define THREAD_SHAPE ((struct set_shape){ sizeof(struct thread), sizeof(uint64_t) })

void file_stacks_deinit(struct file_stacks *stacks)
{
	set_deinit(&stacks->threads);
}

static const char *name_of(const struct file_stacks *stacks, pid_t tid)
{
	uint32_t number = set_find(&stacks->threads, THREAD_SHAPE, &(uint64_t){ tid });
	const char *name =
		number ? ((const struct thread *)stacks->threads.items)[number].name : "";

	return *name ? name : NULL;
}

void file_stacks_take_thread(struct file_stacks *stacks, const struct thread_event *event)
{
	const char *name = event->name ?: name_of(stacks, event->parent);
	struct thread thread = { event->tid };
	uint32_t number = 0;

	snprintf(thread.name, sizeof(thread.name), "%s", name ?: "");
	if (stacks->threads.n < THREADS_MAX && (*thread.name || name_of(stacks, event->tid)))
		number = set_add(&stacks->threads, THREAD_SHAPE, &thread);
	if (number)
		((struct thread *)stacks->threads.items)[number] = thread;
}

/* A guest's and a hypervisor's parts are left out. The kernel's limit is for all parts together. */
static void split_chain(struct file_stacks *stacks, const struct file_sample *decoded,
			struct sample *sample)
{
	struct bytes words = decoded->call_chain;
	struct chain *part = NULL;

	for (uint64_t *next = stacks->addresses; words.left > 0;) {
		uint64_t word = bytes_u64(&words);

		if (word == PERF_CONTEXT_KERNEL || word == PERF_CONTEXT_USER) {
			part = word == PERF_CONTEXT_USER ? &sample->user_chain
							 : &sample->kernel_chain;
			*part = (struct chain){ next };
		} else if (word >= PERF_CONTEXT_MAX || word == 0) {
			part = NULL;
		} else if (part) {
			*next++ = word;
			part->n++;
			part->is_cut = (size_t)(next - stacks->addresses) == decoded->max_frames;
		}
	}
}

/* Returns false unless the file has the registers that unwinding starts from. */
static bool convert_registers(struct file_sample *decoded, struct user_stack *ret)
{
	/* By their bits in enum perf_event_x86_regs: DWARF's numbers, or -1. */
	static const int8_t numbers[] = { 0,  3,  2,  1,  4, 5, 6,  7,	16, -1, -1, -1,
					  -1, -1, -1, -1, 8, 9, 10, 11, 12, 13, 14, 15 };
	const uint64_t needed = 0x1ff;

	*ret = (struct user_stack){ .is_32_bit = decoded->is_32_bit };
	for (size_t bit = 0; bit < ARRAY_SIZE(numbers); bit++) {
		uint64_t value =
			decoded->register_mask >> bit & 1 ? bytes_u64(&decoded->registers) : 0;

		if (numbers[bit] >= 0)
			ret->registers[numbers[bit]] = value;
	}

	/* The syscall instruction leaves its return address in rcx. */
	ret->is_in_system_call = decoded->kernel && ret->registers[2] == ret->registers[16];
	return (decoded->register_mask & needed) == needed;
}

void file_stacks_fill(struct file_stacks *stacks, struct file_sample *decoded, bool is_x86_64,
		      struct sample *sample)
{
	struct user_stack *stack = &stacks->user_stack;

	sample->kernel_chain = sample->user_chain = (struct chain){};
	sample->user_stack = NULL;
	sample->thread = sample->tid != sample->pid ? name_of(stacks, sample->tid) : NULL;
	split_chain(stacks, decoded, sample);
	if (!is_x86_64 || !decoded->register_mask || !convert_registers(decoded, stack))
		return;
	stacks->piece = (struct stack_piece){ stack->registers[7], decoded->user_stack.left,
					      decoded->user_stack.next };
	stack->pieces = &stacks->piece;
	stack->n_pieces = 1;
	sample->user_stack = stack;
}
