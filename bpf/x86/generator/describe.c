#include "describe.h"

#include "mnemonics.h"
#include "record.h"
#include "util.h"
#include "window/window_end.h"
#include "x86/arena.h"

#define ANY_WRITE ZYDIS_OPERAND_ACTION_MASK_WRITE
#define EVEX_ZEROING_BYTE 3

struct decoded {
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand all[ZYDIS_MAX_OPERAND_COUNT];
	const ZydisDecodedOperand *visible[ZYDIS_MAX_OPERAND_COUNT]; /* Without the mask. */
	size_t n_visible;
	const ZydisDecodedOperand *operands[3]; /* By enum operand. Each may be NULL. */
	const ZydisDecodedOperand *memory;
};

#define SAFE 0x100

/*
 * The extensions in which an instruction does nothing but what Zydis lists, so that it can run
 * as OP_OPAQUE; and the features that each extension needs.
 */
static const uint16_t extensions[ZYDIS_ISA_EXT_MAX_VALUE + 1] = {
	[ZYDIS_ISA_EXT_X87] = SAFE,
	[ZYDIS_ISA_EXT_MMX] = SAFE,
	[ZYDIS_ISA_EXT_SSE] = SAFE,
	[ZYDIS_ISA_EXT_SSE2] = SAFE,
	[ZYDIS_ISA_EXT_SSE3] = SAFE | FEATURE_SSE4,
	[ZYDIS_ISA_EXT_SSSE3] = SAFE | FEATURE_SSE4,
	[ZYDIS_ISA_EXT_SSE4] = SAFE | FEATURE_SSE4,
	[ZYDIS_ISA_EXT_AES] = SAFE | FEATURE_SSE4,
	[ZYDIS_ISA_EXT_PCLMULQDQ] = SAFE | FEATURE_SSE4,
	[ZYDIS_ISA_EXT_SHA] = SAFE | FEATURE_SSE4,
	[ZYDIS_ISA_EXT_GFNI] = SAFE | FEATURE_SSE4,
	[ZYDIS_ISA_EXT_AVX] = SAFE | FEATURE_AVX,
	[ZYDIS_ISA_EXT_AVXAES] = SAFE | FEATURE_AVX,
	[ZYDIS_ISA_EXT_F16C] = SAFE | FEATURE_AVX,
	[ZYDIS_ISA_EXT_FMA] = SAFE | FEATURE_AVX,
	[ZYDIS_ISA_EXT_AVX2] = SAFE | FEATURE_AVX2,
	[ZYDIS_ISA_EXT_AVX_VNNI] = SAFE | FEATURE_AVX2,
	[ZYDIS_ISA_EXT_VAES] = SAFE | FEATURE_AVX2,
	[ZYDIS_ISA_EXT_VPCLMULQDQ] = SAFE | FEATURE_AVX2,
	[ZYDIS_ISA_EXT_AVX512EVEX] = SAFE | FEATURE_AVX512,
	[ZYDIS_ISA_EXT_AVX512VEX] = SAFE | FEATURE_AVX512,
	[ZYDIS_ISA_EXT_BMI1] = FEATURE_BMI,
	[ZYDIS_ISA_EXT_BMI2] = FEATURE_BMI,
	[ZYDIS_ISA_EXT_LZCNT] = FEATURE_LZCNT,
	[ZYDIS_ISA_EXT_MOVBE] = FEATURE_MOVBE,
	[ZYDIS_ISA_EXT_ADOX_ADCX] = FEATURE_ADX,
};

static bool is_xeon_phi(ZydisISASet set)
{
	const char *name = ZydisISASetGetString(set);

	return strstr(name, "KNC") || strstr(name, "AVX512ER") || strstr(name, "AVX512_4") ||
	       set == ZYDIS_ISA_SET_PREFETCHWT1;
}

static bool decode(const uint8_t *bytes, size_t size, struct decoded *ret)
{
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &ret->instruction,
						   ret->all)) &&
	       !is_xeon_phi(ret->instruction.meta.isa_set);
}

static enum operand_class register_class(ZydisRegister reg)
{
	switch (ZydisRegisterGetClass(reg)) {
	case ZYDIS_REGCLASS_GPR8:
	case ZYDIS_REGCLASS_GPR16:
	case ZYDIS_REGCLASS_GPR32:
	case ZYDIS_REGCLASS_GPR64:
		return CLASS_GENERAL;
	case ZYDIS_REGCLASS_XMM:
	case ZYDIS_REGCLASS_YMM:
	case ZYDIS_REGCLASS_ZMM:
		return CLASS_VECTOR;
	case ZYDIS_REGCLASS_MASK:
		return CLASS_MASK;
	default:
		return CLASS_ZERO;
	}
}

