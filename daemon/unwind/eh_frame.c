#include "unwind/eh_frame.h"

#include <dwarf.h>

#define REMEMBERED_MAX 8

/* Any real one is far smaller, and each of its functions runs it again. */
#define COMMON_BYTES_MAX 256

/* A common information entry. */
struct common {
	uint64_t code_factor;
	int64_t data_factor;
	uint8_t address_encoding;
	bool has_augmentation;
	bool is_signal;
	struct bytes program;
};

/* A rule in the making. Only the stack pointer's and the return address's parts can spoil it. */
struct state {
	struct rule rule;
	enum {
		RETURN_KNOWN,
		RETURN_UNDEFINED,
		RETURN_ELSEWHERE,
	} return_address;
	bool moves_stack; /* The caller's stack pointer is not the CFA. */
};

struct machine {
	const struct common *common;
	struct state now;
	struct state initial;
	struct state remembered[REMEMBERED_MAX];
	size_t n_remembered;
};

static uint64_t read_fixed(struct bytes *in, size_t size)
{
	uint64_t value = 0;

	bytes_copy(in, &value, size);
	return value;
}

static int64_t read_signed(struct bytes *in)
{
	size_t before = in->left;
	uint64_t value = bytes_varint(in);
	size_t spare = 64 - MIN(7 * (before - in->left), 64);

	return spare < 64 ? (int64_t)(value << spare) >> spare : 0;
}

static struct bytes read_block(struct bytes *in, uint64_t size)
{
	const uint8_t *start = bytes_take(in, size, 1);

	return (struct bytes){ start, start ? size : 0, !start };
}

/* @here is the address of the field. */
static uint64_t read_pointer(struct bytes *in, uint8_t encoding, uint64_t here)
{
	uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? here : 0;

	switch (encoding & 0x0f) {
	case DW_EH_PE_uleb128:
		return base + bytes_varint(in);
	case DW_EH_PE_sleb128:
		return base + read_signed(in);
	case DW_EH_PE_udata2:
		return base + read_fixed(in, 2);
	case DW_EH_PE_sdata2:
		return base + (int16_t)read_fixed(in, 2);
	case DW_EH_PE_udata4:
		return base + bytes_u32(in);
	case DW_EH_PE_sdata4:
		return base + (int32_t)bytes_u32(in);
	default:
		return base + bytes_u64(in);
	}
}

uint64_t eh_frame_locate(struct bytes header, uint64_t address)
{
	const uint8_t *start = bytes_take(&header, 4, 1);

	return start && start[0] == 1 ? read_pointer(&header, start[1], address + 4) : 0;
}

/* The entry at @position, after its length. It has `overrun` set at the section's end. */
static struct bytes entry_at(const struct eh_frame *section, uint64_t position)
{
	struct bytes in = section->content;
	uint32_t length;

	bytes_take(&in, position, 1);
	length = bytes_u32(&in);
	return read_block(&in, length ?: UINT64_MAX);
}

static bool read_augmentation(struct common *common, const char *letters, struct bytes data)
{
	for (; *letters; letters++) {
		if (*letters == 'R')
			common->address_encoding = read_fixed(&data, 1);
		else if (*letters == 'P')
			read_pointer(&data, read_fixed(&data, 1), 0);
		else if (*letters == 'L')
			read_fixed(&data, 1);
		else if (*letters == 'S')
			common->is_signal = true;
		else
			return false;
	}
	return !data.overrun;
}

static bool read_common(struct bytes in, struct common *ret)
{
	uint32_t id = bytes_u32(&in), version = read_fixed(&in, 1);
	const char *letters = (const char *)in.next;

	if (in.overrun || in.left > COMMON_BYTES_MAX || id != 0 || (version != 1 && version != 3) ||
	    !bytes_take(&in, strnlen(letters, in.left) + 1, 1))
		return false;
	*ret = (struct common){ .code_factor = bytes_varint(&in),
				.has_augmentation = *letters == 'z' };
	ret->data_factor = read_signed(&in);
	if (bytes_varint(&in) != REGISTER_IP || (*letters && !ret->has_augmentation))
		return false;
	if (ret->has_augmentation &&
	    !read_augmentation(ret, letters + 1, read_block(&in, bytes_varint(&in))))
		return false;
	ret->program = in;
	return !in.overrun;
}

