/*
 * From bytes to a struct instruction. Most code has no prefix but REX, and takes a short way with
 * few branches; the rest goes through decode_prefixed(). Both end in decode_operands().
 */
#pragma once

#include "address.h"
#include "machine.h"
#include "window/memory.h"
#include "prefixes.h"
#include "x86_tables.h"

/* What the bytes up to the opcode said. */
struct preamble {
	__u64 length;	     /* With the opcode. */
	__u64 opcode;	     /* An OPCODE_INDEX(). */
	__u64 prefix;	     /* SELECT_PREFIX. */
	__u64 vector_length; /* SELECT_LENGTH. */
	__u64 rex;	     /* Its low four bits, or their equivalent. */
	__u64 numbers;	     /* Upper bits of the register numbers: a byte for each enum field. */
};

#define NUMBER_IN(field, number) ((__u64)(number) << 8 * (field))

INLINE const struct form *select_form(const struct preamble *preamble, __u64 modrm)
{
	const struct opcode *opcode = &ELEMENT(opcodes, preamble->opcode);
	__u64 is_register = (modrm + 0x40) >> 8;
	__u64 choice = opcode->first_choice + preamble->prefix * opcode->strides[SELECT_PREFIX] +
		       (preamble->rex / REX_W & 1) * opcode->strides[SELECT_W] +
		       preamble->vector_length * opcode->strides[SELECT_LENGTH] +
		       (modrm >> 3 & 7) * opcode->strides[SELECT_REG] +
		       (ones_if(is_register) & (opcode->strides[SELECT_REGISTER] +
						(modrm & 7) * opcode->strides[SELECT_RM]));

	return &ELEMENT(forms, ELEMENT(choices, choice));
}

/* The signed number of 0 to 8 bytes at the bottom of @word. */
INLINE __u64 leading_number(__u64 word, __u64 size)
{
	return sign_extend(word, size) & ones_if((size + 15) >> 4);
}

/* Decodes the address that @bytes start with, and returns how many follow ModRM. */
INLINE __u64 decode_address(struct instruction *in, __u64 bytes, __u64 rex)
{
	__u64 mod = bytes >> 6 & 3, n_sib = is_nonzero((bytes & 7) ^ 4) ^ 1;
	__u64 index = (bytes >> 11 & 7) | (rex & REX_X) << 2, base, if_no_base, n_displacement;

	in->index = blend(ones_if(n_sib & is_nonzero(index ^ 4)), GENERAL_AT(index), ZERO_AT);
	in->scale_shift = bytes >> 14 & 3;
	bytes >>= 8 * n_sib;
	base = bytes & 7;
	if_no_base = ~ones_if(is_nonzero((mod << 3 | base) ^ 5));
	n_displacement = mod * mod | (if_no_base & 4);
	in->base = blend(if_no_base, ZERO_AT, GENERAL_AT(base | (rex & REX_B) << 3));

	/* With neither a base nor SIB, the address counts from the instruction's end. */
	in->displacement = leading_number(bytes >> 8, n_displacement) +
			   ((in->address + in->length + 4) & if_no_base & ~ones_if(n_sib));
	return n_sib + n_displacement;
}

INLINE __u16 operand_at(const struct form *form, enum operand operand, __u64 numbers)
{
	__u64 number = numbers >> (form->field_shifts[operand] & 63) & 31;

	return ELEMENT(operand_offsets, form->classes[operand] * 32 + number);
}

/* Fills in @in from the instruction at offset @at, whose first bytes have been understood. */
INLINE void decode_operands(struct machine *m, struct instruction *in, __u64 at,
			    const struct preamble *preamble, const struct form *form, __u64 bytes)
{
	__u64 length = preamble->length + form->modrm_size + form->immediate_size;
	__u64 numbers =
		preamble->numbers | NUMBER_IN(FIELD_1, 1) | NUMBER_IN(FIELD_2, 2) |
		NUMBER_IN(FIELD_REG, (bytes >> 3 & 7) | (preamble->rex & REX_R) << 1) |
		NUMBER_IN(FIELD_RM, (bytes & 7) | (preamble->rex & REX_B) << 3) |
		NUMBER_IN(FIELD_OPCODE, (preamble->opcode & 7) | (preamble->rex & REX_B) << 3);

	in->form = *form;
	in->at[TO] = operand_at(form, TO, numbers);
	in->at[A] = operand_at(form, A, numbers);
	in->at[B] = operand_at(form, B, numbers);
	in->length = length;
	if (form->displacement_scale) {
		length += decode_address(in, bytes, preamble->rex);
		in->length = length;
	}
	in->immediate = leading_number(WORD(cell(m, at + length - form->immediate_size)),
				       form->immediate_size);
}

