/*
 * The one reader of ELF files, for the daemon's sandbox and for perfctl.
 *
 * The problem. Names lie in many places: symbol tables, a separate debug file, a compressed file
 * within the file, Go's own table, and relocations. If two programs read those in two ways, one
 * address gets two names. And any byte of a file may be hostile.
 *
 * The data. This header gives a file's segments and sections as struct bytes. functions.h makes one
 * list of functions from all sources, and demangle.h spells their names.
 *
 * The invariants.
 *  - A place in the code is a file offset, which is what a mapping gives.
 *  - Nothing here opens a file or makes a system call that the sandbox forbids.
 *  - Whatever is decompressed counts against a cap.
 *
 * libelf reads the headers. Letting it read the content as well was rejected because it holds a
 * section whole, and one table of a large program is a quarter of the daemon's memory.
 */
#pragma once

#include <gelf.h>
#include <limits.h>

#include "base/build_id.h"
#include "base/bytes.h"
#include "elf/compression.h"

#define ELF_SEGMENTS_MAX 16
#define ELF_EXPANDED_MAX_BYTES (UINT64_C(256) << 20)

struct elf_segment {
	uint64_t offset;
	uint64_t address; /* As linked. */
	uint64_t size;
};

/* A file's executable segments. With these, its debug file can stand in for it. */
struct elf_layout {
	uint64_t n_segments;
	struct elf_segment segments[ELF_SEGMENTS_MAX];
};

struct elf_file {
	Elf *elf; /* NULL unless it is open. */
	GElf_Ehdr header;
	struct elf_layout layout;
	const uint8_t *bytes;
	size_t size;

	size_t mapped_size; /* 0 if `bytes` are not this struct's to unmap. */
	size_t n_read;	    /* Bytes read since elf_file_pace() last dropped its pages. */
	struct elf_buffer *buffers;
	uint64_t n_buffered_bytes;
};

/* What a .gnu_debuglink section says. */
struct elf_debug_link {
	char name[NAME_MAX + 1]; /* Empty if there is none. */
	uint32_t checksum;
};

/*
 * These return 0, -ENOEXEC for anything but an ELF file, or another errno. The first borrows
 * @bytes. The second maps @fd from @start on, which is a multiple of the page size. If that file is
 * then cut short, reading it raises SIGBUS.
 */
int elf_file_init(struct elf_file *file, const void *bytes, size_t size);
int elf_file_map(struct elf_file *file, int fd, uint64_t start);

void elf_file_deinit(struct elf_file *file);

/*
 * Finds an ELF file that lies uncompressed within @fd, as in an archive, and whose code was mapped
 * from @offset. Returns where it starts, or 0 if there is none.
 */
uint64_t elf_find_embedded(int fd, uint64_t offset);

/* For a long pass over @file: counts @n_bytes as read, and now and then does MADV_DONTNEED. */
void elf_file_pace(struct elf_file *file, size_t n_bytes);

/* The segment that holds a byte, or NULL. */
const struct elf_segment *elf_segment_at(const struct elf_layout *layout, uint64_t offset);
const struct elf_segment *elf_segment_of(const struct elf_layout *layout, uint64_t address);

/* These find the first section of that name or type that has content. */
bool elf_file_find_section(const struct elf_file *file, const char *name, GElf_Shdr *ret);
bool elf_file_find_type(const struct elf_file *file, GElf_Word type, GElf_Shdr *ret);

/* Empty if it has none. */
const char *elf_section_name(const struct elf_file *file, const GElf_Shdr *section);

/*
 * The bytes that these functions return last as long as @file. They are empty if it is too short.
 */
struct bytes elf_file_read(const struct elf_file *file, uint64_t offset, uint64_t size);

/* From @address to the end of what its segment loads from the file. */
struct bytes elf_file_read_loaded(const struct elf_file *file, uint64_t address);

/* Knows SHF_COMPRESSED with zlib or zstd, and the older sections called .zdebug_*. */
bool elf_section_is_compressed(const struct elf_file *file, const GElf_Shdr *section,
			       struct compressed *ret);

/* A section's content, decompressed if need be. */
struct bytes elf_section_content(struct elf_file *file, const GElf_Shdr *section);

/* The whole build id, which may be longer than a struct build_id. */
struct bytes elf_file_build_id_bytes(const struct elf_file *file);

struct build_id elf_file_build_id(const struct elf_file *file);
struct elf_debug_link elf_file_debug_link(const struct elf_file *file);

/* Memory that lives as long as @file. NULL past ELF_EXPANDED_MAX_BYTES in all. */
void *elf_file_allocate(struct elf_file *file, uint64_t size);

/* Opens the file of symbols that @file's .gnu_debugdata holds. @ret must not outlive @file. */
bool elf_file_open_mini_debug(struct elf_file *file, struct elf_file *ret);

/* Empty unless a string ends within @strings. */
const char *elf_string_at(struct bytes strings, uint64_t offset);
