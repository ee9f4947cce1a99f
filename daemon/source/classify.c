#include "source/classify.h"

#include "base/bytes.h"
#include "x86/branch_type.h"

/* Power ISA 3.1, book I, section 2.4, and book III, section 4.3. */
enum {
	POWER_BC = 16,
	POWER_SC = 17,
	POWER_B = 18,
	POWER_XL_FORM = 19,
};

enum {
	POWER_XL_BCLR = 16,
	POWER_XL_RFID = 18,
	POWER_XL_RFSCV = 82,
	POWER_XL_HRFID = 274,
	POWER_XL_BCCTR = 528,
	POWER_XL_BCTAR = 560,
};

/* The bits of the BO field that say to test neither the condition nor the counter. */
#define POWER_BRANCH_ALWAYS 0x14

static enum branch_type classify_power_xl_form(unsigned int opcode, bool links, bool always)
{
	switch (opcode) {
	case POWER_XL_BCLR:
		if (!links)
			return always ? BRANCH_RET : BRANCH_COND_RET;
		return always ? BRANCH_IND_CALL : BRANCH_COND_CALL;
	case POWER_XL_BCCTR:
	case POWER_XL_BCTAR:
		if (links)
			return always ? BRANCH_IND_CALL : BRANCH_COND_CALL;
		return always ? BRANCH_IND : BRANCH_COND;
	case POWER_XL_RFID:
	case POWER_XL_HRFID:
		return BRANCH_ERET;
	case POWER_XL_RFSCV:
		return BRANCH_SYSRET;
	default:
		return BRANCH_UNKNOWN;
	}
}

static uint32_t instruction_word(const uint8_t *code, size_t size)
{
	struct bytes bytes = { .next = code, .left = size };

	/* Zero is no branch on either architecture. */
	return bytes_u32(&bytes);
}

static enum branch_type classify_power(const uint8_t *code, size_t size)
{
	uint32_t word = instruction_word(code, size);
	bool links = word & 1;
	bool always = (word >> 21 & POWER_BRANCH_ALWAYS) == POWER_BRANCH_ALWAYS;

	switch (word >> 26) {
	case POWER_B:
		return links ? BRANCH_CALL : BRANCH_UNCOND;
	case POWER_BC:
		if (links)
			return always ? BRANCH_CALL : BRANCH_COND_CALL;
		return always ? BRANCH_UNCOND : BRANCH_COND;
	case POWER_SC:
		return BRANCH_SYSCALL;
	case POWER_XL_FORM:
		return classify_power_xl_form(word >> 1 & 0x3ff, links, always);
	default:
		return BRANCH_UNKNOWN;
	}
}

/*
 * Arm Architecture Reference Manual, C4.1: branches, exception generation and system
 * instructions.
 */
static const struct {
	uint32_t mask, value;
	enum branch_type type;
} arm64_branches[] = {
	{ 0xfc000000, 0x14000000, BRANCH_UNCOND },   /* b */
	{ 0xfc000000, 0x94000000, BRANCH_CALL },     /* bl */
	{ 0xff000000, 0x54000000, BRANCH_COND },     /* b.cond */
	{ 0x7c000000, 0x34000000, BRANCH_COND },     /* cbz, cbnz, tbz, tbnz */
	{ 0xfeff0000, 0xd61f0000, BRANCH_IND },	     /* br, braa */
	{ 0xfeff0000, 0xd63f0000, BRANCH_IND_CALL }, /* blr, blraa */
	{ 0xffff0000, 0xd65f0000, BRANCH_RET },	     /* ret, retaa */
	{ 0xffff0000, 0xd69f0000, BRANCH_ERET },     /* eret */
	{ 0xffe0001f, 0xd4000001, BRANCH_SYSCALL },  /* svc */
};

static enum branch_type classify_arm64(const uint8_t *code, size_t size)
{
	uint32_t word = instruction_word(code, size);

	for (size_t i = 0; i < ARRAY_SIZE(arm64_branches); i++)
		if ((word & arm64_branches[i].mask) == arm64_branches[i].value)
			return arm64_branches[i].type;
	return BRANCH_UNKNOWN;
}

static enum branch_type classify_x86(const uint8_t *code, size_t size)
{
	return x86_branch_type(code, size);
}

classifier *classifier_for(const char *architecture)
{
	static const struct {
		const char *architecture;
		classifier *classify;
	} classifiers[] = {
		{ "x86_64", classify_x86 },
		{ "ppc64le", classify_power },
		{ "aarch64", classify_arm64 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(classifiers); i++)
		if (streq(classifiers[i].architecture, architecture))
			return classifiers[i].classify;
	return NULL;
}