/* CLASS_ZERO stands for a register that is not tracked. */
static enum operand_class class_of(const ZydisDecodedOperand *operand)
{
	if (!operand)
		return CLASS_ZERO;
	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
		return CLASS_MEMORY;
	if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
		return register_class(operand->reg.value);
	return operand->encoding == ZYDIS_OPERAND_ENCODING_NONE ? CLASS_ONE : CLASS_IMMEDIATE;
}

/* Of the whole register, for a vector. */
static uint8_t size_of(const ZydisDecodedOperand *operand)
{
	if (class_of(operand) == CLASS_VECTOR)
		return ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value) / 8;
	return operand ? operand->size / 8 : 0;
}

static void list_operands(struct decoded *d)
{
	for (size_t i = 0; i < d->instruction.operand_count_visible; i++) {
		const ZydisDecodedOperand *operand = &d->all[i];

		if (operand->encoding != ZYDIS_OPERAND_ENCODING_MASK)
			d->visible[d->n_visible++] = operand;
		if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
			d->memory = operand;
	}
}

static bool names_untracked_register(const struct decoded *d)
{
	for (size_t i = 0; i < d->n_visible; i++)
		if (class_of(d->visible[i]) == CLASS_ZERO)
			return true;
	return false;
}

static void assign_operands(struct decoded *d, enum operation operation)
{
	size_t n = d->n_visible;

	/* These operations take their immediate from the instruction. */
	if (operation >= OP_MASK_LOGIC && n && class_of(d->visible[n - 1]) == CLASS_IMMEDIATE)
		n--;
	if (!n || operation == OP_NOP)
		return;
	d->operands[TO] = d->visible[0]->actions & ANY_WRITE ? d->visible[0] : NULL;
	d->operands[A] = d->visible[n > 2];
	d->operands[B] = d->visible[n - 1];
}

/* Finds the one tracked operand that an unmodelled instruction writes. False if it does more. */
static bool assign_opaque(struct decoded *d)
{
	memset(d->operands, 0, sizeof(d->operands));
	if (!(extensions[d->instruction.meta.isa_ext] & SAFE))
		return false;
	if (d->instruction.attributes & ZYDIS_ATTRIB_IS_PRIVILEGED ||
	    d->instruction.meta.category == ZYDIS_CATEGORY_MISC)
		return false;
	/* It writes a pair of masks. */
	if (d->instruction.meta.category == ZYDIS_CATEGORY_AVX512_VP2INTERSECT)
		return false;
	/* It traps on some values, and may unmask exceptions. */
	if (strstr(ZydisMnemonicGetString(d->instruction.mnemonic), "ldmxcsr"))
		return false;

	for (size_t i = 0; i < d->instruction.operand_count; i++) {
		const ZydisDecodedOperand *operand = &d->all[i];

		if (class_of(operand) == CLASS_MEMORY &&
		    (operand->mem.type != ZYDIS_MEMOP_TYPE_MEM || operand != d->memory ||
		     operand->size > VECTOR_SIZE * 8))
			return false;
		if (!(operand->actions & ANY_WRITE) || class_of(operand) == CLASS_ZERO)
			continue;
		if (d->operands[TO])
			return false;
		d->operands[TO] = operand;
	}
	return true;
}

static bool is_conditional(enum operation operation)
{
	return operation == OP_JUMP_IF || operation == OP_MOVE_IF || operation == OP_SET_IF;
}

/* Tells apart the instructions that share a mnemonic. False for those that are not modelled. */
static bool refine_integer(const struct decoded *d, struct form *form)
{
	const ZydisDecodedInstruction *in = &d->instruction;
	bool narrow = in->attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE && !in->raw.rex.W;

	if (is_conditional(form->operation))
		form->variant = in->opcode & 15;
	/* With an operand-size prefix, AMD and Intel branch differently. */
	if (in->meta.branch_type != ZYDIS_BRANCH_TYPE_NONE &&
	    (narrow || in->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR))
		return false;

	switch (form->operation) {
	case OP_MOVE:
		if (d->memory && !(in->attributes & ZYDIS_ATTRIB_HAS_MODRM)) {
			form->operation = OP_MOVE_ABSOLUTE;
			form->variant = d->memory == d->visible[0];
		}
		return true;
	case OP_NOP:
		/* On AMD, PREFETCHW with a register traps, and PAUSE with REX.B exchanges. */
		return (in->opcode != 0x0d || d->memory) && (in->opcode != 0x90 || !in->raw.rex.B);
	case OP_JUMP_IF:
		return in->meta.isa_ext == ZYDIS_ISA_EXT_BASE;
	case OP_JUMP:
	case OP_CALL:
		if (in->attributes & ZYDIS_ATTRIB_HAS_MODRM)
			form->variant = form->operation == OP_JUMP ? BRANCH_IND : BRANCH_IND_CALL;
		return true;
	case OP_PUSH:
	case OP_POP:
	case OP_LEAVE:
		return !narrow;
	case OP_MOVE_SIGNED:
		return in->mnemonic != ZYDIS_MNEMONIC_MOVSXD || !narrow;
	case OP_SWAP_BYTES:
		return d->memory || !narrow;
	case OP_MULTIPLY:
		if (d->n_visible == 1)
			form->operation = OP_MULTIPLY_WIDE;
		return true;
	default:
		return true;
	}
}

