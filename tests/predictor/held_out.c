/* Kernels that were written after the model was fixed. Tuning on them would spoil them. */
#include <string.h>

#include "kernel.h"

#define SET "held_out"

KERNEL_OF_ITEMS(biased_10, follow_items, random_below(10) == 0)
KERNEL_OF_ITEMS(biased_30, follow_items, random_below(10) < 3)
KERNEL_OF_ITEMS(biased_55, follow_items, random_below(100) < 55)
KERNEL_OF_ITEMS(one_way, follow_items, 1)
KERNEL_OF_ITEMS(every_third, follow_items, i % 3 == 0)
KERNEL_OF_ITEMS(fizz_buzz, follow_items, i % 3 == 0 || i % 5 == 0 || i % 7 == 0)
KERNEL_OF_ITEMS(period_37, follow_items, PERIOD(37, 2))
KERNEL_OF_ITEMS(period_3000, follow_items, PERIOD(3000, 2))
KERNEL_OF_ITEMS(period_200000, follow_items, PERIOD(200000, 2))
KERNEL_OF_ITEMS(each_twice, follow_items, i % 2 ? items[i - 1] : random_below(2))
KERNEL_OF_ITEMS(runs_of_30, follow_items, i > 0 && items[i - 1] != (random_below(30) == 0))
KERNEL_OF_ITEMS(bursts, follow_items, random_below(100) < (i > 0 && items[i - 1] ? 70 : 10))
KERNEL_OF_ITEMS(half_sorted, follow_items, i / 4096 % 2 || random_below(2))
KERNEL_OF_ITEMS(dispatch_short_loop, dispatch_items, PERIOD(40, 10))
KERNEL_OF_ITEMS(dispatch_two_types, dispatch_items, random_below(5) == 0)
KERNEL_OF_ITEMS(dispatch_skewed, dispatch_items, __builtin_ctz(random_below(1 << 15) | 1 << 15))
KERNEL_OF_ITEMS(dispatch_grouped, dispatch_items,
		i > 0 && random_below(10) ? items[i - 1] : random_below(16))

KERNEL(same_test_again, prepare_words)
{
	uint64_t a = 0;

	for (size_t i = 0; i < N_ITEMS; i++) {
		if (items[i] % 8 < 3)
			KEEP(a);
		KEEP(a);
		if (watch(mode, items[i] % 8 >= 3))
			KEEP(a);
	}
}

KERNEL(narrower_test, prepare_words)
{
	uint64_t a = 0;

	for (size_t i = 0; i < N_ITEMS; i++) {
		if (items[i] % 8 < 4)
			KEEP(a);
		KEEP(a);
		if (watch(mode, items[i] % 8 < 3))
			KEEP(a);
	}
}

KERNEL(exit_after_40, prepare_words)
{
	for (size_t i = 0; i < N_ITEMS / 40; i++)
		repeat(mode, 40);
}

KERNEL(exit_after_3_or_9, prepare_words)
{
	for (size_t i = 0; i < N_ITEMS / 6; i++)
		repeat(mode, 3 + items[i] % 2 * 6);
}

KERNEL(exit_at_last_digit, prepare_words)
{
	for (size_t i = 0; i < N_ITEMS / 4; i++) {
		uint32_t number = items[i] >> items[i + 1] % 30;
		uint64_t a = 0;

		while (watch(mode, number /= 10))
			KEEP(a);
	}
}

KERNEL(collatz, prepare_words)
{
	for (size_t i = 0; i < N_ITEMS / 200; i++)
		for (uint64_t n = items[i] + 1; n > 1;)
			n = watch(mode, n % 2) ? 3 * n + 1 : n / 2;
}

INLINE void search(enum mode mode, uint64_t key, uint64_t size)
{
	uint64_t low = 0;

	while (size > 1) {
		size /= 2;
		if (watch(mode, key >= low + size))
			low += size;
	}
	KEEP(low);
}

KERNEL(search_at_random, prepare_words)
{
	for (size_t i = 0; i < N_ITEMS / 20; i++)
		search(mode, items[i] % (1 << 20), 1 << 20);
}

KERNEL(search_in_order, prepare_words)
{
	for (size_t i = 0; i < N_ITEMS / 7; i++)
		search(mode, i % 128, 128);
}

KERNEL(bubble_sort, prepare_words)
{
	for (size_t start = 0; start < N_ITEMS / 16; start += 32) {
		uint32_t keys[32];

		memcpy(keys, items + start, sizeof(keys));
		for (size_t n = 32; n > 1; n--)
			for (size_t i = 1; i < n; i++)
				if (watch(mode, keys[i - 1] > keys[i])) {
					uint32_t larger = keys[i - 1];

					keys[i - 1] = keys[i];
					keys[i] = larger;
				}
	}
}

KERNEL(selection_sort, prepare_words)
{
	for (size_t start = 0; start < N_ITEMS / 32; start += 64) {
		uint32_t keys[64];

		memcpy(keys, items + start, sizeof(keys));
		for (size_t first = 0; first < 63; first++) {
			size_t least = first;

			for (size_t i = first + 1; i < 64; i++)
				if (watch(mode, keys[i] < keys[least]))
					least = i;
			keys[least] = keys[first];
		}
	}
}

KERNEL(heap_insertion, prepare_words)
{
	static uint32_t heap[1024];

	for (size_t i = 0; i < N_ITEMS / 2; i++) {
		size_t at = 1 + i % 1023;

		for (; watch(mode, heap[at / 2] > items[i]); at /= 2)
			heap[at] = heap[at / 2];
		heap[at] = items[i];
	}
}
