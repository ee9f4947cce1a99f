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

bool image_has_section(const struct image *image, const char *name)
{
	Elf *elf = image->binary->elf;
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	size_t names;

	if (elf_getshdrstrndx(elf, &names) < 0)
		return false;
	while ((section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header))
		if (streq(elf_strptr(elf, names, header.sh_name) ?: "", name))
			return true;
	return false;
}
