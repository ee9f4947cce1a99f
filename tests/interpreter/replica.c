#include "replica.h"

#include <err.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "x86/prefixes.h"

#define BASE 0x6f0000000000UL
#define CODE_BYTES_EACH 192
#define XSAVE_BYTES 2688 /* Up to the end of the AVX-512 registers. */
#define XSAVE_COMPONENTS 0xe6

/* What the code after an instruction saves. It pushes the registers, and so they lie backward. */
struct outcome {
	uint64_t eflags;
	uint64_t backward_registers[16];
	uint64_t target; /* Of a branch, unless it fell through. */
};

/* The memory that the process gets at BASE. */
struct area {
	uint8_t code[WINDOW_INSTRUCTIONS_MAX * CODE_BYTES_EACH];
	uint8_t gap[PAGE_BYTES]; /* Keeps the stores away from the code. */
	uint64_t rsp, spare;
	struct outcome outcomes[WINDOW_INSTRUCTIONS_MAX];
	_Alignas(64) uint8_t vectors[WINDOW_INSTRUCTIONS_MAX][XSAVE_BYTES];
};

struct replica {
	struct area area; /* Our copy. */
	size_t code_size, n_vector_states;
	ZydisDecoder decoder;
	ZydisDisassembledInstruction instructions[WINDOW_INSTRUCTIONS_MAX];
	const uint8_t *vectors[WINDOW_INSTRUCTIONS_MAX]; /* In `area`, or NULL. */
};

struct replica *replica_new(void)
{
	struct replica *replica = aligned_alloc(_Alignof(struct replica), sizeof(*replica));

	if (!replica)
		err(EXIT_FAILURE, "aligned_alloc");
	ZydisDecoderInit(&replica->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return replica;
}

static uint64_t remote(const struct replica *r, const void *place)
{
	return BASE + ((const uint8_t *)place - (const uint8_t *)&r->area);
}

static void emit_bytes(struct replica *r, const void *bytes, size_t size)
{
	memcpy(r->area.code + r->code_size, bytes, size);
	r->code_size += size;
}

#define EMIT(r, ...) emit_bytes(r, (uint8_t[]){ __VA_ARGS__ }, sizeof((uint8_t[]){ __VA_ARGS__ }))

/* Ends an instruction with a ModRM byte that names @place, relative to RIP. */
static void emit_place(struct replica *r, unsigned int reg, const void *place)
{
	int32_t distance = (const uint8_t *)place - (r->area.code + r->code_size + 5);

	EMIT(r, (reg & 7) << 3 | 5);
	emit_bytes(r, &distance, sizeof(distance));
}

enum {
	STORE = 0x89,
	LOAD = 0x8b,
	LOAD_ADDRESS = 0x8d,
};

static void emit_move(struct replica *r, uint8_t opcode, unsigned int reg, const void *place)
{
	EMIT(r, 0x48 | reg / 8 * REX_R, opcode);
	emit_place(r, reg, place);
}

static void emit_constant(struct replica *r, unsigned int reg, uint64_t value)
{
	EMIT(r, 0x48 | reg / 8 * REX_B, 0xb8 + reg % 8);
	emit_bytes(r, &value, sizeof(value));
}

static void emit_pop(struct replica *r, const void *place)
{
	EMIT(r, 0x8f);
	emit_place(r, 0, place);
}

static void emit_push(struct replica *r, const void *place)
{
	EMIT(r, 0xff);
	emit_place(r, 6, place);
}

/* With LEA, which leaves the flags alone. */
static void emit_add_to_rsp(struct replica *r, int32_t amount)
{
	EMIT(r, 0x48, LOAD_ADDRESS, 0xa4, 0x24);
	emit_bytes(r, &amount, sizeof(amount));
}

static void emit_store_constant(struct replica *r, const void *place, uint64_t value)
{
	emit_move(r, STORE, 0, &r->area.spare);
	emit_constant(r, 0, value);
	emit_move(r, STORE, 0, place);
	emit_move(r, LOAD, 0, &r->area.spare);
}

static bool uses_register(const ZydisDisassembledInstruction *in, unsigned int number)
{
	for (size_t i = 0; i < in->info.operand_count; i++)
		if (in->operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64,
						     in->operands[i].reg.value) ==
			    ZYDIS_REGISTER_RAX + number)
			return true;
	return false;
}

