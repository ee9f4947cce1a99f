#include "elf/elf_file.h"

#include <endian.h>
#include <sys/mman.h>

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

#define RESIDENT_BYTES (256 << 10)

/* How far before its code the header of an embedded file is looked for. */
#define PAGE_BYTES 4096
#define EMBEDDED_PAGES_MAX 65536
#define EMBEDDED_TRIES_MAX 16

struct elf_buffer {
	struct elf_buffer *next;
	uint64_t content[];
};

int elf_file_init(struct elf_file *file, const void *bytes, size_t size)
{
	struct elf_layout *layout = &file->layout;
	GElf_Phdr segment;

	elf_version(EV_CURRENT);
	*file = (struct elf_file){ .bytes = bytes, .size = size };
	if (size < sizeof(Elf32_Ehdr) || memcmp(bytes, ELFMAG, SELFMAG) != 0)
		return -ENOEXEC;
	file->elf = elf_memory((char *)bytes, size);
	if (elf_kind(file->elf) != ELF_K_ELF || !gelf_getehdr(file->elf, &file->header)) {
		elf_end(TAKE(file->elf));
		return -ENOEXEC;
	}

	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) &&
		    layout->n_segments < ELF_SEGMENTS_MAX)
			layout->segments[layout->n_segments++] =
				(struct elf_segment){ segment.p_offset, segment.p_vaddr,
						      segment.p_filesz };
	return 0;
}

/* Uses pread(), since touching a mapping of a JIT's sparse memfd would allocate its pages. */
static bool has_magic(int fd, uint64_t offset)
{
	char magic[SELFMAG];

	return pread(fd, magic, SELFMAG, offset) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

int elf_file_map(struct elf_file *file, int fd, uint64_t start)
{
	off_t end = has_magic(fd, start) ? lseek(fd, 0, SEEK_END) : -1;
	void *bytes;
	int r;

	*file = (struct elf_file){};
	if (end <= (off_t)start)
		return -ENOEXEC;
	bytes = mmap(NULL, end - start, PROT_READ, MAP_PRIVATE, fd, start);
	if (bytes == MAP_FAILED)
		return errno == ENOMEM ? -ENOMEM : -ENOEXEC;
	r = elf_file_init(file, bytes, end - start);
	file->mapped_size = end - start;
	if (r < 0)
		elf_file_deinit(file);
	return r;
}

void elf_file_deinit(struct elf_file *file)
{
	elf_end(file->elf);
	while (file->buffers)
		free(EXCHANGE(file->buffers, file->buffers->next));
	if (file->mapped_size)
		munmap((void *)file->bytes, file->mapped_size);
	*file = (struct elf_file){};
}

static bool maps_code(const struct elf_layout *layout, uint64_t offset)
{
	return elf_segment_at(layout, offset) || elf_segment_at(layout, offset + PAGE_BYTES - 1) ||
	       (layout->n_segments > 0 && layout->segments[0].offset - offset < PAGE_BYTES);
}

uint64_t elf_find_embedded(int fd, uint64_t offset)
{
	uint64_t start = offset & -(uint64_t)PAGE_BYTES;
	size_t n_tries = 0;

	for (size_t i = 0; start > 0 && i < EMBEDDED_PAGES_MAX; i++, start -= PAGE_BYTES) {
		CLEANUP(elf_file_deinit) struct elf_file file = {};

		if (elf_file_map(&file, fd, start) < 0)
			continue;
		if (maps_code(&file.layout, offset - start))
			return start;
		if (++n_tries == EMBEDDED_TRIES_MAX)
			break;
	}
	return 0;
}

void elf_file_pace(struct elf_file *file, size_t n_bytes)
{
	file->n_read += n_bytes;
	if (file->n_read < RESIDENT_BYTES)
		return;
	file->n_read = 0;
	if (file->mapped_size)
		madvise((void *)file->bytes, file->mapped_size, MADV_DONTNEED);
}

const struct elf_segment *elf_segment_at(const struct elf_layout *layout, uint64_t offset)
{
	for (size_t i = 0; i < layout->n_segments; i++)
		if (offset - layout->segments[i].offset < layout->segments[i].size)
			return &layout->segments[i];
	return NULL;
}

const struct elf_segment *elf_segment_of(const struct elf_layout *layout, uint64_t address)
{
	for (size_t i = 0; i < layout->n_segments; i++)
		if (address - layout->segments[i].address < layout->segments[i].size)
			return &layout->segments[i];
	return NULL;
}

const char *elf_string_at(struct bytes strings, uint64_t offset)
{
	if (offset >= strings.left ||
	    (strings.next[strings.left - 1] != '\0' &&
	     !memchr(strings.next + offset, '\0', MIN(strings.left - offset, PATH_MAX))))
		return "";
	return (const char *)strings.next + offset;
}

const char *elf_section_name(const struct elf_file *file, const GElf_Shdr *section)
{
	struct bytes names = {};
	GElf_Shdr table;
	size_t index;

	if (elf_getshdrstrndx(file->elf, &index) == 0 &&
	    gelf_getshdr(elf_getscn(file->elf, index), &table))
		names = elf_file_read(file, table.sh_offset, table.sh_size);
	return elf_string_at(names, section->sh_name);
}

bool elf_file_find_section(const struct elf_file *file, const char *name, GElf_Shdr *ret)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, ret) && ret->sh_type != SHT_NOBITS &&
		    streq(elf_section_name(file, ret), name))
			return true;
	return false;
}