/* Reads an optional REX, an optional 0F and the next byte, and moves @bytes past them. */
INLINE struct preamble read_opcode(__u64 *bytes)
{
	__u64 has_rex = is_nonzero((*bytes & 0xf0) ^ 0x40) ^ 1;
	__u64 rex = *bytes & ones_if(has_rex), rest = *bytes >> has_rex * 8;
	__u64 map = is_nonzero((rest & 0xff) ^ 0x0f) ^ 1;

	rest >>= map * 8;
	*bytes = rest >> 8;
	return (struct preamble){
		.length = has_rex + map + 1,
		.opcode = OPCODE_INDEX(ENCODING_COMMON, map, rest & 0xff),
		.vector_length = has_rex,
		.rex = rex,
	};
}

INLINE struct preamble read_legacy(__u64 bytes, __u64 prefixes)
{
	struct preamble preamble = read_opcode(&bytes);

	preamble.opcode += OPCODE_INDEX(ENCODING_LEGACY, 0, 0);
	preamble.vector_length += preamble.rex & REX_B;
	if ((preamble.opcode | 2) == OPCODE_INDEX(ENCODING_LEGACY, 1, 0x3a)) {
		preamble.opcode =
			OPCODE_INDEX(ENCODING_LEGACY, 2 + (preamble.opcode >> 1 & 1), bytes & 0xff);
		preamble.length++;
	}
	preamble.prefix = prefixes & (PREFIX_OPERAND_SIZE | PREFIX_REP | PREFIX_REPNE);
	return preamble;
}

/* What three-byte VEX and EVEX share. Map 0 has no instructions in either. */
INLINE struct preamble read_vex_fields(__u64 bytes, enum encoding encoding, __u64 map, __u64 length)
{
	return (struct preamble){
		.length = length,
		.opcode = OPCODE_INDEX(encoding, map < N_OPCODE_MAPS ? map : 0,
				       bytes >> (length - 1) * 8 & 0xff),
		.prefix = bytes >> 16 & 3,
		.vector_length = bytes >> 18 & 1,
		.rex = (~bytes >> 13 & 7) | (bytes >> 23 & 1) * REX_W,
		.numbers = NUMBER_IN(FIELD_VVVV, ~bytes >> 19 & 15),
	};
}

INLINE struct preamble read_vex(__u64 bytes)
{
	__u64 is_short = bytes & 1;
	struct preamble preamble;

	/* The two-byte form implies map 1, and no W, X or B. */
	if (is_short)
		bytes = (bytes & 0x8000) | 0x6100 | (bytes & 0xff7f00) << 8;
	preamble = read_vex_fields(bytes, ENCODING_VEX, bytes >> 8 & 31, 4);
	preamble.length -= is_short;
	return preamble;
}

INLINE struct preamble read_evex(struct instruction *in, __u64 bytes)
{
	__u64 map = bytes >> 8 & 15 & ones_if(bytes >> 18 & 1);
	struct preamble preamble = read_vex_fields(bytes, ENCODING_EVEX, map, 5);

	preamble.vector_length = bytes >> 28 & 7;
	preamble.numbers |= NUMBER_IN(FIELD_REG, ~bytes >> 8 & 16) |
			    NUMBER_IN(FIELD_RM, ~bytes >> 10 & 16) |
			    NUMBER_IN(FIELD_VVVV, ~bytes >> 23 & 16);
	in->mask = bytes >> 24 & 7;
	in->zeroing = bytes >> 31 & 1;
	return preamble;
}

/* Stores the legacy prefixes in @in, and returns how many bytes they take. */
OUTLINE __u64 read_prefixes(struct machine *m, struct instruction *in, __u64 at)
{
	__u64 length = 0;

	REQUIRE(m && in);
	for (; length < MAX_INSTRUCTION_LENGTH; length++) {
		__u8 prefix = legacy_prefixes[*cell(m, at + length)];

		if (!prefix)
			break;
		in->prefixes |= prefix;
	}
	return length;
}

INLINE bool has_implied_address(const struct form *form)
{
	return form->operation == OP_MOVE_ABSOLUTE ||
	       (form->operation >= OP_COPY_STRING && form->operation <= OP_SCAN_STRING);
}

