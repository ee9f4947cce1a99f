/*
 * Prints the decoder's tables as C. It shows Zydis every opcode under every value of the selectors,
 * and keeps for each opcode only the selectors that make a difference. See form.h.
 */
#include <assert.h>

#include "describe.h"
#include "util.h"
#include "x86/arena.h"
#include "x86/prefixes.h"

#define MAX_FORMS 4096
#define MAX_CHOICES 65536
#define MAX_COMBINATIONS (8 * 2 * 8 * 2 * 8 * 8)

struct tables {
	struct opcode opcodes[N_OPCODES];
	uint16_t choices[MAX_CHOICES];
	struct form forms[MAX_FORMS];
	size_t n_choices, n_forms;
	size_t n_common_choices, n_common_forms;
};

/* How many values each selector has. Only legacy opcodes tell instructions apart by rm. */
static const unsigned int ranges[][N_SELECTORS] = {
	[ENCODING_COMMON] = { 1, 2, 2, 2, 8, 1 },
	[ENCODING_LEGACY] = { 6, 2, 3, 2, 8, 8 },
	[ENCODING_VEX] = { 4, 2, 2, 2, 8, 1 },
	[ENCODING_EVEX] = { 4, 2, 8, 2, 8, 1 },
};

static size_t encode_legacy(uint8_t *bytes, unsigned int map, const unsigned int *selected)
{
	size_t n = 0;

	if (selected[SELECT_PREFIX] & PREFIX_OPERAND_SIZE)
		bytes[n++] = 0x66;
	if (selected[SELECT_PREFIX] & PREFIX_REP)
		bytes[n++] = 0xf3;
	if (selected[SELECT_PREFIX] & PREFIX_REPNE)
		bytes[n++] = 0xf2;
	if (selected[SELECT_W] || selected[SELECT_LENGTH])
		bytes[n++] =
			0x40 | selected[SELECT_W] * REX_W | selected[SELECT_LENGTH] / 2 * REX_B;
	if (map)
		bytes[n++] = 0x0f;
	if (map > 1)
		bytes[n++] = map == 2 ? 0x38 : 0x3a;
	return n;
}

static size_t encode_vex(uint8_t *bytes, unsigned int map, const unsigned int *selected, bool evex)
{
	bytes[0] = evex ? 0x62 : 0xc4;
	bytes[1] = (evex ? 0xf0 : 0xe0) | map;
	bytes[2] = selected[SELECT_W] << 7 | 0x78 | (evex ? 1 : selected[SELECT_LENGTH]) << 2 |
		   selected[SELECT_PREFIX];
	if (!evex)
		return 3;
	bytes[3] = selected[SELECT_LENGTH] << 4 | 0x08;
	return 4;
}

static bool is_opcode(enum encoding encoding, unsigned int map, uint8_t byte)
{
	if (encoding >= ENCODING_VEX)
		return map > 0;
	if (encoding == ENCODING_COMMON && map > 1)
		return false;
	if (map == 1)
		return byte != 0x38 && byte != 0x3a && byte != 0x0f;
	return map > 1 || !(legacy_prefixes[byte] || IS_REX(byte) || byte == 0x0f || byte == 0x62 ||
			    byte == 0xc4 || byte == 0xc5);
}

/* The decoder's short way checks nothing, and knows neither REX.B nor rm as selectors. */
static bool is_common(const struct form *form, unsigned int opcode, const unsigned int *selected)
{
	if (form->features || (opcode == 0x90 && selected[SELECT_LENGTH]))
		return false;
	if (opcode == 0x101 || opcode == 0x1ae)
		return false;
	switch (form->operation) {
	case OP_MOVE ... OP_NOP:
	case OP_INCREMENT:
	case OP_MULTIPLY:
	case OP_LEAVE:
	case OP_EXTEND_ACCUMULATOR:
	case OP_VECTOR_MOVE:
		return true;
	case OP_SHIFT_LEFT ... OP_ROTATE_RIGHT:
	case OP_MOVE_IF:
	case OP_NEGATE:
	case OP_NOT:
		return !form->memory_size && form->size > 1;
	default:
		return false;
	}
}