bool elf_file_find_type(const struct elf_file *file, GElf_Word type, GElf_Shdr *ret)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, ret) && ret->sh_type == type)
			return true;
	return false;
}

struct bytes elf_file_read(const struct elf_file *file, uint64_t offset, uint64_t size)
{
	if (offset > file->size || size > file->size - offset || size == 0)
		return (struct bytes){};
	return (struct bytes){ file->bytes + offset, size };
}

struct bytes elf_file_read_loaded(const struct elf_file *file, uint64_t address)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
		uint64_t inside = address - segment.p_vaddr;

		if (segment.p_type == PT_LOAD && inside < segment.p_filesz)
			return elf_file_read(file, segment.p_offset + inside,
					     segment.p_filesz - inside);
	}
	return (struct bytes){};
}

void *elf_file_allocate(struct elf_file *file, uint64_t size)
{
	struct elf_buffer *buffer = NULL;

	if (size <= ELF_EXPANDED_MAX_BYTES - file->n_buffered_bytes)
		buffer = malloc(sizeof(*buffer) + size);
	if (!buffer)
		return NULL;
	file->n_buffered_bytes += size;
	buffer->next = EXCHANGE(file->buffers, buffer);
	return buffer->content;
}

bool elf_section_is_compressed(const struct elf_file *file, const GElf_Shdr *section,
			       struct compressed *ret)
{
	struct bytes in = elf_file_read(file, section->sh_offset, section->sh_size);
	bool is_wide = file->header.e_ident[EI_CLASS] == ELFCLASS64;
	uint32_t type;

	*ret = (struct compressed){};
	if (section->sh_flags & SHF_COMPRESSED) {
		type = is_wide ? bytes_u64(&in) : bytes_u32(&in);
		ret->size = is_wide ? bytes_u64(&in) : bytes_u32(&in);
		bytes_take(&in, 1, is_wide ? 8 : 4);
	} else if (skip_prefix(elf_section_name(file, section), ".zdebug")) {
		type = bytes_u32(&in) == 0x42494c5a /* "ZLIB" */ ? ELFCOMPRESS_ZLIB : 0;
		ret->size = be64toh(bytes_u64(&in));
	} else {
		return false;
	}