/* MOVSS, MOVLPS and their kin merge, load or store, by their operands. */
static void refine_partial_move(const struct decoded *d, struct form *form)
{
	bool is_scalar = d->instruction.opcode <= 0x11;

	if (!is_scalar)
		form->element_size = 8;
	if (d->memory && d->memory == d->visible[0])
		form->operation = OP_EXTRACT;
	else if (d->memory && is_scalar)
		form->operation = OP_VECTOR_MOVE;
}

/* As refine_integer(), for vector instructions. */
static bool refine_vector(const struct decoded *d, struct form *form)
{
	const ZydisDecodedInstruction *in = &d->instruction;

	switch (form->operation) {
	case OP_INSERT:
		if (form->variant != FROM_IMMEDIATE)
			refine_partial_move(d, form);
		return true;
	case OP_SEARCH:
		form->variant <<= in->encoding == ZYDIS_INSTRUCTION_ENCODING_VEX ? in->raw.vex.W
										 : in->raw.rex.W;
		return true;
	case OP_BROADCAST:
		return in->opcode != 0x12 || size_of(d->visible[0]) == 16;
	case OP_VECTOR_SHIFT:
	case OP_PERMUTE_WORDS:
		return in->raw.imm[0].size;
	default:
		/* Rounding that the instruction itself sets is not modelled. */
		return d->memory || in->encoding != ZYDIS_INSTRUCTION_ENCODING_EVEX ||
		       !in->raw.evex.b;
	}
}

static bool choose_operation(struct decoded *d, struct form *form)
{
	const struct meaning *meaning = meaning_of(&d->instruction);

	if (meaning && !names_untracked_register(d)) {
		form->operation = meaning->operation;
		form->variant = meaning->variant;
		form->element_size = meaning->element_size;
		if (form->operation < OP_OPAQUE ? refine_integer(d, form)
						: refine_vector(d, form)) {
			assign_operands(d, form->operation);
			return true;
		}
	}
	*form = (struct form){ .operation = OP_OPAQUE };
	return assign_opaque(d);
}

static enum field field_of(const ZydisDecodedOperand *operand)
{
	switch (operand->encoding) {
	case ZYDIS_OPERAND_ENCODING_MODRM_REG:
		return FIELD_REG;
	case ZYDIS_OPERAND_ENCODING_MODRM_RM:
		return FIELD_RM;
	case ZYDIS_OPERAND_ENCODING_OPCODE:
		return FIELD_OPCODE;
	case ZYDIS_OPERAND_ENCODING_NDSNDD:
		return FIELD_VVVV;
	default:
		return FIELD_0 + ZydisRegisterGetId(operand->reg.value);
	}
}

static void describe_operands(const struct decoded *d, struct form *form)
{
	size_t n_memory = 0;

	memset(form->memory_operands, NO_OPERAND, sizeof(form->memory_operands));
	/* If all three are the memory, the operation does not read `b`. */
	for (int i = TO; i <= B; i++) {
		const ZydisDecodedOperand *operand = d->operands[i];
		enum operand_class class = operand || i != TO ? class_of(operand) : CLASS_SINK;

		if (class == CLASS_MEMORY && n_memory < 2)
			form->memory_operands[n_memory++] = i;
		if (operand && class >= CLASS_GENERAL)
			form->field_shifts[i] = 8 * field_of(operand);
		if (class == CLASS_GENERAL &&
		    ZydisRegisterGetClass(operand->reg.value) == ZYDIS_REGCLASS_GPR8 &&
		    !(d->instruction.attributes & ZYDIS_ATTRIB_HAS_REX))
			class = CLASS_LEGACY_BYTE;
		form->classes[i] = class;
	}
}