/* An operand that counts from RIP counts instead from a register that is borrowed for that. */
static void emit_moved(struct replica *r, const ZydisDisassembledInstruction *in, uint8_t *bytes)
{
	const ZydisDecodedInstructionRaw *raw = &in->info.raw;
	unsigned int base = 5;

	if (!(in->info.attributes & ZYDIS_ATTRIB_HAS_MODRM) || raw->modrm.mod != 0 ||
	    raw->modrm.rm != 5) {
		emit_bytes(r, bytes, in->info.length);
		return;
	}
	if (in->info.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY ? raw->rex.B
	    : in->info.encoding == ZYDIS_INSTRUCTION_ENCODING_VEX  ? !raw->vex.B
								   : !raw->evex.B)
		base += 8;
	while (uses_register(in, base))
		base++;
	bytes[raw->modrm.offset] += 0x80 + base % 8 - 5;
	emit_move(r, STORE, base, &r->area.spare);
	emit_constant(r, base, in->runtime_address + in->info.length);
	emit_bytes(r, bytes, in->info.length);
	emit_move(r, LOAD, base, &r->area.spare);
}

/* The branch keeps its condition, and skips the code that notes that it fell through. */
static void emit_conditional(struct replica *r, const ZydisDisassembledInstruction *in,
			     const struct outcome *outcome)
{
	uint64_t next = in->runtime_address + in->info.length;
	size_t start;

	emit_store_constant(r, &outcome->target, next + in->info.raw.imm[0].value.s);
	EMIT(r, in->info.opcode_map ? 0x70 | in->info.opcode % 16 : in->info.opcode, 0);
	start = r->code_size;
	emit_store_constant(r, &outcome->target, next);
	r->area.code[start - 1] = r->code_size - start;
}

/* The branch becomes a push of its operand. What lay below the stack pointer is put back. */
static void emit_indirect(struct replica *r, const ZydisDisassembledInstruction *in, uint8_t *bytes,
			  const struct outcome *outcome)
{
	bytes[in->info.raw.modrm.offset] += (6 - in->info.raw.modrm.reg) << 3;
	emit_add_to_rsp(r, -8);
	emit_pop(r, &r->area.rsp);
	emit_moved(r, in, bytes);
	emit_pop(r, &outcome->target);
	emit_push(r, &r->area.rsp);
	emit_add_to_rsp(r, 8);
}

static void emit_instruction(struct replica *r, const ZydisDisassembledInstruction *in,
			     uint8_t *bytes, const struct outcome *outcome)
{
	enum branch_type type = branch_type_by_zydis(&in->info);
	uint64_t next = in->runtime_address + in->info.length;

	if (type == BRANCH_UNKNOWN) {
		emit_moved(r, in, bytes);
	} else if (type == BRANCH_COND) {
		emit_conditional(r, in, outcome);
	} else if (type == BRANCH_RET) {
		emit_pop(r, &outcome->target);
		emit_add_to_rsp(r, in->info.raw.imm[0].value.u);
	} else if (type == BRANCH_IND || type == BRANCH_IND_CALL) {
		emit_indirect(r, in, bytes, outcome);
	} else {
		emit_store_constant(r, &outcome->target, next + in->info.raw.imm[0].value.s);
	}
	if (type == BRANCH_CALL || type == BRANCH_IND_CALL) {
		emit_store_constant(r, &r->area.rsp, next);
		emit_push(r, &r->area.rsp);
	}
}

static bool names_vectors(const ZydisDisassembledInstruction *in)
{
	for (size_t i = 0; i < in->info.operand_count; i++) {
		ZydisRegister reg = in->operands[i].reg.value;

		if (in->operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    ((reg >= ZYDIS_REGISTER_XMM0 && reg <= ZYDIS_REGISTER_ZMM31) ||
		     ZydisRegisterGetClass(reg) == ZYDIS_REGCLASS_MASK))
			return true;
	}
	return false;
}

