/*
 * against_zydis RANDOM_CASES ELF_FILE...
 *
 * Checks every distinct instruction of the files, and random bytes, against Zydis: its length, its
 * type of branch, and by running it, its memory operand and the registers and flags that it writes.
 */
#include <err.h>
#include <fcntl.h>
#include <gelf.h>

#include "disassemble.h"
#include "encodings.h"
#include "native.h"
#include "random.h"
#include "x86/branch_type.h"

#define CODE 0x7e0000000000UL /* Out of reach of the registers' values. */
#define POISON 0x80	      /* An origin that only this test gives. */
#define SEEN_BITS 28
#define MAX_FAILURES 20

struct checker {
	struct host host;
	struct machine *m;
	uint8_t code[ENCODING_SIZE];
	ZydisDecoder decoder;
	ZydisDecodedInstruction real;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	struct user_regs_struct regs;
	uint8_t *seen;
	uint64_t instructions, checked, unsupported, failures;
};

/* Bits by register number. */
struct effects {
	uint32_t general_read, general_written, general_surely_written;
	uint32_t vectors_written, masks_written;
	bool stores;
};

static uint64_t any_page(struct host *host, uint64_t address)
{
	return (address & -PAGE_BYTES) | PAGE_READABLE | PAGE_WRITABLE | PAGE_EXECUTABLE;
}

static bool any_line(struct host *host, void *line, uint64_t address)
{
	memset(line, 0, LINE_SIZE);
	for (size_t i = 0; i < LINE_SIZE; i += 8)
		((uint8_t *)line)[i] = 0x40;
	if (address == CODE)
		memcpy(line, ((struct checker *)host)->code, ENCODING_SIZE);
	return true;
}

/* Its bit if it is of that class, and else 0. */
static uint32_t register_bit(ZydisRegister reg, ZydisRegisterClass class)
{
	if (ZydisRegisterGetClass(reg) != ZYDIS_REGCLASS_MASK)
		reg = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
	return ZydisRegisterGetClass(reg) == class ? 1U << ZydisRegisterGetId(reg) : 0;
}

static struct effects list_effects(const struct checker *c)
{
	struct effects effects = { 0 };

	for (const ZydisDecodedOperand *o = c->operands; o < c->operands + c->real.operand_count;
	     o++) {
		bool writes = o->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
		uint32_t general;

		if (o->type == ZYDIS_OPERAND_TYPE_MEMORY) {
			general = register_bit(o->mem.base, ZYDIS_REGCLASS_GPR64);
			effects.general_read |=
				general | register_bit(o->mem.index, ZYDIS_REGCLASS_GPR64);
			effects.stores |= writes;
			/* Zydis 4.0 leaves out that CMPS and SCAS move their pointers. */
			if (c->real.meta.category == ZYDIS_CATEGORY_STRINGOP)
				effects.general_written |= general;
		}
		if (o->type != ZYDIS_OPERAND_TYPE_REGISTER)
			continue;
		general = register_bit(o->reg.value, ZYDIS_REGCLASS_GPR64);
		if (o->actions & ZYDIS_OPERAND_ACTION_MASK_READ)
			effects.general_read |= general;
		if (o->actions == ZYDIS_OPERAND_ACTION_WRITE)
			effects.general_surely_written |= general;
		if (!writes)
			continue;
		effects.general_written |= general;
		effects.vectors_written |= register_bit(o->reg.value, ZYDIS_REGCLASS_ZMM);
		effects.masks_written |= register_bit(o->reg.value, ZYDIS_REGCLASS_MASK);
	}
	return effects;
}

