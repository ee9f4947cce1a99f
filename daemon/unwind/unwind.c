#include "unwind/unwind.h"

#define WORD sizeof(uint64_t)
#define ALL_REGISTERS ((1U << N_REGISTERS) - 1)

/* A step normally moves up the stack, but a signal's frame can lead back and make a loop. */
#define STEPS_MAX 65536
#define N_RECENT_RULES 16

/* A recursion is known by the return addresses among this many of its last frames. */
#define RECURSION_FRAMES 256
#define RESUMPTIONS_MAX 16

/* What step() returns when it has moved to the caller. */
#define GO_ON N_STACK_ENDS

_Static_assert(N_REGISTERS == ARRAY_SIZE(((struct user_stack *)NULL)->registers), "same numbers");

struct frame_state {
	uint64_t registers[N_REGISTERS];
	unsigned int known; /* A bit for each. */
	bool has_called;    /* Its address is a return address, and not where it was interrupted. */
};

struct unwinder {
	const struct user_stack *stack;
	const struct stack_piece *piece; /* The piece that was last read from. */
	rule_finder *find;
	void *context;
	struct call_stack *out;
	size_t n_steps;
	uint64_t missed; /* The address that could not be read. */

	/* For recursions, which ask about a few addresses thousands of times. */
	uint64_t recent_addresses[N_RECENT_RULES];
	struct rule recent_rules[N_RECENT_RULES];
};

static bool holds(const struct stack_piece *piece, uint64_t address)
{
	return piece->size >= WORD && address - piece->address <= piece->size - WORD;
}

static bool read_word(struct unwinder *unwinder, uint64_t address, uint64_t *ret)
{
	const struct user_stack *stack = unwinder->stack;
	const struct stack_piece *piece = unwinder->piece;

	for (size_t i = 0; !piece || !holds(piece, address); piece = &stack->pieces[i++]) {
		if (i == stack->n_pieces) {
			unwinder->missed = address;
			return false;
		}
	}
	unwinder->piece = piece;
	memcpy(ret, (const char *)piece->bytes + (address - piece->address), WORD);
	return true;
}

static bool find_rule(struct unwinder *unwinder, uint64_t address, struct rule *ret)
{
	size_t slot = (address ^ address >> 4 ^ address >> 8) % N_RECENT_RULES;

	if (address == 0 || unwinder->recent_addresses[slot] != address) {
		if (!unwinder->find(address, ret, unwinder->context))
			return false;
		unwinder->recent_addresses[slot] = address;
		unwinder->recent_rules[slot] = *ret;
	}
	*ret = unwinder->recent_rules[slot];
	return true;
}

static bool is_known(const struct frame_state *state, unsigned int number)
{
	return state->known >> number & 1;
}

static uint64_t address_of(const struct frame_state *state)
{
	return state->registers[REGISTER_IP] - state->has_called;
}

/* Moves to a caller, of whose registers nothing more is known. */
static void return_to(struct frame_state *state, uint64_t ip, uint64_t sp)
{
	state->registers[REGISTER_IP] = ip;
	state->registers[REGISTER_RSP] = sp;
	state->known = 1U << REGISTER_IP | 1U << REGISTER_RSP;
	state->has_called = true;
}

/* Returns the register's bit if it has become known. */
static unsigned int restore(struct unwinder *unwinder, struct frame_state *state,
			    unsigned int number, struct saved saved, uint64_t cfa)
{
	uint64_t *value = &state->registers[number];

	switch (saved.place) {
	case SAVED_UNCHANGED:
		return state->known & 1U << number;
	case SAVED_AT_CFA:
		/* A popped register's slot is below rsp, where perf copies nothing. */
		if (!state->has_called && cfa + saved.offset < state->registers[REGISTER_RSP] &&
		    !read_word(unwinder, cfa + saved.offset, value))
			return state->known & 1U << number;
		return read_word(unwinder, cfa + saved.offset, value) << number;
	case SAVED_AT_RBP:
		return (is_known(state, REGISTER_RBP) &&
			read_word(unwinder, state->registers[REGISTER_RBP] + saved.offset, value))
		       << number;
	default:
		return 0;
	}
}

static enum stack_end step_by_table(struct unwinder *unwinder, struct frame_state *state,
				    const struct rule *rule)
{
	uint64_t cfa = state->registers[rule->base] + rule->offset, ip;
	unsigned int known;

	if (!is_known(state, rule->base) ||
	    (rule->return_register && !is_known(state, rule->return_register - 1)))
		return STACK_UNSUPPORTED_RULE;
	if (rule->kind == RULE_LOAD && !read_word(unwinder, cfa, &cfa))
		return STACK_NOT_COPIED;
	if (rule->kind == RULE_LOAD)
		cfa += rule->extra;
	if (rule->kind == RULE_PLT && state->registers[REGISTER_IP] % 16 >= rule->extra)
		cfa += WORD;

	if (rule->return_register)
		ip = state->registers[rule->return_register - 1];
	else if (!read_word(unwinder, cfa - WORD, &ip))
		return STACK_NOT_COPIED;
	if (cfa == state->registers[REGISTER_RSP] && !rule->return_register)
		return STACK_UNSUPPORTED_RULE;

	known = restore(unwinder, state, REGISTER_RBX, rule->rbx, cfa);
	known |= restore(unwinder, state, REGISTER_RBP, rule->rbp, cfa);
	return_to(state, ip, cfa);
	state->known |= known;
	return ip ? GO_ON : STACK_COMPLETE;
}

