/*
 * Reads a counter without a system call, through the page that the kernel keeps for it. The
 * protocol is that of perf_event_open(2), "MMAP layout". The two instructions are passed in, so
 * that tests can stand in for the hardware.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct counter_reading {
	uint64_t value;
	uint64_t enabled_ns;
	uint64_t running_ns;
};

/* How long ago the kernel wrote the page's times. */
static inline uint64_t counter_page_age_ns(const volatile struct perf_event_mmap_page *page,
					   uint64_t ticks)
{
	uint16_t shift = page->time_shift;
	uint64_t scale = page->time_mult;

	if (page->cap_user_time_short)
		ticks = page->time_cycles + ((ticks - page->time_cycles) & page->time_mask);
	return page->time_offset + (ticks >> shift) * scale +
	       ((ticks & ((UINT64_C(1) << shift) - 1)) * scale >> shift);
}

/* Returns false if the caller must use read(). rdpmc is run only while the page allows it. */
static inline bool counter_page_read(const volatile struct perf_event_mmap_page *page,
				     uint64_t (*read_counter)(uint32_t number),
				     uint64_t (*read_ticks)(void), struct counter_reading *ret)
{
	uint32_t sequence;

	do {
		uint32_t index, spare_bits;
		uint64_t age_ns = 0;

		sequence = page->lock;
		atomic_signal_fence(memory_order_seq_cst);
		index = page->index;
		spare_bits = 64 - page->pmc_width;
		if (!page->cap_user_rdpmc || index == 0 || spare_bits >= 64)
			return false;

		/*
		 * Without cap_user_time the times are stale, which is harmless only if the event
		 * was never multiplexed.
		 */
		if (page->cap_user_time)
			age_ns = counter_page_age_ns(page, read_ticks());
		else if (page->time_enabled != page->time_running)
			return false;

		ret->enabled_ns = page->time_enabled + age_ns;
		ret->running_ns = page->time_running + age_ns;
		ret->value =
			(uint64_t)page->offset +
			(uint64_t)((int64_t)(read_counter(index - 1) << spare_bits) >> spare_bits);
		atomic_signal_fence(memory_order_seq_cst);
	} while (page->lock != sequence);
	return true;
}
