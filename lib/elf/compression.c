#include "elf/compression.h"

#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

/* Enough for the dictionary of `xz -9`. */
#define XZ_MEMORY_MAX_BYTES (UINT64_C(128) << 20)

/* A stream ends with an index of its blocks' sizes, and a footer with the size of that. */
bool compressed_from_xz(struct bytes content, struct compressed *ret)
{
	uint64_t memory = XZ_MEMORY_MAX_BYTES;
	lzma_stream_flags footer;
	lzma_index *index = NULL;
	size_t end, position;

	if (content.left < 2 * LZMA_STREAM_HEADER_SIZE)
		return false;
	end = content.left - LZMA_STREAM_HEADER_SIZE;
	if (lzma_stream_footer_decode(&footer, content.next + end) != LZMA_OK ||
	    footer.backward_size > end)
		return false;
	position = end - footer.backward_size;
	if (lzma_index_buffer_decode(&index, &memory, NULL, content.next, &position, end) !=
	    LZMA_OK)
		return false;
	*ret = (struct compressed){ COMPRESSED_XZ, content, lzma_index_uncompressed_size(index) };
	lzma_index_end(index, NULL);
	return true;
}

bool decompress(const struct compressed *compressed, uint8_t *out)
{
	const struct bytes *in = &compressed->content;
	uint64_t memory = XZ_MEMORY_MAX_BYTES;
	size_t n_taken = 0, n_made = 0;
	uLongf size = compressed->size;

	switch (compressed->method) {
	case COMPRESSED_ZLIB:
		return uncompress(out, &size, in->next, in->left) == Z_OK &&
		       size == compressed->size;
	case COMPRESSED_ZSTD:
		return ZSTD_decompress(out, size, in->next, in->left) == size;
	case COMPRESSED_XZ:
		return lzma_stream_buffer_decode(&memory, 0, NULL, in->next, &n_taken, in->left,
						 out, &n_made, size) == LZMA_OK &&
		       n_made == size;
	default:
		return false;
	}
}