/* @vectors may be NULL. */
static void emit_saving(struct replica *r, const struct outcome *outcome, const uint8_t *vectors)
{
	const uint64_t *rax = &outcome->backward_registers[15];

	emit_move(r, STORE, 4, &r->area.rsp);
	emit_move(r, LOAD_ADDRESS, 4, &outcome->target);
	for (unsigned int reg = 0; reg < 16; reg++)
		if (reg == 4)
			emit_push(r, &r->area.rsp);
		else
			EMIT(r, 0x40 | reg / 8 * REX_B, 0x50 + reg % 8);
	EMIT(r, 0x9c); /* pushf */
	emit_move(r, LOAD, 4, &r->area.rsp);
	if (!vectors)
		return;

	emit_constant(r, 0, XSAVE_COMPONENTS);
	emit_constant(r, 2, 0);
	EMIT(r, 0x0f, 0xae); /* xsave */
	emit_place(r, 4, vectors);
	emit_move(r, LOAD, 0, rax);
	emit_move(r, LOAD, 2, rax - 2);
}

static void add_instruction(struct replica *r, struct path_step step, size_t index)
{
	ZydisDisassembledInstruction *in = &r->instructions[index];

	in->runtime_address = step.address;
	if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&r->decoder, step.bytes, sizeof(step.bytes),
						 &in->info, in->operands)))
		errx(EXIT_FAILURE, "there is no instruction at %#lx", step.address);
	r->vectors[index] = names_vectors(in) ? r->area.vectors[r->n_vector_states++] : NULL;
	emit_instruction(r, in, step.bytes, &r->area.outcomes[index]);
	emit_saving(r, &r->area.outcomes[index], r->vectors[index]);
}

static void add_area(struct tracee *tracee)
{
	const uint64_t call[] = { SYS_mmap, BASE, sizeof(struct area),
				  PROT_READ | PROT_WRITE | PROT_EXEC,
				  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE };

	for (size_t i = 0; i < tracee->n_mappings; i++)
		if (tracee->mappings[i].start == BASE)
			return;
	if (tracee_system_call(tracee, call) != BASE)
		errx(EXIT_FAILURE, "cannot add memory to the process");
}

int replica_run(struct replica *r, struct tracee *tracee, const struct path_step *path, size_t n)
{
	struct area *area = &r->area;
	int signal;

	if (n == 0)
		return 0;
	r->code_size = r->n_vector_states = 0;
	for (size_t i = 0; i < n; i++)
		add_instruction(r, path[i], i);
	EMIT(r, 0xcc); /* int3 */

	add_area(tracee);
	tracee_write(tracee, BASE, area->code, r->code_size);
	tracee->regs.rip = BASE;
	tracee_set_registers(tracee);
	signal = tracee_run_to_trap(tracee);
	if (signal)
		return signal;

	tracee_read(tracee, area->outcomes, remote(r, area->outcomes), n * sizeof(struct outcome));
	tracee_read(tracee, area->vectors, remote(r, area->vectors),
		    r->n_vector_states * XSAVE_BYTES);
	replica_get_registers(r, n - 1, &tracee->regs);
	tracee_set_registers(tracee);
	return 0;
}

const ZydisDisassembledInstruction *replica_instruction(const struct replica *r, size_t index)
{
	return &r->instructions[index];
}

void replica_get_registers(const struct replica *r, size_t index, struct user_regs_struct *regs)
{
	const ZydisDisassembledInstruction *in = &r->instructions[index];
	const struct outcome *outcome = &r->area.outcomes[index];

	for (unsigned int i = 0; i < 16; i++)
		*general_register(regs, i) = outcome->backward_registers[15 - i];
	regs->eflags = outcome->eflags;
	regs->rip = branch_type_by_zydis(&in->info) == BRANCH_UNKNOWN
			    ? in->runtime_address + in->info.length
			    : outcome->target;
}

bool replica_get_vectors(const struct replica *r, size_t index, struct vector_state *ret)
{
	if (r->vectors[index])
		memcpy(ret->bytes, r->vectors[index], ret->size = XSAVE_BYTES);
	return r->vectors[index];
}
