/*
 * A rule says how to get from a frame of x86-64 code to its caller's. It is DWARF's call frame
 * information, cut down to the shapes that compilers and hand-written assembly use.
 *
 * The CFA is the caller's stack pointer, and the return address lies just below it.
 */
#pragma once

#include "util.h"

/* DWARF's numbers. */
enum {
	REGISTER_RAX,
	REGISTER_RBX = 3,
	REGISTER_RBP = 6,
	REGISTER_RSP,
	REGISTER_IP = 16,
	N_REGISTERS,
};

enum rule_kind {
	RULE_NONE,	  /* Nothing is known about this code. */
	RULE_UNSUPPORTED, /* Its table says something that a rule cannot. */
	RULE_ROOT,	  /* It has no caller. */
	RULE_OFFSET,	  /* The CFA is `base` + `offset`. */
	RULE_LOAD,	  /* The CFA is the word at that address, plus `extra`. */
	/* As RULE_OFFSET, plus 8 from byte `extra` of each 16-byte PLT stub on. */
	RULE_PLT,
	RULE_SIGNAL,	    /* The kernel has saved all registers, in a struct ucontext. */
	RULE_CLONE,	    /* Just after clone(2): a root in the child, else a plain call. */
	RULE_FRAME_POINTER, /* There is no table, but rbp should head a chain of frames. */
	RULE_STACK_SWITCH,  /* The same, into another stack. If that fails, it is a root. */
	N_RULE_KINDS,
};

/* Where a function has kept a register of its caller's. */
struct saved {
	int16_t offset;
	enum __attribute__((packed)) {
		SAVED_UNCHANGED,
		SAVED_AT_CFA, /* Plus `offset`. */
		SAVED_AT_RBP,
		SAVED_NOWHERE_KNOWN,
	} place;
	uint8_t unused;
};

/* Only rbp and rbx are followed, since no other register holds a CFA across a call. */
struct rule {
	int32_t offset;
	uint8_t kind;
	uint8_t base; /* A register. */
	uint8_t extra;
	/* The register that holds the return address, plus 1; or 0 if the stack holds it. */
	uint8_t return_register;
	struct saved rbp;
	struct saved rbx;
};

_Static_assert(sizeof(struct rule) == 16, "rules are compared as bytes");

/* For code that has pushed @n_bytes since it was called, and changed neither rbp nor rbx. */
static inline struct rule rule_after_push(int32_t n_bytes)
{
	return (struct rule){ n_bytes + 8, RULE_OFFSET, REGISTER_RSP };
}

/* Whether the unwinder can be given a rule that came from the sandbox. */
static inline bool rule_is_sound(const struct rule *rule)
{
	return rule->kind < N_RULE_KINDS && rule->base < N_REGISTERS &&
	       rule->return_register <= N_REGISTERS;
}