/* rsp points to a struct ucontext, whose registers are in the order of struct sigcontext. */
static enum stack_end step_over_signal(struct unwinder *unwinder, struct frame_state *state)
{
	static const uint8_t numbers[N_REGISTERS] = { 8, 9, 10, 11, 12, 13, 14, 15, 5,
						      4, 6, 3,	1,  0,	2,  7,	16 };
	uint64_t saved = state->registers[REGISTER_RSP] + 5 * WORD;

	for (size_t i = 0; i < N_REGISTERS; i++)
		if (!read_word(unwinder, saved + i * WORD, &state->registers[numbers[i]]))
			return STACK_NOT_COPIED;
	state->known = ALL_REGISTERS;
	state->has_called = false;
	return GO_ON;
}

static enum stack_end step_by_frame_pointer(struct unwinder *unwinder, struct frame_state *state,
					    bool may_switch)
{
	uint64_t frame = state->registers[REGISTER_RBP], ip;
	enum stack_end failure = may_switch ? STACK_COMPLETE : STACK_NO_FRAME_POINTER;
	const struct user_stack *stack = unwinder->stack;
	struct rule rule;

	if (!is_known(state, REGISTER_RBP) || frame % WORD != 0 ||
	    (!may_switch && frame < state->registers[REGISTER_RSP]))
		return failure;
	if (!read_word(unwinder, frame, &state->registers[REGISTER_RBP]) ||
	    !read_word(unwinder, frame + WORD, &ip)) {
		bool is_in_gap =
			stack->n_pieces == 0 || frame < stack->pieces[stack->n_pieces - 1].address;

		return is_in_gap && !may_switch ? STACK_NOT_COPIED : failure;
	}
	if (!find_rule(unwinder, ip - 1, &rule))
		return failure;
	return_to(state, ip, frame + 2 * WORD);
	state->known |= 1U << REGISTER_RBP;
	return GO_ON;
}

static enum stack_end step(struct unwinder *unwinder, struct frame_state *state, struct rule rule)
{
	switch (rule.kind) {
	case RULE_NONE:
		return STACK_NO_TABLE;
	case RULE_UNSUPPORTED:
		return STACK_UNSUPPORTED_RULE;
	case RULE_ROOT:
		return STACK_COMPLETE;
	case RULE_SIGNAL:
		return step_over_signal(unwinder, state);
	case RULE_CLONE:
		if (is_known(state, REGISTER_RAX) && state->registers[REGISTER_RAX] == 0)
			return STACK_COMPLETE;
		rule = rule_after_push(0);
		return step_by_table(unwinder, state, &rule);
	case RULE_FRAME_POINTER:
	case RULE_STACK_SWITCH:
		return step_by_frame_pointer(unwinder, state, rule.kind == RULE_STACK_SWITCH);
	default:
		return step_by_table(unwinder, state, &rule);
	}
}

/* Adds @state's frame and its callers. */
static enum stack_end follow(struct unwinder *unwinder, struct frame_state *state)
{
	enum stack_end end = GO_ON;
	struct rule rule;

	while (end == GO_ON) {
		if (unwinder->n_steps++ == STEPS_MAX)
			return STACK_TOO_DEEP;
		if (!find_rule(unwinder, address_of(state), &rule))
			return STACK_NO_MAPPING;

		/* A handler returns to the very start of the code that ends the signal. */
		call_stack_add(unwinder->out,
			       address_of(state) + (rule.kind == RULE_SIGNAL && state->has_called));
		end = step(unwinder, state, rule);
	}
	return end;
}

static bool needs_guessing(struct unwinder *unwinder, uint64_t address)
{
	struct rule rule;

	return !find_rule(unwinder, address, &rule) || rule.kind <= RULE_UNSUPPORTED ||
	       rule.kind == RULE_FRAME_POINTER;
}

/*
 * Without a table, a function that keeps no frame pointer, or has not set it yet, hides its caller.
 * But the sample's window may have run through its return. If the window returned from such code,
 * this adds the frames that it returned from, and moves @state to the outermost caller reached.
 */
static void follow_window(struct unwinder *unwinder, const struct sample *sample,
			  struct frame_state *state)
{
	const struct window_return *returned = &unwinder->stack->returned;
	uint64_t address = address_of(state), word;
	bool is_needed = false;
	size_t depth = 0;