	ret->content = in;
	if (!in.overrun && type == ELFCOMPRESS_ZLIB)
		ret->method = COMPRESSED_ZLIB;
	else if (!in.overrun && type == ELFCOMPRESS_ZSTD)
		ret->method = COMPRESSED_ZSTD;
	else
		ret->size = 0;
	return true;
}

struct bytes elf_section_content(struct elf_file *file, const GElf_Shdr *section)
{
	struct compressed compressed;
	uint8_t *expanded;

	if (section->sh_type == SHT_NOBITS)
		return (struct bytes){};
	if (!elf_section_is_compressed(file, section, &compressed))
		return elf_file_read(file, section->sh_offset, section->sh_size);
	expanded = elf_file_allocate(file, compressed.size);
	return expanded && decompress(&compressed, expanded)
		       ? (struct bytes){ expanded, compressed.size }
		       : (struct bytes){};
}

bool elf_file_open_mini_debug(struct elf_file *file, struct elf_file *ret)
{
	struct compressed compressed;
	GElf_Shdr section;
	uint8_t *expanded;

	if (!elf_file_find_section(file, ".gnu_debugdata", &section) ||
	    !compressed_from_xz(elf_file_read(file, section.sh_offset, section.sh_size),
				&compressed))
		return false;
	expanded = elf_file_allocate(file, compressed.size);
	return expanded && decompress(&compressed, expanded) &&
	       elf_file_init(ret, expanded, compressed.size) == 0;
}

static struct bytes find_build_id_note(struct bytes notes, uint64_t alignment)
{
	size_t unit = alignment == 8 ? 8 : 4;

	while (notes.left > 0 && !notes.overrun) {
		uint64_t name_size = bytes_u32(&notes), value_size = bytes_u32(&notes);
		uint32_t type = bytes_u32(&notes);
		const char *name = bytes_take(&notes, roundup(12 + name_size, unit) - 12, 1);
		const uint8_t *value = bytes_take(&notes, value_size, 1);

		if (value && type == NT_GNU_BUILD_ID && name_size == sizeof(ELF_NOTE_GNU) &&
		    memcmp(name, ELF_NOTE_GNU, name_size) == 0)
			return (struct bytes){ value, value_size };
		bytes_take(&notes, -value_size % unit, 1);
	}
	return (struct bytes){};
}

/* A debug file's segments may point at nothing, and a program need not have sections. */
struct bytes elf_file_build_id_bytes(const struct elf_file *file)
{
	struct bytes id = {};
	GElf_Shdr header;
	GElf_Phdr segment;

	for (Elf_Scn *section = NULL; !id.left && (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE)
			id = find_build_id_note(
				elf_file_read(file, header.sh_offset, header.sh_size),
				header.sh_addralign);
	for (int i = 0; !id.left && gelf_getphdr(file->elf, i, &segment); i++)
		if (segment.p_type == PT_NOTE)
			id = find_build_id_note(
				elf_file_read(file, segment.p_offset, segment.p_filesz),
				segment.p_align);
	return id;
}

struct build_id elf_file_build_id(const struct elf_file *file)
{
	struct bytes whole = elf_file_build_id_bytes(file);
	struct build_id id = { MIN(whole.left, BUILD_ID_MAX) };

	bytes_copy(&whole, id.bytes, id.size);
	return id;
}

struct elf_debug_link elf_file_debug_link(const struct elf_file *file)
{
	struct elf_debug_link link = {};
	struct bytes content = {};
	GElf_Shdr section;
	const char *name;

	if (elf_file_find_section(file, ".gnu_debuglink", &section))
		content = elf_file_read(file, section.sh_offset, section.sh_size);
	name = elf_string_at(content, 0);
	bytes_take(&content, roundup(strlen(name) + 1, 4), 1);
	link.checksum = bytes_u32(&content);
	if (!content.overrun && strlen(name) < sizeof(link.name) && !strchr(name, '/'))
		memcpy(link.name, name, strlen(name));
	return link;
}
