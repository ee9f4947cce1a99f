#include "profile/counts.h"

#define FIRST_ARCHITECTURE_TYPE (BRANCH_EXTENDED + 3)

const char *branch_type_name(unsigned int type, unsigned int measured)
{
	static const char *const names[N_BRANCH_TYPES] = {
		NULL,	  "COND",    "UNCOND", "IND",	     "CALL",	   "IND_CALL",
		"RET",	  "SYSCALL", "SYSRET", "COND_CALL",  "COND_RET",   "ERET",
		"IRQ",	  "SERROR",  "NO_TX",  "FAULT_ALGN", "FAULT_DATA", "FAULT_INST",
		"ARCH_1", "ARCH_2",  "ARCH_3", "ARCH_4",     "ARCH_5",
	};
	static const char *const arm64_names[] = {
		"ARM64_FIQ",	    "ARM64_DEBUG_HALT", "ARM64_DEBUG_EXIT",
		"ARM64_DEBUG_INST", "ARM64_DEBUG_DATA",
	};

	if ((measured & MEASURED_ARM64) && type >= FIRST_ARCHITECTURE_TYPE)
		return arm64_names[type - FIRST_ARCHITECTURE_TYPE];
	return names[type];
}

const char *speculation_name(enum speculation speculation)
{
	static const char *const names[N_SPECULATIONS] = {
		[SPECULATION_WRONG_PATH] = "SPEC_WRONG_PATH",
		[SPECULATION_NONE] = "NON_SPEC_CORRECT_PATH",
		[SPECULATION_CORRECT_PATH] = "SPEC_CORRECT_PATH",
	};

	return names[speculation];
}
