#include "unwind/eh_frame.h"

#include <dwarf.h>

#include "base/radix.h"

#define REMEMBERED_MAX 8

/* A real CIE is far smaller. This bounds the work of parsing one again for each function. */
#define CIE_BYTES_MAX 256

/* A row of DWARF's table. It yields `rule` if the return address and the CFA are understood. */
struct state {
	struct rule rule;
	enum {
		RETURN_KNOWN,
		RETURN_UNDEFINED,
		RETURN_ELSEWHERE,
	} return_address;
	bool moves_stack; /* The caller's stack pointer is not the CFA. */
};

/* A common information entry (CIE): what the entries of many functions share. */
struct cie {
	uint64_t position; /* Plus 1. */
	uint64_t code_factor;
	int64_t data_factor;
	uint8_t address_encoding;
	bool has_augmentation;
	bool is_signal;
	bool has_failed; /* Its program could not be run. */
	struct state initial;
};

struct eh_frame {
	struct eh_section section;
	struct eh_section header;   /* The unread part of .eh_frame_hdr's sorted table. */
	struct eh_function *listed; /* Without such a table: all functions, sorted. */
	size_t n_listed;
	size_t next;

	/* A cache. A file has few CIEs, and C++ code alternates between two. */
	struct cie cies[4];
	size_t n_cies_read;

	/* Of the function that was last read. */
	struct eh_function function;
	const struct cie *cie;
	struct bytes program;
};

/* Runs call frame instructions. */
struct machine {
	const struct cie *cie;
	struct state now;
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

uint64_t eh_frame_locate(struct eh_section header)
{
	const uint8_t *start = bytes_take(&header.content, 4, 1);

	return start && start[0] == 1 ? read_pointer(&header.content, start[1], header.address + 4)
				      : 0;
}

/* The entry at @position, after its length. It has `overrun` set at the section's end. */
static struct bytes entry_at(const struct eh_section *section, uint64_t position)
{
	struct bytes in = section->content;
	uint32_t length;

