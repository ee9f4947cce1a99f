/*
 * Small programs with one watched branch each, whose true miss rate timing can tell.
 *
 * A kernel is compiled in several modes. In two of them a slow chain of multiplications by 1 comes
 * before the watched branch, and in one of those the branch waits for it. A CPU hides that wait
 * unless it has mispredicted, so the two differ in time by the number of misses.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Far more outcomes than any CPU can learn by heart. */
#define N_ITEMS (1 << 20)

enum mode {
	PLAIN,
	COUNTING,
	BESIDE_CHAIN,
	AFTER_CHAIN,
	N_MODES,
};

struct kernel {
	const char *name;
	const char *set;
	void (*prepare)(void);
	void (*run[N_MODES])(void);
};

extern uint32_t items[N_ITEMS];
extern uint64_t n_watched;

uint32_t random_below(uint32_t limit);

/* Fills `items` with 30 random bits each. */
void prepare_words(void);

#define INLINE static inline __attribute__((always_inline))

/* Notes the next instruction's address, where `kernels watched` finds it. */
#define WATCH ".pushsection watched, \"a\"; .quad 1f; .popsection; 1: "

/* Keeps the compiler from merging two paths, or from dropping what they compute. */
#define KEEP(value) __asm__ volatile("add $%c1, %0" : "+r"(value) : "i"(__COUNTER__ + 1))

INLINE uint64_t delay(enum mode mode, uint64_t value)
{
	uint64_t late = value;

	if (mode == COUNTING)
		n_watched++;
	if (mode >= BESIDE_CHAIN)
		__asm__ volatile(".rept 16; imul $1, %0, %0; .endr" : "+r"(late));
	return mode == AFTER_CHAIN ? late : value;
}

INLINE bool watch(enum mode mode, uint64_t condition)
{
	__asm__ goto("test %0, %0; " WATCH "jnz %l1" : : "r"(delay(mode, condition)) : : yes);
	return false;
yes:
	return true;
}

/* An indirect call of @function, which may change only its argument's register and the flags. */
INLINE uint64_t watch_call(enum mode mode, void (*function)(void), uint64_t value)
{
	__asm__ volatile(WATCH "call *%1" : "+a"(value) : "r"(delay(mode, (uintptr_t)function)));
	return value;
}

extern void (*const handlers[16])(void);

#define IN_MODE(name, mode) \
	static void name##_##mode(void) \
	{ \
		name##_body(mode); \
	}

/* The body follows, and has `mode`. The file defines SET. */
#define KERNEL(name, prepare) \
	INLINE void name##_body(enum mode mode); \
	IN_MODE(name, PLAIN) \
	IN_MODE(name, COUNTING) \
	IN_MODE(name, BESIDE_CHAIN) \
	IN_MODE(name, AFTER_CHAIN) \
	static const struct kernel name##_kernel \
		__attribute__((used, aligned(8), section("kernels"))) = { \
			#name, \
			SET, \
			prepare, \
			{ name##_PLAIN, name##_COUNTING, name##_BESIDE_CHAIN, name##_AFTER_CHAIN } \
		}; \
	INLINE void name##_body(enum mode mode)

/* One branch that goes by `items`. */
INLINE void follow_items(enum mode mode)
{
	uint64_t a = 0, b = 0;

	for (size_t i = 0; i < N_ITEMS; i++)
		if (watch(mode, items[i]))
			KEEP(a);
		else
			KEEP(b);
}

/* An interpreter, whose program is `items`. */
INLINE void dispatch_items(enum mode mode)
{
	uint64_t value = 0;

	for (size_t i = 0; i < N_ITEMS; i++)
		value = watch_call(mode, handlers[items[i]], value);
}

INLINE void repeat(enum mode mode, uint64_t n_turns)
{
	uint64_t a = 0;

	__asm__("" : "+r"(n_turns));
	do
		KEEP(a);
	while (watch(mode, --n_turns));
}

#define KERNEL_OF_ITEMS(name, loop, item) \
	static void prepare_##name(void) \
	{ \
		for (uint32_t i = 0; i < N_ITEMS; i++) \
			items[i] = (item); \
	} \
	KERNEL(name, prepare_##name) \
	{ \
		loop(mode); \
	}

#define PERIOD(length, limit) (i < (length) ? random_below(limit) : items[i - (length)])
