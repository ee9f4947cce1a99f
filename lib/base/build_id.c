#include "base/build_id.h"

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	/* perf.data pads a short id to 20 bytes, and older versions do not say that they did. */
	struct build_id padded[2] = {};

	memcpy(padded[0].bytes, a->bytes, MIN(a->size, BUILD_ID_MAX));
	memcpy(padded[1].bytes, b->bytes, MIN(b->size, BUILD_ID_MAX));
	return a->size && b->size && memcmp(padded[0].bytes, padded[1].bytes, BUILD_ID_MAX) == 0;
}

const char *build_id_format(const struct build_id *id, char text[BUILD_ID_TEXT_SIZE])
{
	text[0] = '\0';
	for (size_t i = 0; i < MIN(id->size, BUILD_ID_MAX); i++)
		snprintf(text + 2 * i, 3, "%02x", id->bytes[i]);
	return text;
}
