/* A program or library as it is loaded: which link-time address each byte of its code has. */
#pragma once

#include <sys/stat.h>

#include "base/bytes.h"
#include "perfctl/binary/binary.h"
#include "perfctl/binary/disassemble.h"

/* llvm-profgen and perf round segments down to this, whatever the machine's page size. */
#define IMAGE_PAGE(address) ((address) & ~UINT64_C(0xfff))

struct image {
	struct binary *binary; /* NULL in an image that is not open. */
	char *path;	       /* Absolute, without symlinks. */
	struct stat stat;
	uint64_t first_address; /* Of the first loaded segment, executable or not. */
};

/* Returns what binary_open() does, or -ENOEXEC if there is no code to load. */
int image_open(struct image *image, const char *path);
void image_deinit(struct image *image);

/* Whether @image is open, and @path leads to its file. */
bool image_is_at(const struct image *image, const char *path);

/* Its executable segments, of which an open image has at least one. */
static inline const struct elf_layout *image_layout(const struct image *image)
{
	return &image->binary->file.layout;
}

/* The segment that holds the byte at @offset, or NULL. */
const struct elf_segment *image_segment_at(const struct image *image, uint64_t offset);

/*
 * The link-time address of @offset, which lies in a segment, or at its end as a return address may.
 * Any other offset counts from the first segment.
 */
uint64_t image_address(const struct image *image, uint64_t offset);

bool image_has_section(const struct image *image, const char *name);

/* The section's content, from the file or else from its debug file. Empty if neither has it. */
struct bytes image_section(const struct image *image, const char *name);

/* Finds the file offset of a symbol that lies in the code. */
bool image_find_symbol(const struct image *image, const char *name, uint64_t *ret_offset);

/* Decodes the instruction at @offset. Returns false if there is no code. */
bool image_decode(const struct image *image, uint64_t offset, struct instruction *ret);

static inline bool instruction_is_call(const struct instruction *instruction)
{
	return instruction->flow == FLOW_NEXT &&
	       (instruction->target || strstr(instruction->text, "call "));
}
