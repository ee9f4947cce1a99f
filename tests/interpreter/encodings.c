#include "encodings.h"

#include "random.h"

static uint8_t *add_legacy(uint64_t *random, uint8_t *next)
{
	static const uint8_t mandatory[] = { 0x66, 0x66, 0xf2, 0xf3 };
	unsigned int map = random_below(random, 6);

	if (one_in(random, 2))
		*next++ = mandatory[random_below(random, ARRAY_SIZE(mandatory))];
	if (one_in(random, 2))
		*next++ = 0x40 + random_below(random, 16);
	if (map >= 2)
		*next++ = 0x0f;
	if (map >= 4)
		*next++ = map == 4 ? 0x38 : 0x3a;
	return next;
}

/* Mostly leaves reserved bits as they must be, and often names no register in vvvv. */
static uint8_t *add_vex(uint64_t *random, uint8_t *next)
{
	static const uint8_t escapes[] = { 0xc5, 0xc4, 0xc4, 0x62, 0x62, 0x62 };
	uint8_t no_vvvv = one_in(random, 2) ? 0x78 : 0, map = 1 + random_below(random, 3);

	next[0] = escapes[random_below(random, ARRAY_SIZE(escapes))];
	if (next[0] == 0xc5) {
		next[1] |= no_vvvv;
		return next + 2;
	}
	if (one_in(random, 50))
		return next + 1;
	next[1] = (next[1] & 0xe0) | (one_in(random, 2) ? 0xe0 : 0) | map;
	next[2] |= no_vvvv;
	if (next[0] == 0xc4)
		return next + 3;
	next[1] |= one_in(random, 4) ? 0 : 0x10;
	next[2] |= 0x04;
	next[3] = (next[3] & (one_in(random, 2) ? 0xff : 0x68)) | (no_vvvv & 0x08);
	return next + 4;
}

void random_encoding(uint64_t *random, uint8_t ret[ENCODING_SIZE])
{
	static const uint8_t prefixes[] = { 0x2e, 0x3e, 0x48, 0x64, 0x65,
					    0x66, 0x67, 0xf0, 0xf2, 0xf3 };
	uint8_t *next = ret;

	for (int i = 0; i < ENCODING_SIZE; i++)
		ret[i] = one_in(random, 4) ? random_below(random, 66) : random_word(random);
	for (int n = one_in(random, 200) ? 10 : one_in(random, 6); n > 0; n--)
		*next++ = prefixes[random_below(random, ARRAY_SIZE(prefixes))];
	next = one_in(random, 2) ? add_legacy(random, next) : add_vex(random, next);
	next[0] = random_word(random);
	next[1] = random_word(random) | (one_in(random, 3) ? 0xc0 : 0);
}