/* Returns false unless a function's entry lies at @position. Afterwards @program is its own. */
static bool read_function(const struct eh_frame *section, uint64_t position, struct common *common,
			  struct eh_function *ret, struct bytes *program)
{
	uint64_t back, size;

	*program = entry_at(section, position);
	back = bytes_u32(program);
	if (back == 0 || !read_common(entry_at(section, position + 4 - back), common))
		return false;

	ret->start =
		read_pointer(program, common->address_encoding, section->address + position + 8);
	size = read_pointer(program, common->address_encoding, 0);
	ret->size = size;
	ret->position = position;
	if (common->has_augmentation)
		read_block(program, bytes_varint(program));
	return !program->overrun && size > 0 && size <= UINT32_MAX;
}

static int compare_functions(const void *a, const void *b)
{
	return COMPARE(((const struct eh_function *)a)->start,
		       ((const struct eh_function *)b)->start);
}

int eh_frame_list(const struct eh_frame *section, struct eh_function **ret, size_t *ret_n)
{
	CLEANUP(freep) struct eh_function *functions = NULL;
	size_t n = 0, capacity = 0;
	struct bytes entry, program;
	struct common common;

	for (uint64_t position = 0;
	     position < UINT32_MAX && !(entry = entry_at(section, position)).overrun;
	     position += 4 + entry.left) {
		if (RESERVE(functions, capacity, n + 1) < 0)
			return -ENOMEM;
		n += read_function(section, position, &common, &functions[n], &program);
	}
	if (functions)
		qsort(functions, n, sizeof(*functions), compare_functions);
	*ret = TAKE(functions);
	*ret_n = n;
	return 0;
}

static void set_cfa(struct rule *rule, enum rule_kind kind, uint64_t base, int64_t offset)
{
	bool fits = base < N_REGISTERS && offset == (int32_t)offset;

	rule->kind = fits ? kind : RULE_UNSUPPORTED;
	rule->base = fits ? base : 0;
	rule->offset = fits ? offset : 0;
	rule->extra = 0;
}

/* Takes DW_OP_bregN off the front of @expression, and returns N; or N_REGISTERS. */
static uint64_t read_register_plus(struct bytes *expression, int64_t *ret_offset)
{
	uint64_t number = read_fixed(expression, 1) - DW_OP_breg0;

	*ret_offset = read_signed(expression);
	return expression->overrun ? N_REGISTERS : MIN(number, N_REGISTERS);
}

/* Knows a load from a register plus an offset, and the expression that linkers write for a PLT. */
static void set_cfa_expression(struct rule *rule, struct bytes expression)
{
	static const uint8_t plt_start[] = { DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and };
	static const uint8_t plt_end[] = { DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus };
	int64_t offset;
	uint64_t base = read_register_plus(&expression, &offset);
	const uint8_t *rest = expression.next;
	size_t n = expression.overrun ? SIZE_MAX : expression.left;

	if (n == 0) {
		set_cfa(rule, RULE_OFFSET, base, offset);
	} else if (n == 1 && rest[0] == DW_OP_deref) {
		set_cfa(rule, RULE_LOAD, base, offset);
	} else if (n == 3 && rest[0] == DW_OP_deref && rest[1] == DW_OP_plus_uconst) {
		set_cfa(rule, RULE_LOAD, base, offset);
		rule->extra = rest[2];
	} else if (n == 9 && memcmp(rest, plt_start, 4) == 0 && memcmp(rest + 5, plt_end, 4) == 0) {
		set_cfa(rule, RULE_PLT, base, offset);
		rule->extra = rest[4] - DW_OP_lit0;
	} else {
		set_cfa(rule, RULE_UNSUPPORTED, 0, 0);
	}
}

