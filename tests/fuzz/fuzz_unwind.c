/* The input is both an .eh_frame and a stack, which is unwound by the rules that it gives. */
#include "../unit/fixtures.h"
#include "unwind/eh_frame.h"

#define STACK_ADDRESS 0x10000

static void on_rule(uint64_t address, struct rule rule, void *writer)
{
	rule_writer_add(writer, address, rule);
}

static bool find_rule(uint64_t address, struct rule *ret, void *table)
{
	*ret = rule_table_find(table, (uint16_t)address);
	if (address >> 16 & 1)
		*ret = (struct rule){ .kind = RULE_SIGNAL + address % 4 };
	return address < UINT32_MAX;
}

static struct rule_table *make_table(struct bytes content, struct cap *cap)
{
	CLEANUP(rule_writer_deinit) struct rule_writer writer = {};
	CLEANUP(closep) int fd = file_with("", 0);
	struct eh_section section = { content };
	CLEANUP(eh_frame_freep)
	struct eh_frame *frame =
		eh_frame_new(section, content.left % 2 ? section : (struct eh_section){});
	struct rule_table *table = NULL;
	struct eh_function function;

	eh_frame_locate(section);
	while (eh_frame_next(frame, &function))
		eh_frame_run(frame, on_rule, &writer);
	if (rule_writer_finish(&writer, fd) < 0 || rule_table_take(fd, cap, 0, &table) < 0)
		abort();
	return table;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct call_stack frames;
	struct cap cap = { .limit = UINT32_MAX };
	CLEANUP(rule_table_freep)
	struct rule_table *table = make_table((struct bytes){ data, size }, &cap);
	struct stack_piece pieces[] = { { STACK_ADDRESS, size & -8, data },
					{ 2 * STACK_ADDRESS, size & -8, data } };
	struct branch branches[4] = {};
	struct user_stack stack = { .pieces = pieces, .n_pieces = ARRAY_SIZE(pieces) };
	struct bytes tail = { data + size / 2, size - size / 2 };

	for (size_t i = 0; i < N_REGISTERS; i++)
		stack.registers[i] = (i == REGISTER_IP ? 0 : STACK_ADDRESS) + bytes_varint(&tail);
	stack.returned =
		(struct window_return){ bytes_varint(&tail), STACK_ADDRESS + bytes_varint(&tail) };
	for (size_t i = 0; i < ARRAY_SIZE(branches); i++)
		branches[i] = (struct branch){ .to = bytes_varint(&tail),
					       .flags = TYPED(BRANCH_RET - i % 2) };

	unwind(&(struct sample){ .user_stack = &stack,
				 .branches = branches,
				 .n_branches = ARRAY_SIZE(branches) },
	       find_rule, table, &frames);
	if (frames.n > STACK_DEPTH_MAX || frames.gap > frames.n || frames.end >= N_STACK_ENDS)
		abort();
	return 0;
}
