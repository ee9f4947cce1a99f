#include "source/classify.h"

#include <endian.h>

#include "util.h"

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

static enum branch_type classify_power(const uint8_t *code, size_t size)
{
	uint32_t word;

	if (size < sizeof(word))
		return BRANCH_UNKNOWN;
	memcpy(&word, code, sizeof(word));
	word = le32toh(word);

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

classifier *classifier_for(const char *architecture)
{
	return streq(architecture, "ppc64le") ? classify_power : NULL;
}