static void describe_integer_sizes(const struct decoded *d, struct form *form)
{
	const ZydisDecodedOperand *a = d->operands[A], *b = d->operands[B];
	bool is_constant = class_of(b) == CLASS_IMMEDIATE || class_of(b) == CLASS_ONE;

	form->size =
		a && class_of(a) >= CLASS_MEMORY ? size_of(a) : d->instruction.operand_width / 8;
	form->source_size = b && !is_constant ? size_of(b) : form->size;
	if (form->element_size)
		form->size = form->source_size = form->element_size;
	if (form->operation >= OP_COPY_STRING && form->operation <= OP_SCAN_STRING &&
	    !(d->instruction.opcode & 1))
		form->size = 1;
}

static void describe_vector_sizes(const struct decoded *d, struct form *form)
{
	const ZydisDecodedOperand *b = d->operands[B];
	ZydisMnemonic mnemonic = d->instruction.mnemonic;
	bool is_scalar_move = form->operation == OP_VECTOR_MOVE &&
			      (b->size < 128 || mnemonic == ZYDIS_MNEMONIC_VMOVD ||
			       mnemonic == ZYDIS_MNEMONIC_VMOVQ);

	form->size = size_of(d->operands[TO] ?: d->operands[A]);
	if (class_of(d->operands[TO]) == CLASS_MASK)
		form->size = 8;
	form->source_size = size_of(b);
	if (form->traits & TRAIT_BROADCAST)
		form->source_size = d->instruction.avx.vector_length / 8;
	if (is_scalar_move)
		form->source_size = form->element_size;
	if (form->operation >= OP_FLOAT_COMPARE)
		form->source_size = b->size / 8;
	if (form->operation >= OP_FLOAT_COMPARE && class_of(b) == CLASS_VECTOR)
		form->source_size = form->operation == OP_FLOAT_RESIZE ? 12 - form->element_size
								       : form->element_size;
}

static void describe_sizes(const struct decoded *d, struct form *form)
{
	const ZydisDecodedInstruction *in = &d->instruction;
	enum operand_class to = class_of(d->operands[TO]);

	if (form->operation < OP_OPAQUE)
		describe_integer_sizes(d, form);
	else
		describe_vector_sizes(d, form);
	form->written_size = form->size;
	if (to == CLASS_ZERO || to == CLASS_MASK ||
	    (to == CLASS_GENERAL && size_of(d->operands[TO]) == 4))
		form->written_size = 8;

	form->modrm_size = !!(in->attributes & ZYDIS_ATTRIB_HAS_MODRM);
	form->immediate_size = (in->raw.imm[0].size + in->raw.imm[1].size) / 8;
	if (form->operation == OP_MOVE_ABSOLUTE)
		form->immediate_size = 8;
	if (form->modrm_size && in->raw.modrm.mod != 3)
		form->displacement_scale = d->memory ? d->memory->mem.disp.value : 1;
}

static void describe_memory(const struct decoded *d, struct form *form)
{
	enum operation operation = form->operation;

	if (!d->memory || operation == OP_NOP || operation == OP_LOAD_ADDRESS ||
	    operation == OP_MOVE_ABSOLUTE)
		return;
	form->access = d->memory->actions & ANY_WRITE ? ACCESS_WRITE : ACCESS_READ;
	if (operation != OP_BIT_TEST || form->immediate_size)
		form->memory_size = d->memory->size / 8;
}

static bool needs_alignment(const struct decoded *d)
{
	const ZydisDecodedInstruction *in = &d->instruction;
	const char *name = ZydisMnemonicGetString(in->mnemonic);

	if (!d->memory)
		return false;
	if (in->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY)
		return strstr(name, "vmovap") || strstr(name, "vmovdqa") || strstr(name, "vmovnt");
	return d->memory->size == 128 && !strstr(name, "movup") && !strstr(name, "dqu") &&
	       !strstr(name, "str");
}

static uint8_t traits_of(const struct decoded *d)
{
	const ZydisDecodedInstruction *in = &d->instruction;
	bool is_evex = in->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX;
	uint8_t traits = 0;

	if (in->attributes & ZYDIS_ATTRIB_ACCEPTS_LOCK && d->memory)
		traits |= TRAIT_LOCKABLE;
	if (needs_alignment(d))
		traits |= TRAIT_ALIGNED;
	if (in->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
	    class_of(d->operands[TO]) == CLASS_VECTOR)
		traits |= TRAIT_ZEROES_UPPER;
	if (is_evex && in->raw.evex.b && d->memory)
		traits |= TRAIT_BROADCAST;
	for (size_t i = 0; i < d->n_visible; i++) {
		if (d->visible[i]->encoding == ZYDIS_OPERAND_ENCODING_NDSNDD)
			traits |= TRAIT_USES_VVVV;
		if (d->visible[i]->element_type >= ZYDIS_ELEMENT_TYPE_FLOAT16 &&
		    d->visible[i]->element_type <= ZYDIS_ELEMENT_TYPE_FLOAT80)
			traits |= TRAIT_FLOAT;
	}
	return traits;
}

