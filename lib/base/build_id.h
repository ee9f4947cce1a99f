/* The GNU build id of a binary, cut to the 20 bytes that perf's records have room for. */
#pragma once

#include "util.h"

#define BUILD_ID_MAX 20
#define BUILD_ID_TEXT_SIZE (2 * BUILD_ID_MAX + 1)

struct build_id {
	uint8_t size; /* 0 if there is none. */
	uint8_t bytes[BUILD_ID_MAX];
};

/* False if either is missing. */
bool build_id_equal(const struct build_id *a, const struct build_id *b);

/* Spells @id in hexadecimal, and returns @text. */
const char *build_id_format(const struct build_id *id, char text[BUILD_ID_TEXT_SIZE]);