static const char *check_address(struct checker *c, const struct instruction *in)
{
	static ZydisRegisterContext context;

	/* Where SIB names no base, Zydis 4.0 takes REX.B in a 32-bit address for R13D. */
	if (c->real.address_width == 32 && c->real.raw.sib.base == 5 && c->real.raw.modrm.mod == 0)
		return NULL;
	for (unsigned int i = 0; i < 16; i++) {
		context.values[ZYDIS_REGISTER_RAX + i] = *general_register(&c->regs, i);
		context.values[ZYDIS_REGISTER_EAX + i] = *general_register(&c->regs, i);
	}
	for (size_t i = 0; in->form.memory_size && i < c->real.operand_count_visible; i++) {
		const ZydisDecodedOperand *operand = &c->operands[i];
		ZyanU64 address;

		if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
			continue;
		ZydisCalcAbsoluteAddressEx(&c->real, operand, CODE, &context, &address);
		if (address != c->m->operand_address || operand->size != in->form.memory_size * 8)
			return "memory operand";
	}
	return NULL;
}

static const char *check_registers(struct checker *c, const struct effects *effects)
{
	uint32_t overwritten = effects->general_surely_written & ~effects->general_read;
	const uint64_t hidden = unknown_from(ORIGIN_HIDDEN_REGISTER).unknown;
	struct machine *m = c->m;

	/* These leave their register alone if they find no bit. */
	if (c->real.mnemonic == ZYDIS_MNEMONIC_BSF || c->real.mnemonic == ZYDIS_MNEMONIC_BSR)
		overwritten = 0;
	for (unsigned int i = 0; i < 16; i++) {
		struct value value = get_word(m, GENERAL_AT(i));

		if (overwritten >> i & 1 && value.unknown == POISON * EVERY_BYTE)
			return "a register is not written";
		if (!(effects->general_written >> i & 1) &&
		    (value.unknown || value.bits != *general_register(&c->regs, i)))
			return "another register is written";
	}
	for (unsigned int i = 0; i < N_VECTORS; i++) {
		bool written = effects->vectors_written >> i & 1, live = m->live_vectors >> i & 1;

		if (written ? !live : live && get_word(m, VECTOR_AT(i)).unknown != hidden)
			return "vector registers";
		if (i < 8 && !(effects->masks_written >> i & 1) &&
		    get_word(m, MASK_AT(i)).unknown != hidden)
			return "mask registers";
	}
	return NULL;
}

/* The flags that Zydis says are written must lose their poison, and no others. */
static const char *check_flags(struct checker *c, const struct instruction *in)
{
	const ZydisAccessedFlags *flags = c->real.cpu_flags;
	uint64_t written =
		flags_from_eflags(flags->modified | flags->set_0 | flags->set_1 | flags->undefined);
	uint64_t defined = written & ~flags_from_eflags(flags->undefined);
	struct machine *m = c->m;

	if (flags->tested)
		return NULL;
	native_start(m, &c->regs);
	set_flags(m, ALL_FLAGS, 0, POISON);
	native_step(m);
	if (~m->unknown_flags & ALL_FLAGS & ~written)
		return "another flag is written";
	/* A shift by 0 writes nothing. */
	if (in->form.operation >= OP_SHIFT_LEFT && in->form.operation < OP_INCREMENT)
		return NULL;
	if (m->flags_origin == POISON && m->unknown_flags & defined)
		return "a flag is not written";
	return NULL;
}

static const char *check_effects(struct checker *c, const struct instruction *in)
{
	struct effects effects = list_effects(c);
	struct machine *m = c->m;
	bool stored = false;

	for (unsigned int i = 0; i < 16; i++)
		if ((effects.general_surely_written & ~effects.general_read) >> i & 1)
			put_word(m, GENERAL_AT(i), unknown_from(POISON));
	if (native_step(m))
		return NULL;

	c->checked++;
	for (unsigned int slot = FIRST_LINE; slot < m->n_lines; slot++)
		stored |= m->lines[slot].allowed[ACCESS_WRITE] != 0;
	if (stored != effects.stores)
		return "whether it stores";
	if (m->n_branches != (branch_type_by_zydis(&c->real) != BRANCH_UNKNOWN))
		return "whether it branches";
	return check_address(c, in) ?: check_registers(c, &effects) ?: check_flags(c, in);
}