/*
 * Returns END_UNSUPPORTED unless the CPU would run this encoding just as the interpreter does.
 * Conflicting prefixes, such as REP with REPNE, are refused too.
 */
OUTLINE int check_encoding(struct machine *m, const struct instruction *in, __u64 vvvv)
{
	__u64 needed, rivals;

	REQUIRE(m && in);
	needed = is_nonzero(in->prefixes & PREFIX_LOCK) * TRAIT_LOCKABLE |
		 is_nonzero(vvvv) * TRAIT_USES_VVVV | is_nonzero(in->mask) * TRAIT_MASKABLE |
		 in->zeroing * TRAIT_ZERO_MASKABLE;
	rivals = in->prefixes & in->prefixes >> 1 & (PREFIX_REP | PREFIX_FS);
	if (in->form.operation == OP_NONE || rivals || needed & ~in->form.traits ||
	    in->zeroing > in->mask || in->length > MAX_INSTRUCTION_LENGTH ||
	    in->form.features & m->missing_features)
		return END_UNSUPPORTED;
	if (in->prefixes & ADDRESS_PREFIXES && has_implied_address(&in->form))
		return END_UNSUPPORTED;
	if (in->at[TO] == NOWHERE || in->at[A] == NOWHERE || in->at[B] == NOWHERE)
		return END_UNSUPPORTED;
	return GO_ON;
}

OUTLINE int decode_form(struct machine *m, struct instruction *in, __u64 at,
			const struct preamble *preamble)
{
	__u64 bytes;

	REQUIRE(m && in && preamble);
	bytes = WORD(cell(m, at + preamble->length));
	decode_operands(m, in, at, preamble, select_form(preamble, bytes & 0xff), bytes);
	if ((bytes & 0xc0) == 0x40)
		in->displacement *= in->form.displacement_scale;
	return check_encoding(m, in, preamble->numbers >> 8 * FIELD_VVVV);
}

OUTLINE int decode_prefixed(struct machine *m, struct instruction *in, __u64 at)
{
	const __u64 not_with_vex = PREFIX_OPERAND_SIZE | PREFIX_REP | PREFIX_REPNE | PREFIX_LOCK;
	struct preamble preamble;
	__u64 n_prefixes, bytes;

	REQUIRE(m && in);
	n_prefixes = read_prefixes(m, in, at);
	bytes = WORD(cell(m, at + n_prefixes));
	if ((bytes & 0xfe) != 0xc4 && (bytes & 0xff) != 0x62)
		preamble = read_legacy(bytes, in->prefixes);
	else if (in->prefixes & not_with_vex)
		return END_UNSUPPORTED;
	else if (bytes & 0x80)
		preamble = read_vex(bytes);
	else
		preamble = read_evex(in, bytes);
	preamble.length += n_prefixes;
	return decode_form(m, in, at, &preamble);
}

/* Decodes an instruction whose next line cannot be fetched. It must end within its own line. */
OUTLINE int decode_at_edge(struct machine *m, struct instruction *in)
{
	enum window_end refusal;
	__u64 at;

	REQUIRE(m && in);
	refusal = m->end;
	if (refusal == END_SELF_MODIFYING)
		return refusal;
	at = locate_byte(m, in->address, ACCESS_FETCH);
	if (!at)
		return m->end;
	if (decode_prefixed(m, in, at) || in->address % LINE_SIZE + in->length > LINE_SIZE)
		return refusal;
	return GO_ON;
}

/* Decodes the instruction at `ip`. */
INLINE int decode(struct machine *m, struct instruction *in)
{
	__u64 at = locate(m, m->ip, MAX_INSTRUCTION_LENGTH, ACCESS_FETCH), bytes;
	const struct form *form;
	struct preamble preamble;

	in->address = m->ip;
	in->prefixes = 0;
	in->mask = 0;
	in->zeroing = 0;
	if (UNLIKELY(!at))
		return decode_at_edge(m, in);

	bytes = WORD(cell(m, at));
	preamble = read_opcode(&bytes);
	form = select_form(&preamble, bytes & 0xff);
	if (UNLIKELY(form->operation == OP_NONE))
		return decode_prefixed(m, in, at);
	decode_operands(m, in, at, &preamble, form, WORD(cell(m, at + preamble.length)));
	return GO_ON;
}