	bytes_take(&in, position, 1);
	length = bytes_u32(&in);
	return read_block(&in, length ?: UINT64_MAX);
}

static bool read_augmentation(struct cie *cie, const char *letters, struct bytes data)
{
	for (; *letters; letters++) {
		if (*letters == 'R')
			cie->address_encoding = read_fixed(&data, 1);
		else if (*letters == 'P')
			read_pointer(&data, read_fixed(&data, 1), 0);
		else if (*letters == 'L')
			read_fixed(&data, 1);
		else if (*letters == 'S')
			cie->is_signal = true;
		else if (*letters != 'B' && *letters != 'G')
			return false;
	}
	return !data.overrun;
}

static int64_t run_to_advance(struct machine *machine, struct bytes *in);

static bool read_cie(struct bytes in, struct cie *ret)
{
	struct machine machine = { ret, .now.return_address = RETURN_ELSEWHERE };
	uint32_t id = bytes_u32(&in), version = read_fixed(&in, 1);
	const char *letters = (const char *)in.next;

	if (in.overrun || !letters || in.left > CIE_BYTES_MAX || id != 0 ||
	    (version != 1 && version != 3) || !bytes_take(&in, strnlen(letters, in.left) + 1, 1))
		return false;
	*ret = (struct cie){ .code_factor = bytes_varint(&in),
			     .has_augmentation = *letters == 'z' };
	ret->data_factor = read_signed(&in);
	ret->has_failed = bytes_varint(&in) != REGISTER_IP;
	if (*letters && !ret->has_augmentation)
		return false;
	if (ret->has_augmentation &&
	    !read_augmentation(ret, letters + 1, read_block(&in, bytes_varint(&in))))
		return false;
	if (in.overrun)
		return false;
	ret->has_failed |= run_to_advance(&machine, &in) < 0;
	ret->initial = machine.now;
	return true;
}

/* Returns NULL if there is no valid CIE at @position. */
static const struct cie *find_cie(struct eh_frame *frame, uint32_t position)
{
	struct cie read, *slot;

	for (size_t i = 0; i < ARRAY_SIZE(frame->cies); i++)
		if (frame->cies[i].position == position + UINT64_C(1))
			return &frame->cies[i];
	if (!read_cie(entry_at(&frame->section, position), &read))
		return NULL;
	read.position = position + UINT64_C(1);
	slot = &frame->cies[frame->n_cies_read++ % ARRAY_SIZE(frame->cies)];
	*slot = read;
	return slot;
}

/* Reads the frame description entry (FDE) at @position. Returns false if none lies there. */
static bool read_function(struct eh_frame *frame, uint32_t position)
{
	struct bytes *in = &frame->program;
	uint64_t start, size;
	uint32_t back;

	*in = entry_at(&frame->section, position);
	back = bytes_u32(in);
	frame->cie = back ? find_cie(frame, position + 4 - back) : NULL;
	if (!frame->cie)
		return false;

	start = read_pointer(in, frame->cie->address_encoding,
			     frame->section.address + position + 8);
	size = read_pointer(in, frame->cie->address_encoding & 0x0f, 0);
	frame->function = (struct eh_function){ start, size, position };
	if (frame->cie->has_augmentation)
		read_block(in, bytes_varint(in));
	return !in->overrun && size > 0 && size <= UINT32_MAX;
}

/* Every linker writes its table in this one encoding. */
static bool open_header(struct eh_frame *frame)
{
	struct bytes *in = &frame->header.content;
	const uint8_t *start = bytes_take(in, 4, 1);
	uint64_t n;

	if (!start || start[0] != 1 || start[2] != DW_EH_PE_udata4 ||
	    start[3] != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return false;
	read_pointer(in, start[1], 0);
	n = bytes_u32(in);
	*in = read_block(in, 8 * n);
	return in->left > 0;
}

static int list_functions(struct eh_frame *frame)
{
	size_t capacity = 0;
	struct bytes entry;

	for (uint64_t position = 0;
	     position < UINT32_MAX && !(entry = entry_at(&frame->section, position)).overrun;
	     position += 4 + entry.left) {
		if (RESERVE(frame->listed, capacity, frame->n_listed + 1) < 0)
			return -ENOMEM;
		if (read_function(frame, position))
			frame->listed[frame->n_listed++] = frame->function;
	}
	return RADIX_SORT(frame->listed, frame->n_listed, start);
}

struct eh_frame *eh_frame_new(struct eh_section section, struct eh_section header)
{
	CLEANUP(eh_frame_freep) struct eh_frame *frame = malloc(sizeof(*frame));

	if (!frame)
		return NULL;
	*frame = (struct eh_frame){ section, header };
	if (open_header(frame))
		return TAKE(frame);
	frame->header = (struct eh_section){};
	return list_functions(frame) < 0 ? NULL : TAKE(frame);
}

void eh_frame_free(struct eh_frame *frame)
{
	if (frame)
		free(frame->listed);
	free(frame);
}

bool eh_frame_next(struct eh_frame *frame, struct eh_function *ret)
{
	uint64_t position;

	do {
		if (frame->header.content.left > 0)
			position = frame->header.address - frame->section.address +
				   ((int64_t)bytes_u64(&frame->header.content) >> 32);
		else if (frame->next < frame->n_listed)
			position = frame->listed[frame->next++].position;
		else
			return false;
	} while (position > UINT32_MAX || !read_function(frame, position));
	*ret = frame->function;
	return true;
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
	const struct state *initial = &machine->cie->initial;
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
	return value * machine->cie->data_factor;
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
			return MIN(distance * machine->cie->code_factor, UINT32_MAX);
	}
	return UINT32_MAX;
}

static struct rule rule_of(const struct machine *machine)
{
	const struct state *now = &machine->now;

	if (machine->cie->is_signal)
		return (struct rule){ .kind = RULE_SIGNAL };
	if (now->return_address == RETURN_UNDEFINED)
		return (struct rule){ .kind = RULE_ROOT };
	if (now->return_address != RETURN_KNOWN || now->moves_stack ||
	    now->rule.kind <= RULE_UNSUPPORTED)
		return (struct rule){ .kind = RULE_UNSUPPORTED };
	return now->rule;
}

void eh_frame_run(const struct eh_frame *frame, rule_visitor *visit, void *context)
{
	const struct eh_function *function = &frame->function;
	int64_t distance = frame->cie->has_failed ? -1 : 0;
	struct bytes program = frame->program;
	struct machine machine;
	uint64_t done = 0;

	machine.cie = frame->cie;
	machine.now = frame->cie->initial;
	machine.n_remembered = 0;

	while (distance >= 0 && done < function->size &&
	       (distance = run_to_advance(&machine, &program)) >= 0) {
		visit(function->start + done, rule_of(&machine), context);
		done += distance;
	}
	if (distance < 0)
		visit(function->start + done, (struct rule){ .kind = RULE_UNSUPPORTED }, context);
}
