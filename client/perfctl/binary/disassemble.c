#include "perfctl/binary/disassemble.h"

#include <Zydis/Zydis.h>
#include <elf.h>
#include <endian.h>

static enum flow x86_flow(const ZydisDecodedInstruction *decoded, bool is_direct)
{
	switch (decoded->meta.category) {
	case ZYDIS_CATEGORY_COND_BR:
		return is_direct ? FLOW_BRANCH : FLOW_NEXT;
	case ZYDIS_CATEGORY_UNCOND_BR:
		return is_direct ? FLOW_JUMP : FLOW_INDIRECT;
	case ZYDIS_CATEGORY_RET:
		return FLOW_STOP;
	default:
		return decoded->mnemonic == ZYDIS_MNEMONIC_UD2 ? FLOW_STOP : FLOW_NEXT;
	}
}

static bool disassemble_x86(bool is_64, const uint8_t *bytes, size_t size, uint64_t address,
			    struct instruction *ret)
{
	static const ZydisFormatterProperty turned_off[] = {
		ZYDIS_FORMATTER_PROP_HEX_UPPERCASE,
		ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
		ZYDIS_FORMATTER_PROP_DISP_PADDING,
		ZYDIS_FORMATTER_PROP_IMM_PADDING,
	};
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction decoded;
	ZydisFormatter formatter;
	ZydisDecoder decoder;
	bool is_direct;

	ZydisDecoderInit(&decoder,
			 is_64 ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
			 is_64 ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
	if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &decoded, operands)))
		return false;

	is_direct = decoded.raw.imm[0].is_relative;
	ret->size = decoded.length;
	ret->flow = x86_flow(&decoded, is_direct);
	ret->is_padding = decoded.mnemonic == ZYDIS_MNEMONIC_NOP;
	if (is_direct)
		ret->target = address + decoded.length + decoded.raw.imm[0].value.u;

	ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
	for (size_t i = 0; i < ARRAY_SIZE(turned_off); i++)
		ZydisFormatterSetProperty(&formatter, turned_off[i], 0);
	return ZYAN_SUCCESS(ZydisFormatterFormatInstruction(
		&formatter, &decoded, operands, decoded.operand_count_visible, ret->text,
		sizeof(ret->text), address, NULL));
}

/* Arm's manual, C4.1: "Branches, exception generating and system instructions". */
static const struct arm64_branch {
	uint32_t mask, pattern;
	enum flow flow;
	uint8_t offset_shift, offset_bits;
} arm64_branches[] = {
	{ 0xfc000000, 0x14000000, FLOW_JUMP, 0, 26 },	 /* b */
	{ 0xfc000000, 0x94000000, FLOW_NEXT, 0, 26 },	 /* bl */
	{ 0xff000000, 0x54000000, FLOW_BRANCH, 5, 19 },	 /* b.cond */
	{ 0x7e000000, 0x34000000, FLOW_BRANCH, 5, 19 },	 /* cbz, cbnz */
	{ 0x7e000000, 0x36000000, FLOW_BRANCH, 5, 14 },	 /* tbz, tbnz */
	{ 0xfeff0000, 0xd61f0000, FLOW_INDIRECT, 0, 0 }, /* br */
	{ 0xffff0000, 0xd65f0000, FLOW_STOP, 0, 0 },	 /* ret */
	{ 0xffe0001f, 0xd4200000, FLOW_STOP, 0, 0 },	 /* brk */
};

static void follow_arm64(uint32_t word, uint64_t address, struct instruction *ret)
{
	ret->is_padding = word == 0xd503201f;
	for (size_t i = 0; i < ARRAY_SIZE(arm64_branches); i++) {
		const struct arm64_branch *branch = &arm64_branches[i];
		unsigned int spare_bits = 32 - branch->offset_bits;

		if ((word & branch->mask) != branch->pattern)
			continue;
		ret->flow = branch->flow;
		if (branch->offset_bits) {
			int32_t words =
				(int32_t)(word >> branch->offset_shift << spare_bits) >> spare_bits;

			ret->target = address + (uint64_t)((int64_t)words * 4);
		}
	}
}

void disassemble(unsigned int machine, const uint8_t *bytes, size_t size, uint64_t address,
		 struct instruction *ret)
{
	uint32_t word;

	*ret = (struct instruction){ .size = sizeof(word), .flow = FLOW_NEXT };
	if (machine == EM_X86_64 || machine == EM_386) {
		if (disassemble_x86(machine == EM_X86_64, bytes, size, address, ret))
			return;
	} else if (size >= sizeof(word)) {
		memcpy(&word, bytes, sizeof(word));
		snprintf(ret->text, sizeof(ret->text), ".inst 0x%08x", le32toh(word));
		if (machine == EM_AARCH64)
			follow_arm64(le32toh(word), address, ret);
		return;
	}
	*ret = (struct instruction){ .size = 1, .flow = FLOW_STOP };
	snprintf(ret->text, sizeof(ret->text), ".byte 0x%02x", bytes[0]);
}
