/* Why a stack stops short of its root. The numbers are stored, so new reasons go last. */
#pragma once

/* The enumerator, its key in `status`, and the frame that marks the missing part, if any. */
#define STACK_ENDS(X) \
	X(COMPLETE, "complete", "") \
	X(NOT_RECORDED, "not_recorded", "") \
	X(FRAME_POINTERS, "walked_by_kernel", "") \
	X(NO_MAPPING, "no_mapping", "[incomplete: unknown code]") \
	X(NO_TABLE, "no_table", "[incomplete: no unwind table]") \
	X(NO_FRAME_POINTER, "no_frame_pointer", "[incomplete: no frame pointer]") \
	X(UNSUPPORTED_RULE, "unsupported_rule", "[incomplete: unsupported unwind rule]") \
	X(NOT_COPIED, "not_copied", "[incomplete: stack not readable]") \
	X(CPU_MODE, "cpu_mode", "[incomplete: 32-bit code]") \
	X(TOO_DEEP, "too_deep", "[frames left out]")

#define STACK_END_ENUMERATOR(name, key, frame) STACK_##name,

enum stack_end {
	STACK_ENDS(STACK_END_ENUMERATOR) N_STACK_ENDS
};

#define STACK_END_KEY(name, key, frame) key,
#define STACK_END_FRAME(name, key, frame) frame,

static inline const char *stack_end_key(enum stack_end end)
{
	static const char *const keys[] = { STACK_ENDS(STACK_END_KEY) };

	return keys[end];
}

/* A file from a later release may have reasons that this one does not know. */
static inline const char *stack_end_frame(unsigned int end)
{
	static const char *const frames[] = { STACK_ENDS(STACK_END_FRAME) };

	return end < N_STACK_ENDS ? frames[end] : "[incomplete]";
}
