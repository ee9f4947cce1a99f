/* The ways in which parts of ELF files are compressed. Each says its size before it is expanded. */
#pragma once

#include "elf/elf_file.h"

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

/* Knows SHF_COMPRESSED with zlib or zstd, and the older sections called .zdebug_*. */
bool elf_section_is_compressed(const struct elf_file *file, const GElf_Shdr *section,
			       struct compressed *ret);

/* Returns false unless @content is one xz stream. */
bool compressed_from_xz(struct bytes content, struct compressed *ret);

/* Returns whether it has filled exactly `size` bytes at @out. */
bool decompress(const struct compressed *compressed, uint8_t *out);
