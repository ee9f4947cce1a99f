/*
 * Decompresses parts of ELF files. Each method gives the size first, so the caller can refuse it.
 */
#pragma once

#include "base/bytes.h"

struct compressed {
	enum {
		COMPRESSED_UNKNOWN,
		COMPRESSED_ZLIB,
		COMPRESSED_ZSTD,
		COMPRESSED_XZ,
	} method;
	struct bytes content;
	uint64_t size; /* Once it is expanded. */
};

/* Returns false unless @content is one xz stream. */
bool compressed_from_xz(struct bytes content, struct compressed *ret);

/* Returns whether it has filled exactly `size` bytes at @out. */
bool decompress(const struct compressed *compressed, uint8_t *out);