static const char *check(struct checker *c, bool is_valid)
{
	enum branch_type type = x86_branch_type(c->code, ENCODING_SIZE);
	struct instruction in;

	if (type == BRANCH_SYSCALL || type == BRANCH_SYSRET || type == BRANCH_ERET)
		type = BRANCH_UNKNOWN;
	if (is_valid && type != branch_type_by_zydis(&c->real))
		return "type of branch";

	native_start(c->m, &c->regs);
	if (native_decode(c->m, &in) || in.form.operation == OP_PRIVILEGED) {
		c->unsupported += is_valid;
		return NULL;
	}
	if (!is_valid)
		return "accepted, though invalid";
	return in.length == c->real.length ? check_effects(c, &in) : "length";
}

static bool is_new(struct checker *c, size_t length)
{
	uint64_t hash = 0;
	bool seen;

	for (size_t i = 0; i < length; i++)
		hash = (hash + c->code[i] + 1) * 0x9e3779b97f4a7c15;
	hash >>= 64 - SEEN_BITS;
	seen = c->seen[hash / 8] >> hash % 8 & 1;
	c->seen[hash / 8] |= 1 << hash % 8;
	return !seen;
}

/* Returns the length of the instruction at `code`, or 1 if there is none. */
static size_t check_code(struct checker *c)
{
	ZydisDecoderContext context;
	bool is_valid = ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&c->decoder, &context, c->code,
								   ENCODING_SIZE, &c->real));
	const char *fault = NULL;

	c->instructions += is_valid;
	if (is_valid && !is_new(c, c->real.length))
		return c->real.length;
	if (is_valid)
		ZydisDecoderDecodeOperands(&c->decoder, &context, &c->real, c->operands,
					   c->real.operand_count);
	fault = check(c, is_valid);
	if (fault && c->failures++ < MAX_FAILURES) {
		fprintf(stderr, "%s:", fault);
		print_instruction(CODE, c->code, ENCODING_SIZE);
	}
	return is_valid ? c->real.length : 1;
}

static void check_file(struct checker *c, const char *path)
{
	CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	GElf_Shdr header;

	if (!elf)
		errx(EXIT_FAILURE, "%s: %s", path, elf_errmsg(-1));
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const Elf_Data *data = elf_getdata(section, NULL);

		if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR) || !data)
			continue;
		for (size_t at = 0; at < data->d_size; at += check_code(c))
			memcpy(c->code, (uint8_t *)data->d_buf + at,
			       MIN(ENCODING_SIZE, data->d_size - at));
	}
	elf_end(elf);
}

int main(int argc, char **argv)
{
	static uint8_t seen[1 << (SEEN_BITS - 3)];
	struct checker c = { .host = { any_page, any_line }, .regs.rip = CODE, .seen = seen };
	uint64_t cases, random = 1;

	if (argc < 2 || parse_number(argv[1], 0, UINT64_MAX, &cases) < 0)
		errx(2, "usage: against_zydis RANDOM_CASES ELF_FILE...");
	elf_version(EV_CURRENT);
	ZydisDecoderInit(&c.decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	c.m = native_new(&c.host);
	c.m->missing_features = 0;
	for (unsigned int i = 0; i < 16; i++)
		*general_register(&c.regs, i) = 0x1040 * (i + 1) * (i + 1);

	for (int i = 2; i < argc; i++)
		check_file(&c, argv[i]);
	while (cases--) {
		random_encoding(&random, c.code);
		check_code(&c);
	}
	free(c.m);

	printf("{\"instructions\": %lu, \"checked\": %lu, \"unsupported\": %lu, "
	       "\"disagreements\": %lu}\n",
	       c.instructions, c.checked, c.unsupported, c.failures);
	return c.failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
