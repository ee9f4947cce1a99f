#include "base/radix.h"

#define DIGIT_BITS 11
#define N_DIGITS (1U << DIGIT_BITS)

struct item {
	uint8_t bytes[RADIX_ITEM_BYTES];
};

/* The word of @item that holds the key. */
static inline uint64_t word_of(const struct item *item, size_t key_offset)
{
	uint64_t word;

	memcpy(&word, item->bytes + (key_offset & 8), sizeof(word));
	return word;
}

int radix_sort(void *items, size_t n, size_t key_offset, size_t key_size)
{
	uint64_t mask = UINT64_MAX >> (64 - 8 * key_size) << key_offset % 8 * 8, varying = 0;
	CLEANUP(freep) struct item *spare = NULL;
	struct item *from = items, *to;
	bool is_sorted = true;

	for (size_t i = 1; i < n; i++) {
		uint64_t key = word_of(&from[i], key_offset) & mask;
		uint64_t before = word_of(&from[i - 1], key_offset) & mask;

		varying |= key ^ before;
		is_sorted &= key >= before;
	}
	if (is_sorted)
		return 0;
	to = spare = reallocarray(NULL, n, sizeof(*spare));
	if (!spare)
		return -ENOMEM;

	while (varying) {
		unsigned int shift = __builtin_ctzll(varying);
		uint64_t digits = mask >> shift & (N_DIGITS - 1);
		uint32_t places[N_DIGITS] = {}, sum = 0;

		for (size_t i = 0; i < n; i++)
			places[word_of(&from[i], key_offset) >> shift & digits]++;
		for (size_t digit = 0; digit < N_DIGITS; digit++)
			sum += EXCHANGE(places[digit], sum);
		for (size_t i = 0; i < n; i++)
			to[places[word_of(&from[i], key_offset) >> shift & digits]++] = from[i];
		to = EXCHANGE(from, to);
		varying &= ~(digits << shift);
	}
	if (from != items)
		memcpy(items, from, n * sizeof(*from));
	return 0;
}