/* Asks Zydis whether the EVEX instruction at @bytes may also have these bits of its last prefix. */
static bool accepts_masking(const uint8_t *bytes, size_t size, uint8_t bits)
{
	uint8_t changed[ZYDIS_MAX_INSTRUCTION_LENGTH] = { 0 };
	struct decoded d;

	memcpy(changed, bytes, MIN(size, sizeof(changed)));
	changed[EVEX_ZEROING_BYTE] |= bits;
	return decode(changed, sizeof(changed), &d);
}

/* Masking is modelled where the mask has a bit for each element of the operation. */
static bool models_masking(const struct form *form)
{
	switch (form->operation) {
	case OP_VECTOR_MOVE:
		return form->source_size >= 16;
	case OP_INSERT:
	case OP_EXTRACT:
		return false;
	default:
		return form->operation < OP_FLOAT_COMPARE && form->element_size <= 8;
	}
}

static uint8_t flags_written(const ZydisAccessedFlags *flags)
{
	static const struct {
		uint32_t zydis;
		enum flag ours;
	} names[] = {
		{ ZYDIS_CPUFLAG_OF, FLAG_OVERFLOW }, { ZYDIS_CPUFLAG_CF, FLAG_CARRY },
		{ ZYDIS_CPUFLAG_SF, FLAG_SIGN },     { ZYDIS_CPUFLAG_ZF, FLAG_ZERO },
		{ ZYDIS_CPUFLAG_PF, FLAG_PARITY },
	};
	uint32_t written = flags->modified | flags->set_0 | flags->set_1 | flags->undefined;
	uint8_t ours = 0;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (written & names[i].zydis)
			ours |= names[i].ours;
	return ours;
}

/* Why an instruction that only the kernel runs ends a window there, or else GO_ON. */
static enum window_end privileged_end(const struct decoded *d)
{
	const ZydisDecodedInstruction *in = &d->instruction;

	if (in->meta.category == ZYDIS_CATEGORY_IO ||
	    in->meta.category == ZYDIS_CATEGORY_IOSTRINGOP)
		return END_PORT_IO;
	if (in->mnemonic == ZYDIS_MNEMONIC_MOV && d->all[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
	    d->all[0].reg.value == ZYDIS_REGISTER_CR3)
		return END_ADDRESS_SPACE_SWITCH;
	switch (in->mnemonic) {
	case ZYDIS_MNEMONIC_CLI:
	case ZYDIS_MNEMONIC_STI:
	case ZYDIS_MNEMONIC_CLAC:
	case ZYDIS_MNEMONIC_STAC:
		return GO_ON;
	case ZYDIS_MNEMONIC_IRETQ:
	case ZYDIS_MNEMONIC_VMCALL:
	case ZYDIS_MNEMONIC_VMMCALL:
		return END_PRIVILEGED;
	default:
		return in->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED ? END_PRIVILEGED : GO_ON;
	}
}

struct form describe(const uint8_t *bytes, size_t size)
{
	const struct form none = { .operation = OP_NONE };
	struct form form = { 0 };
	struct decoded d;

	if (!decode(bytes, size, &d))
		return none;
	if (privileged_end(&d))
		return (struct form){ .operation = OP_PRIVILEGED, .variant = privileged_end(&d) };
	d.n_visible = 0;
	d.memory = NULL;
	memset(d.operands, 0, sizeof(d.operands));
	list_operands(&d);
	if (!choose_operation(&d, &form))
		return none;

	form.traits = traits_of(&d);
	form.features = extensions[d.instruction.meta.isa_ext] & ~SAFE;
	form.flags_written = flags_written(d.instruction.cpu_flags);
	/* Zydis 4.0 lists no flags for VTESTPS, whose only result they are. */
	if (form.operation == OP_OPAQUE && !d.operands[TO] && !names_untracked_register(&d))
		form.flags_written = ALL_FLAGS;
	describe_operands(&d, &form);
	describe_sizes(&d, &form);
	describe_memory(&d, &form);
	if (d.instruction.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX && models_masking(&form))
		form.traits |= accepts_masking(bytes, size, 0x01) * TRAIT_MASKABLE |
			       accepts_masking(bytes, size, 0x81) * TRAIT_ZERO_MASKABLE;
	return form;
}