static struct form form_of(unsigned int opcode, const unsigned int *selected)
{
	enum encoding encoding = opcode / 256 / N_OPCODE_MAPS;
	unsigned int map = opcode / 256 % N_OPCODE_MAPS;
	uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH] = { 0 };
	struct form form;
	size_t n;

	if (!is_opcode(encoding, map, opcode % 256))
		return (struct form){ .operation = OP_NONE };
	n = encoding < ENCODING_VEX ? encode_legacy(bytes, map, selected)
				    : encode_vex(bytes, map, selected, encoding == ENCODING_EVEX);
	bytes[n++] = opcode % 256;
	bytes[n++] = (selected[SELECT_REGISTER] ? 0xc0 | selected[SELECT_RM] : 0x40) |
		     selected[SELECT_REG] << 3;
	bytes[n] = 1;
	form = describe(bytes, sizeof(bytes));

	if (encoding == ENCODING_COMMON && !is_common(&form, opcode, selected))
		return (struct form){ .operation = OP_NONE };
	return form;
}

static uint16_t intern_form(struct tables *tables, const struct form *form)
{
	static size_t last;

	if (memcmp(&tables->forms[last], form, sizeof(*form)) == 0 && last < tables->n_forms)
		return last;
	for (last = 0; last < tables->n_forms; last++)
		if (memcmp(&tables->forms[last], form, sizeof(*form)) == 0)
			return last;
	assert(last < MAX_FORMS);
	tables->forms[tables->n_forms++] = *form;
	return last;
}

/* Gives each selector its stride, or 0 if its range is 1. Returns how many combinations exist. */
static size_t lay_out(const unsigned int *range, size_t *ret_strides)
{
	size_t n = 1;

	for (int i = 0; i < N_SELECTORS; i++) {
		ret_strides[i] = range[i] > 1 ? n : 0;
		n *= range[i];
	}
	return n;
}

static void split(size_t combination, const unsigned int *range, unsigned int *ret_selected)
{
	for (int i = 0; i < N_SELECTORS; i++) {
		ret_selected[i] = combination % range[i];
		combination /= range[i];
	}
}

/* Keeps the last @n choices, unless the table has that run already. Returns where the run is. */
static size_t share_choices(struct tables *tables, size_t n)
{
	const uint16_t *run = &tables->choices[tables->n_choices];

	for (size_t i = 0; i + n <= tables->n_choices; i++)
		if (memcmp(&tables->choices[i], run, n * sizeof(*run)) == 0)
			return i;
	tables->n_choices += n;
	return tables->n_choices - n;
}

static void add_opcode(struct tables *tables, unsigned int opcode)
{
	const unsigned int *range = ranges[opcode / 256 / N_OPCODE_MAPS];
	unsigned int selected[N_SELECTORS], kept_range[N_SELECTORS] = { 1, 1, 1, 1, 1, 1 };
	size_t strides[N_SELECTORS], kept_strides[N_SELECTORS], n_kept;
	size_t n = lay_out(range, strides);
	uint16_t all[MAX_COMBINATIONS];

	for (size_t i = 0; i < n; i++) {
		split(i, range, selected);
		if (selected[SELECT_RM] && !selected[SELECT_REGISTER]) {
			all[i] = all[i - strides[SELECT_RM]];
		} else {
			struct form form = form_of(opcode, selected);

			all[i] = intern_form(tables, &form);
		}
		for (int s = 0; s < N_SELECTORS; s++)
			if (selected[s] && all[i] != all[i - strides[s]])
				kept_range[s] = range[s];
	}

	n_kept = lay_out(kept_range, kept_strides);
	assert(tables->n_choices + n_kept <= MAX_CHOICES);
	for (size_t i = 0; i < n_kept; i++) {
		size_t combination = 0;

		split(i, kept_range, selected);
		for (int s = 0; s < N_SELECTORS; s++)
			combination += selected[s] * strides[s];
		tables->choices[tables->n_choices + i] = all[combination];
	}
	tables->opcodes[opcode].first_choice = share_choices(tables, n_kept);
	for (int s = 0; s < N_SELECTORS; s++) {
		assert(kept_strides[s] <= UINT8_MAX);
		tables->opcodes[opcode].strides[s] = kept_strides[s];
	}
}

