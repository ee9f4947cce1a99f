/* What lets one source compile both for BPF and natively, and pass the verifiers of old kernels. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#define INLINE static inline __attribute__((always_inline))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* Hides a variable's value, so that the compiler neither drops a mask nor adds a branch. */
#define OPAQUE(variable) asm volatile("" : "+r"(variable))

/* Makes the compiler reload from memory, so that the verifier's paths meet again here. */
#define FORGET() asm volatile("" ::: "memory")

struct machine;

/* What the body of a REPEAT() gets. BPF wants it on the stack. */
struct loop {
	struct machine *m;
};

#ifdef __bpf__

#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

/*
 * A global function is verified once, whoever calls it, at the price of a call. It returns a
 * scalar, and must check its pointers for NULL. Calls may nest only eight deep.
 */
#define OUTLINE __attribute__((noinline))
#define REQUIRE(pointers) \
	if (!(pointers)) \
	return END_UNSUPPORTED

/* Calls @body(index, loop) @n times, or until it returns 1. The body is verified once. */
#define REPEAT(n, body, machine) bpf_loop(n, body, &(struct loop){ machine }, 0)

/* BPF may load and store at any alignment on x86, but clang would go byte by byte if it knew. */
typedef __u64 __attribute__((may_alias)) unaligned_word;

#else

#define OUTLINE static __attribute__((unused))
#define REQUIRE(pointers)

#define REPEAT(n, body, machine) \
	for (__u32 i_ = 0, n_ = (n); i_ < n_; i_++) \
		if (body(i_, &(struct loop){ machine })) \
	break

typedef __u64 __attribute__((may_alias, aligned(1))) unaligned_word;

#endif

#define CACHE_LINE 64

/* Starts loading memory into the cache. BPF has no instruction for that, but loads do it too. */
INLINE void touch(const void *start, const __u64 size, const __u64 stride)
{
#pragma GCC unroll 256
	for (__u64 i = 0; i < size; i += stride)
		(void)((const volatile __u8 *)start)[i];
}

#define WORD(pointer) (*(unaligned_word *)(pointer))

/* BPF has no memset(), and without `volatile` clang would call it. @size is a multiple of 8. */
INLINE void zero(void *start, const __u64 size)
{
#pragma GCC unroll 256
	for (__u64 i = 0; i < size; i += 8)
		*(volatile unaligned_word *)((__u8 *)start + i) = 0;
}

/* Masks an index in a way that the verifier is sure to see. */
INLINE __u64 bounded(__u64 index, const __u64 mask)
{
	if (!__builtin_constant_p(index))
		OPAQUE(index);
	return index & mask;
}

#define ELEMENT(array, index) (array)[bounded(index, sizeof(array) / sizeof((array)[0]) - 1)]
