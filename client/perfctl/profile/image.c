#include "perfctl/profile/image.h"

#include <fcntl.h>

int open_regular_file(const char *path)
{
	CLEANUP(closep) int handle = open(path, O_PATH | O_CLOEXEC);
	struct stat status;
	char link[32];
	int fd;

	if (handle < 0 || fstat(handle, &status) < 0)
		return -errno;
	if (!S_ISREG(status.st_mode))
		return S_ISDIR(status.st_mode) ? -EISDIR : -ENOEXEC;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
	fd = open(link, O_RDONLY | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

static void read_segments(struct image *image)
{
	bool is_first = true;
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(image->binary->elf, i, &header); i++) {
		if (header.p_type != PT_LOAD)
			continue;
		if (EXCHANGE(is_first, false))
			image->first_address = header.p_vaddr;
		if ((header.p_flags & PF_X) && image->n_segments < IMAGE_SEGMENTS_MAX)
			image->segments[image->n_segments++] =
				(struct segment){ header.p_offset, header.p_vaddr,
						  header.p_filesz };
	}
}

bool image_is_at(const struct image *image, const char *path)
{
	struct stat status;

	return image->binary && stat(path, &status) == 0 && status.st_dev == image->stat.st_dev &&
	       status.st_ino == image->stat.st_ino;
}

int image_open(struct image *image, const char *path)
{
	CLEANUP(image_deinit) struct image opened = {};
	int fd = open_regular_file(path);
	int r = fd < 0 ? fd : binary_open_fd(fd, &opened.binary);

	if (r < 0)
		return r;
	if (fstat(opened.binary->fd, &opened.stat) < 0)
		return -errno;

	/* A link in /proc may spell a path that leads to another file outside its container. */
	opened.path = realpath(path, NULL);
	if (!opened.path || !image_is_at(&opened, opened.path))
		free(EXCHANGE(opened.path, strdup(path)));
	if (!opened.path)
		return -ENOMEM;
	read_segments(&opened);
	if (opened.n_segments == 0 || opened.binary->n_code == 0)
		return -ENOEXEC;
	opened = EXCHANGE(*image, opened);
	return 0;
}

void image_deinit(struct image *image)
{
	binary_free(image->binary);
	free(image->path);
	*image = (struct image){};
}

const struct segment *image_segment_at(const struct image *image, uint64_t offset)
{
	for (size_t i = 0; i < image->n_segments; i++)
		if (offset - image->segments[i].offset < image->segments[i].size)
			return &image->segments[i];
	return NULL;
}

uint64_t image_address(const struct image *image, uint64_t offset)
{
	const struct segment *segment = image_segment_at(image, offset);

	return offset - segment->offset + segment->address;
}

static Elf_Scn *find_section(const struct image *image, const char *name, GElf_Shdr *ret_header)
{
	Elf *elf = image->binary->elf;
	Elf_Scn *section = NULL;
	size_t names;

	if (elf_getshdrstrndx(elf, &names) < 0)
		return NULL;
	while ((section = elf_nextscn(elf, section)) && gelf_getshdr(section, ret_header))
		if (streq(elf_strptr(elf, names, ret_header->sh_name) ?: "", name))
			return section;
	return NULL;
}

bool image_has_section(const struct image *image, const char *name)
{
	return find_section(image, name, &(GElf_Shdr){});
}

struct bytes image_section(const struct image *image, const char *name)
{
	Elf_Data *data = elf_rawdata(find_section(image, name, &(GElf_Shdr){}), NULL);

	return data && data->d_buf ? (struct bytes){ data->d_buf, data->d_size } : (struct bytes){};
}

bool image_find_symbol(const struct image *image, const char *name, uint64_t *ret_offset)
{
	GElf_Shdr header;
	Elf_Data *symbols = elf_getdata(find_section(image, ".symtab", &header), NULL);
	GElf_Sym symbol;

	for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++) {
		const char *own = elf_strptr(image->binary->elf, header.sh_link, symbol.st_name);
		const struct binary_code *code;

		if (!streq(own ?: "", name))
			continue;
		code = binary_code_of(image->binary, symbol.st_shndx, symbol.st_value);
		if (code)
			*ret_offset = symbol.st_value - code->address + code->offset;
		return code;
	}
	return false;
}

bool image_decode(const struct image *image, uint64_t offset, struct instruction *ret)
{
	const struct binary_code *code = binary_code_at(image->binary, offset);
	uint64_t at = code ? offset - code->offset : 0;

	if (code)
		disassemble(image->binary->header.e_machine, code->bytes + at, code->size - at,
			    code->address + at, ret);
	return code;
}
