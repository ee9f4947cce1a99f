/* The kernels that the model was tuned on. */
#include <string.h>

#include "kernel.h"

#define SET "tuning"

KERNEL_OF_ITEMS(coin, follow_items, random_below(2))
KERNEL_OF_ITEMS(biased_80, follow_items, random_below(100) < 80)
KERNEL_OF_ITEMS(biased_95, follow_items, random_below(100) < 95)
KERNEL_OF_ITEMS(alternating, follow_items, i % 2)
KERNEL_OF_ITEMS(period_100, follow_items, PERIOD(100, 2))
KERNEL_OF_ITEMS(period_2000, follow_items, PERIOD(2000, 2))
KERNEL_OF_ITEMS(runs_of_8, follow_items, i > 0 && items[i - 1] != (random_below(8) == 0))
KERNEL_OF_ITEMS(dispatch_loop, dispatch_items, PERIOD(300, 16))
KERNEL_OF_ITEMS(dispatch_random, dispatch_items, random_below(4))
KERNEL_OF_ITEMS(biased_65, follow_items, random_below(100) < 65)
KERNEL_OF_ITEMS(biased_99, follow_items, random_below(100) < 99)
KERNEL_OF_ITEMS(period_700, follow_items, PERIOD(700, 2))
KERNEL_OF_ITEMS(period_5_with_noise, follow_items, (i % 5 < 2) != (random_below(20) == 0))
KERNEL_OF_ITEMS(runs_of_3, follow_items, i > 0 && items[i - 1] != (random_below(3) == 0))
KERNEL_OF_ITEMS(echo_of_4, follow_items, i < 4 || items[i - 4] != (random_below(10) == 0))
KERNEL_OF_ITEMS(dispatch_long_loop, dispatch_items, PERIOD(1500, 12))
KERNEL_OF_ITEMS(dispatch_idioms, dispatch_items,
		i % 4 == 0 ? 4 * random_below(4) : items[i - 1] + 1)

KERNEL(correlated, prepare_words)
{
	uint64_t a = 0;

	for (size_t i = 0; i < N_ITEMS; i++) {
		if (items[i] & 1)
			KEEP(a);
		KEEP(a);
		if (items[i] & 2)
			KEEP(a);
		KEEP(a);
		if (watch(mode, (items[i] & 3) == 3))
			KEEP(a);
	}
}

KERNEL(exit_after_12, prepare_words)
{
	for (size_t i = 0; i < N_ITEMS / 12; i++)
		repeat(mode, 12);
}

KERNEL(exit_at_random, prepare_words)
{
	for (size_t i = 0; i < N_ITEMS / 4; i++)
		repeat(mode, 1 + items[i] % 8);
}

KERNEL(binary_search, prepare_words)
{
	for (size_t i = 0; i < N_ITEMS / 10; i++) {
		uint64_t low = 0, high = 1024;

		while (high - low > 1)
			if (watch(mode, items[i] % 1024 < (low + high) / 2))
				high = (low + high) / 2;
			else
				low = (low + high) / 2;
		KEEP(low);
	}
}

KERNEL(insertion_sort, prepare_words)
{
	for (size_t start = 0; start < N_ITEMS / 4; start += 16) {
		uint32_t sorted[17] = {};

		for (size_t i = 1; i <= 16; i++) {
			size_t j = i;

			for (; watch(mode, sorted[j - 1] > items[start + i]); j--)
				sorted[j] = sorted[j - 1];
			sorted[j] = items[start + i];
		}
	}
}

KERNEL(parity_of_five, prepare_words)
{
	uint64_t a = 0;

	for (size_t i = 0; i < N_ITEMS / 4; i++) {
#pragma GCC unroll 5
		for (int bit = 0; bit < 5; bit++) {
			if (items[i] >> bit & 1)
				KEEP(a);
			KEEP(a);
		}
		if (watch(mode, __builtin_parity(items[i] & 31)))
			KEEP(a);
	}
}

KERNEL(exit_of_triangle, prepare_words)
{
	for (size_t i = 0; i < N_ITEMS / 10; i++)
		repeat(mode, 1 + i % 20);
}

KERNEL(exit_at_word_end, prepare_words)
{
	for (size_t i = 0; i < N_ITEMS / 6; i++)
		repeat(mode, 2 + __builtin_popcount(items[i] % 256));
}

KERNEL(search_for_few_keys, prepare_words)
{
	for (size_t i = 0; i < N_ITEMS / 16; i++) {
		uint64_t low = 0, key = items[items[i] % 4] % 65536;

		for (uint64_t step = 32768; step > 0; step /= 2)
			if (watch(mode, low + step <= key))
				low += step;
		KEEP(low);
	}
}

KERNEL(merge_sort, prepare_words)
{
	static uint32_t halves[2][N_ITEMS / 16];
	uint32_t *from = memcpy(halves[0], items, sizeof(halves[0])), *to = halves[1];

	for (size_t width = 1, pass = 0; width < N_ITEMS / 16; width *= 2, pass++) {
		for (size_t start = 0; start < N_ITEMS / 16; start += 2 * width) {
			uint32_t *a = from + start, *middle = a + width, *b = middle,
				 *out = to + start;

			while (a < middle && b < middle + width)
				*out++ = watch(mode, *a < *b) ? *a++ : *b++;
			while (a < middle)
				*out++ = *a++;
			while (b < middle + width)
				*out++ = *b++;
		}
		from = to;
		to = halves[pass % 2];
	}
}

KERNEL(quicksort, prepare_words)
{
	static uint32_t keys[N_ITEMS / 16];
	uint32_t *pending[128] = { keys, keys + N_ITEMS / 16 };

	memcpy(keys, items, sizeof(keys));
	for (size_t n = 2; n > 0;) {
		uint32_t *end = pending[--n], *start = pending[--n], *split = start,
			 pivot = end[-1];

		for (uint32_t *key = start; key < end; key++)
			if (watch(mode, *key <= pivot)) {
				uint32_t moved = *key;

				*key = *split;
				*split++ = moved;
			}
		if (split - start > 2)
			pending[n++] = start, pending[n++] = split - 1;
		if (end - split > 1)
			pending[n++] = split, pending[n++] = end;
	}
}
