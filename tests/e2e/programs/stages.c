/*
 * Does the same work on every run, in stages of several kinds: about a millisecond for each of as
 * many rounds as its argument says. -DEXTRA=N makes checksum() do N% more.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noipa))
#define N_ITEMS 4096
#define N_SLOTS (1 << 20)

#ifndef EXTRA
#define EXTRA 0
#endif

static uint32_t items[N_ITEMS], slots[N_SLOTS];
static char text[N_ITEMS * 12];
static uint64_t state = 1;

/* Not a constant, so that no other code moves, which would change its speed too. */
static volatile size_t percent = 100 + EXTRA;

APART static void generate(void)
{
	for (int i = 0; i < 8 * N_ITEMS; i++) {
		state = state * 6364136223846793005 + 1442695040888963407;
		items[i % N_ITEMS] = state >> 33;
	}
}

APART static int compare(const void *a, const void *b)
{
	return (*(const uint32_t *)a > *(const uint32_t *)b) -
	       (*(const uint32_t *)a < *(const uint32_t *)b);
}

APART static void sort(void)
{
	qsort(items, N_ITEMS, sizeof(*items), compare);
}

APART static void look_up(void)
{
	uint32_t at = 0;

	for (int i = 0; i < 2 * N_ITEMS; i++)
		at = slots[(at + items[i % N_ITEMS]) % N_SLOTS]++ + i;
}

APART static size_t print(void)
{
	size_t length = 0;

	for (int i = 0; i < N_ITEMS; i++)
		length += snprintf(text + length, sizeof(text) - length, "%u ", items[i]);
	return length;
}

APART static uint64_t checksum(size_t length)
{
	uint64_t sum = 0;

	for (size_t i = 0, n = 2 * length * percent / 100; i < n; i++)
		sum = (sum ^ text[i % (N_ITEMS * 8)]) * 1099511628211;
	return sum;
}

int main(int argc, char **argv)
{
	uint64_t sum = 0;

	for (long round = argc > 1 ? strtol(argv[1], NULL, 10) : 1; round > 0; round--) {
		generate();
		look_up();
		sort();
		sum += checksum(print());
	}
	return sum == 0;
}