static unsigned int operand_offset(enum operand_class class, unsigned int number)
{
	switch (class) {
	case CLASS_ONE:
		return ONE_AT;
	case CLASS_SINK:
		return SINK_AT;
	case CLASS_IMMEDIATE:
		return IMMEDIATE_AT;
	case CLASS_LEGACY_BYTE:
		return GENERAL_AT(number % 4) + number / 4 % 2;
	case CLASS_GENERAL:
		return number < 16 ? GENERAL_AT(number) : NOWHERE;
	case CLASS_VECTOR:
		return VECTOR_AT(number);
	case CLASS_MASK:
		return number < 8 ? MASK_AT(number) : NOWHERE;
	default:
		return ZERO_AT;
	}
}

/* Indexes are masked for the verifier's sake, so each table's length is a power of two. */
static void open_table(const char *declaration, size_t n)
{
	size_t length = 1;

	while (length < n)
		length *= 2;
	printf("\nstatic const %s[%zu] = { /* %zu used */\n", declaration, length, n);
}

static void print_bytes(const uint8_t *bytes, size_t n)
{
	for (size_t i = 0; i < n; i++)
		printf("%u,", bytes[i]);
}

static void print_form(const struct form *form)
{
	printf("{");
	print_bytes((const uint8_t *)form, offsetof(struct form, memory_operands));
	printf("{");
	print_bytes(form->memory_operands, sizeof(form->memory_operands));
	printf("},{");
	print_bytes(form->field_shifts, sizeof(form->field_shifts));
	printf("},{");
	print_bytes(form->classes, sizeof(form->classes));
	printf("},{0}},\n");
}

static void print_tables(const struct tables *tables)
{
	printf("/* Generated by bpf/x86/generator. */\n#pragma once\n");
	printf("#define N_COMMON_CHOICES %zu\n", tables->n_common_choices);
	printf("#define N_COMMON_FORMS %zu\n", tables->n_common_forms);
	open_table("struct opcode opcodes", N_OPCODES);
	for (size_t i = 0; i < N_OPCODES; i++) {
		printf("{%u,{", tables->opcodes[i].first_choice);
		for (int s = 0; s < N_SELECTORS; s++)
			printf("%u,", tables->opcodes[i].strides[s]);
		printf("}},\n");
	}
	printf("};\n");
	open_table("__u16 choices", tables->n_choices);
	for (size_t i = 0; i < tables->n_choices; i++)
		printf("%u,%s", tables->choices[i], i % 16 == 15 ? "\n" : "");
	printf("};\n");
	open_table("struct form forms", tables->n_forms);
	for (size_t i = 0; i < tables->n_forms; i++)
		print_form(&tables->forms[i]);
	printf("};\n");
	open_table("__u16 operand_offsets", N_CLASSES * 32);
	for (unsigned int i = 0; i < N_CLASSES * 32; i++)
		printf("%u,%s", operand_offset(i / 32, i % 32), i % 32 == 31 ? "\n" : "");
	printf("};\n");
}

int main(void)
{
	static struct tables tables;

	for (unsigned int opcode = 0; opcode < N_OPCODES; opcode++) {
		add_opcode(&tables, opcode);
		if (opcode < OPCODE_INDEX(ENCODING_LEGACY, 0, 0)) {
			tables.n_common_choices = tables.n_choices;
			tables.n_common_forms = tables.n_forms;
		}
	}
	print_tables(&tables);
	return fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}