static void set_saved(struct state *state, uint64_t number, int place, int64_t offset)
{
	struct saved saved = { .place = SAVED_NOWHERE_KNOWN };

	if (offset == (int16_t)offset)
		saved = (struct saved){ offset, place };
	if (number == REGISTER_RBP) {
		state->rule.rbp = saved;
	} else if (number == REGISTER_RBX) {
		state->rule.rbx = saved;
	} else if (number == REGISTER_RSP) {
		state->moves_stack = place != SAVED_UNCHANGED;
	} else if (number == REGISTER_IP) {
		state->return_address =
			place == SAVED_AT_CFA && offset == -8 ? RETURN_KNOWN : RETURN_ELSEWHERE;
		state->rule.return_register = 0;
	}
}

static void set_saved_expression(struct state *state, uint64_t number, struct bytes expression)
{
	int64_t offset;

	if (read_register_plus(&expression, &offset) == REGISTER_RBP && expression.left == 0)
		set_saved(state, number, SAVED_AT_RBP, offset);
	else
		set_saved(state, number, SAVED_NOWHERE_KNOWN, 0);
}

static void set_in_register(struct state *state, uint64_t number, uint64_t holder)
{
	set_saved(state, number, SAVED_NOWHERE_KNOWN, 0);
	if (number == REGISTER_IP && holder < N_REGISTERS) {
		state->return_address = RETURN_KNOWN;
		state->rule.return_register = holder + 1;
	}
}

static void restore(struct machine *machine, uint64_t number)
{
	const struct state *initial = &machine->initial;
	struct state *now = &machine->now;

	if (number == REGISTER_RBP) {
		now->rule.rbp = initial->rule.rbp;
	} else if (number == REGISTER_RBX) {
		now->rule.rbx = initial->rule.rbx;
	} else if (number == REGISTER_RSP) {
		now->moves_stack = initial->moves_stack;
	} else if (number == REGISTER_IP) {
		now->return_address = initial->return_address;
		now->rule.return_register = initial->rule.return_register;
	}
}

static int64_t factored(const struct machine *machine, uint64_t value)
{
	return value * machine->common->data_factor;
}

/* The instructions that start with a register's number. Returns false for any other. */
static bool define_register(struct machine *machine, uint8_t operation, struct bytes *in)
{
	uint64_t number = bytes_varint(in);
	struct state *now = &machine->now;

	switch (operation) {
	case DW_CFA_offset_extended:
		set_saved(now, number, SAVED_AT_CFA, factored(machine, bytes_varint(in)));
		return true;
	case DW_CFA_offset_extended_sf:
		set_saved(now, number, SAVED_AT_CFA, factored(machine, read_signed(in)));
		return true;
	case DW_CFA_restore_extended:
		restore(machine, number);
		return true;
	case DW_CFA_undefined:
		set_saved(now, number, SAVED_NOWHERE_KNOWN, 0);
		if (number == REGISTER_IP)
			now->return_address = RETURN_UNDEFINED;
		return true;
	case DW_CFA_same_value:
		set_saved(now, number, SAVED_UNCHANGED, 0);
		return true;
	case DW_CFA_register:
		set_in_register(now, number, bytes_varint(in));
		return true;
	case DW_CFA_expression:
		set_saved_expression(now, number, read_block(in, bytes_varint(in)));
		return true;
	case DW_CFA_val_expression:
		read_block(in, bytes_varint(in));
		set_saved(now, number, SAVED_NOWHERE_KNOWN, 0);
		return true;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		bytes_varint(in);
		set_saved(now, number, SAVED_NOWHERE_KNOWN, 0);
		return true;
	case DW_CFA_def_cfa:
		set_cfa(&now->rule, RULE_OFFSET, number, bytes_varint(in));
		return true;
	case DW_CFA_def_cfa_sf:
		set_cfa(&now->rule, RULE_OFFSET, number, factored(machine, read_signed(in)));
		return true;
	case DW_CFA_def_cfa_register:
		set_cfa(&now->rule, now->rule.kind == RULE_OFFSET ? RULE_OFFSET : RULE_UNSUPPORTED,
			number, now->rule.offset);
		return true;
	default:
		return false;
	}
}

