/* Why a window ended. docs/software-branch-stacks.md and docs/kernel.md explain each reason. */
#pragma once

/* Each has a key in `status` for user mode, and one for the kernel. */
#define WINDOW_ENDS(X) \
	X(BUDGET, "budget", "kernel_budget") \
	X(SYSCALL, "syscall", "kernel_user_return") \
	X(UNKNOWN_BRANCH, "unknown_branch", "kernel_unknown_branch") \
	X(UNKNOWN_ADDRESS, "unknown_address", "kernel_unknown_address") \
	X(UNKNOWN_OPERAND, "unknown_operand", "kernel_unknown_operand") \
	X(UNSUPPORTED, "unsupported_instruction", "kernel_unsupported_instruction") \
	X(TRAP, "trap", "kernel_trap") \
	X(ABSENT_PAGE, "absent_page", "kernel_absent_page") \
	X(READ_ONLY_PAGE, "read_only_page", "kernel_read_only_page") \
	X(PROTECTED_PAGE, "protected_page", "kernel_protected_page") \
	X(DEVICE_MEMORY, "device_memory", "kernel_device_memory") \
	X(ALIASED_PAGE, "aliased_page", "kernel_aliased_page") \
	X(MEMORY_LIMIT, "memory_limit", "kernel_memory_limit") \
	X(SELF_MODIFYING, "self_modifying", "kernel_self_modifying") \
	X(WATCHPOINT, "watchpoint", "kernel_watchpoint") \
	X(CPU_MODE, "cpu_mode", "kernel_cpu_mode") \
	X(RING_FULL, "ring_full", "kernel_ring_full")

/* The ends of kernel windows only. The OFF_* ones say why a machine has no kernel windows. */
#define KERNEL_WINDOW_ENDS(X) \
	X(PRIVILEGED, NULL, "kernel_privileged_instruction") \
	X(PORT_IO, NULL, "kernel_port_io") \
	X(STACK_SWITCH, NULL, "kernel_stack_switch") \
	X(ADDRESS_SPACE_SWITCH, NULL, "kernel_address_space_switch") \
	X(PREEMPTED, NULL, "kernel_preempted") \
	X(HIDDEN_PAGE, NULL, "kernel_hidden_page") \
	X(OFF_HIDDEN_ADDRESSES, NULL, "kernel_off_hidden_addresses") \
	X(OFF_UNKNOWN_LAYOUT, NULL, "kernel_off_unknown_layout") \
	X(OFF_SANITIZER, NULL, "kernel_off_sanitizer") \
	X(OFF_UNMEASURED_INTERRUPT, NULL, "kernel_off_unmeasured_interrupt")

#define WINDOW_END_ENUMERATOR(name, user_key, kernel_key) END_##name,

enum window_end {
	WINDOW_ENDS(WINDOW_END_ENUMERATOR) KERNEL_WINDOW_ENDS(WINDOW_END_ENUMERATOR) N_WINDOW_ENDS,
	N_USER_ENDS = END_PRIVILEGED,
};

/* What an instruction returns if it does not end the window. */
#define GO_ON END_BUDGET
