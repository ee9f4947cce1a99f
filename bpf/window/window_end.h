/* Why a window ended. docs/software-branch-stacks.md explains each reason. */
#pragma once

#define WINDOW_ENDS(X) \
	X(BUDGET, "budget") \
	X(SYSCALL, "syscall") \
	X(UNKNOWN_BRANCH, "unknown_branch") \
	X(UNKNOWN_ADDRESS, "unknown_address") \
	X(UNKNOWN_OPERAND, "unknown_operand") \
	X(UNSUPPORTED, "unsupported_instruction") \
	X(TRAP, "trap") \
	X(ABSENT_PAGE, "absent_page") \
	X(READ_ONLY_PAGE, "read_only_page") \
	X(PROTECTED_PAGE, "protected_page") \
	X(DEVICE_MEMORY, "device_memory") \
	X(ALIASED_PAGE, "aliased_page") \
	X(MEMORY_LIMIT, "memory_limit") \
	X(SELF_MODIFYING, "self_modifying") \
	X(WATCHPOINT, "watchpoint") \
	X(CPU_MODE, "cpu_mode")

#define WINDOW_END_ENUMERATOR(name, key) END_##name,

enum window_end {
	WINDOW_ENDS(WINDOW_END_ENUMERATOR) N_WINDOW_ENDS
};

/* What an instruction returns if it does not end the window. */
#define GO_ON END_BUDGET