/* Runs one instruction that does not advance. Returns false if it cannot. */
static bool execute(struct machine *machine, uint8_t operation, struct bytes *in)
{
	struct rule *rule = &machine->now.rule;
	enum rule_kind kept = rule->kind == RULE_OFFSET ? RULE_OFFSET : RULE_UNSUPPORTED;

	switch (operation < DW_CFA_advance_loc ? operation : operation & 0xc0) {
	case DW_CFA_nop:
		return true;
	case DW_CFA_offset:
		set_saved(&machine->now, operation & 0x3f, SAVED_AT_CFA,
			  factored(machine, bytes_varint(in)));
		return true;
	case DW_CFA_restore:
		restore(machine, operation & 0x3f);
		return true;
	case DW_CFA_def_cfa_offset:
		set_cfa(rule, kept, rule->base, bytes_varint(in));
		return true;
	case DW_CFA_def_cfa_offset_sf:
		set_cfa(rule, kept, rule->base, factored(machine, read_signed(in)));
		return true;
	case DW_CFA_def_cfa_expression:
		set_cfa_expression(rule, read_block(in, bytes_varint(in)));
		return true;
	case DW_CFA_GNU_args_size:
		bytes_varint(in);
		return true;
	case DW_CFA_remember_state:
		if (machine->n_remembered == REMEMBERED_MAX)
			return false;
		machine->remembered[machine->n_remembered++] = machine->now;
		return true;
	case DW_CFA_restore_state:
		if (machine->n_remembered == 0)
			return false;
		machine->now = machine->remembered[--machine->n_remembered];
		return true;
	default:
		return define_register(machine, operation, in);
	}
}

/* Runs up to an advance, and returns its distance: UINT32_MAX at the end, or -1 after a fault. */
static int64_t run_to_advance(struct machine *machine, struct bytes *in)
{
	while (in->left > 0) {
		uint8_t operation = read_fixed(in, 1);
		uint64_t distance = operation & 0x3f;

		if (operation >= DW_CFA_advance_loc1 && operation <= DW_CFA_advance_loc4)
			distance = read_fixed(in, 1 << (operation - DW_CFA_advance_loc1));
		else if ((operation & 0xc0) != DW_CFA_advance_loc)
			distance = execute(machine, operation, in) ? 0 : UINT64_MAX;

		if (in->overrun || distance == UINT64_MAX)
			return -1;
		if (distance > 0)
			return MIN(distance * machine->common->code_factor, UINT32_MAX);
	}
	return UINT32_MAX;
}

static struct rule rule_of(const struct machine *machine)
{
	const struct state *now = &machine->now;

	if (machine->common->is_signal)
		return (struct rule){ .kind = RULE_SIGNAL };
	if (now->return_address == RETURN_UNDEFINED)
		return (struct rule){ .kind = RULE_ROOT };
	if (now->return_address != RETURN_KNOWN || now->moves_stack ||
	    now->rule.kind <= RULE_UNSUPPORTED)
		return (struct rule){ .kind = RULE_UNSUPPORTED };
	return now->rule;
}

void eh_frame_run(const struct eh_frame *section, const struct eh_function *function,
		  rule_visitor *visit, void *context)
{
	struct common common;
	struct machine machine = { &common, .now.return_address = RETURN_ELSEWHERE };
	struct eh_function same;
	struct bytes program;
	int64_t distance = -1;
	uint64_t done = 0;

	if (read_function(section, function->position, &common, &same, &program))
		distance = run_to_advance(&machine, &common.program);
	machine.initial = machine.now;

	while (distance >= 0 && done < function->size &&
	       (distance = run_to_advance(&machine, &program)) >= 0) {
		visit(function->start + done, rule_of(&machine), context);
		done += distance;
	}
	if (distance < 0)
		visit(function->start + done, (struct rule){ .kind = RULE_UNSUPPORTED }, context);
}