	/* A return into another stack is a coroutine's, and not to a caller. */
	if (returned->n_branches - 1 >= sample->n_branches ||
	    returned->rsp <= state->registers[REGISTER_RSP] ||
	    !read_word(unwinder, returned->rsp - WORD, &word) ||
	    word != sample->branches[returned->n_branches - 1].to)
		return;

	for (size_t i = 0; i < returned->n_branches; i++) {
		enum branch_type type = BRANCH_TYPE(sample->branches[i].flags);

		depth += type == BRANCH_CALL || type == BRANCH_IND_CALL;
		if (type != BRANCH_RET || EXCHANGE(depth, MAX(depth, 1) - 1) > 0)
			continue;
		is_needed = is_needed || needs_guessing(unwinder, address);
		call_stack_add(unwinder->out, EXCHANGE(address, sample->branches[i].to - 1));
	}
	if (!is_needed) {
		call_stack_clear(unwinder->out, STACK_COMPLETE);
		return;
	}
	return_to(state, word, returned->rsp);
	state->registers[REGISTER_RBP] = returned->rbp;
	state->registers[REGISTER_RBX] = returned->rbx;
	state->known |= (returned->rbp != 0) << REGISTER_RBP | (returned->rbx != 0) << REGISTER_RBX;
}

static bool recurs(const struct call_stack *stack, uint64_t address)
{
	size_t n_times = 0;

	for (size_t i = stack->n - MIN(stack->n, RECURSION_FRAMES); i < stack->n; i++)
		n_times += stack->addresses[i] == address;
	return n_times > 1;
}

/* Tries to go on from the return address @ip at @slot. Returns whether that leads to the root. */
static bool resume_at(struct unwinder *unwinder, uint64_t slot, uint64_t ip)
{
	struct unwinder trial = *unwinder;
	struct frame_state state = {};
	struct call_stack outer;

	return_to(&state, ip, slot + WORD);
	if (read_word(unwinder, slot - WORD, &state.registers[REGISTER_RBP]) &&
	    state.registers[REGISTER_RBP] > slot)
		state.known |= 1U << REGISTER_RBP;
	trial.out = &outer;
	call_stack_clear(&outer, STACK_COMPLETE);
	outer.end = follow(&trial, &state);
	unwinder->n_steps = MIN(trial.n_steps, STEPS_MAX);
	if (outer.end != STACK_COMPLETE)
		return false;

	call_stack_cut(unwinder->out, 0);
	for (size_t i = outer.gap; i < outer.n; i++)
		call_stack_add(unwinder->out, outer.addresses[i]);
	return true;
}

/*
 * The middle of a large stack is not copied. If a recursion has filled it, then the outer part
 * starts within that recursion, and holds the same return addresses as the inner part ends with.
 */
static bool resume_recursion(struct unwinder *unwinder)
{
	const struct user_stack *stack = unwinder->stack;
	uint64_t missed = unwinder->missed, lowest = UINT64_MAX, highest = 0, word;
	const struct call_stack *out = unwinder->out;
	size_t n_tried = 0;

	for (size_t i = out->n - MIN(out->n, RECURSION_FRAMES); i < out->n; i++) {
		lowest = MIN(lowest, out->addresses[i]);
		highest = MAX(highest, out->addresses[i]);
	}
	for (const struct stack_piece *piece = stack->pieces;
	     piece < stack->pieces + stack->n_pieces; piece++)
		for (uint64_t at = piece->address; at > missed && holds(piece, at); at += WORD) {
			if (!read_word(unwinder, at, &word) || word - 1 < lowest ||
			    word - 1 > highest || !recurs(out, word - 1))
				continue;
			if (resume_at(unwinder, at, word))
				return true;
			if (++n_tried == RESUMPTIONS_MAX)
				return false;
		}
	return false;
}

void unwind(const struct sample *sample, rule_finder *find, void *context, struct call_stack *ret)
{
	const struct user_stack *stack = sample->user_stack;
	struct unwinder unwinder = { stack, NULL, find, context, ret };
	struct frame_state state = { .known = ALL_REGISTERS,
				     .has_called = stack->is_in_system_call };
	uint64_t innermost;
	struct rule rule;

	memcpy(state.registers, stack->registers, sizeof(state.registers));
	innermost = address_of(&state);
	call_stack_clear(ret, stack->is_32_bit ? STACK_CPU_MODE : STACK_NO_MAPPING);
	if (stack->is_32_bit || !find_rule(&unwinder, innermost, &rule)) {
		call_stack_add(ret, innermost);
		return;
	}

	follow_window(&unwinder, sample, &state);
	ret->end = follow(&unwinder, &state);
	if (ret->end == STACK_NOT_COPIED && stack->n_pieces > 0 && resume_recursion(&unwinder))
		ret->end = STACK_COMPLETE;
}
