#include "regions/memory_task.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "regions/image.h"
#include "reader/target.h"

#define SEALS (F_SEAL_SHRINK | F_SEAL_GROW)

static int open_memory(struct region_memory *memory)
{
	CLEANUP(closep) int path = -1, fd = -1;
	struct statfs file_system;
	struct stat status;
	char name[64];
	int seals;

	snprintf(name, sizeof(name), "map_files/%" PRIx64 "-%" PRIx64, memory->start, memory->end);
	path = proc_open(memory->pid, name, O_PATH);
	if (path < 0)
		return path;
	if (fstat(path, &status) < 0 || fstatfs(path, &file_system) < 0)
		return -errno;
	if (status.st_ino != memory->inode)
		return -ESTALE;
	if (!S_ISREG(status.st_mode) || file_system.f_type != TMPFS_MAGIC)
		return -EMEDIUMTYPE;

	fd = path_reopen(path);
	if (fd < 0)
		return fd;

	/*
	 * Our descriptor keeps the file's pages alive, so it must be small, and sealed to stay so.
	 */
	seals = fcntl(fd, F_GET_SEALS);
	if (seals < 0 || (seals & SEALS) != SEALS || fstat(fd, &status) < 0 ||
	    MAX(status.st_size, status.st_blocks * S_BLKSIZE) > IMAGE_MAX_BYTES)
		return -EMEDIUMTYPE;
	memory->creator = status.st_uid;
	return TAKE_FD(fd);
}

int region_memory_open_task(struct reader_call *call)
{
	int fd = open_memory(call->payload);

	if (fd < 0)
		return fd;
	call->reply_fd = fd;
	call->reply_size = sizeof(struct region_memory);
	return 0;
}

static int merge_memory(const int inputs[2], int output, void *state)
{
	CLEANUP(freep) struct image_header *copy = NULL, *merged = NULL;
	struct image_header header = {};
	ssize_t size;

	/* The header comes first, so that the records which it counts are complete when copied. */
	if (pread(inputs[0], &header, sizeof(header), 0) < 0)
		return -errno;
	size = MIN(MAX(header.size, sizeof(header)), IMAGE_MAX_BYTES);
	copy = malloc(size);
	if (!copy)
		return -ENOMEM;
	size = pread(inputs[0], copy, size, 0);
	if (size < 0)
		return -errno;
	*copy = header;

	merged = perfd_image_merge(&(struct image_bytes){ copy, size }, 1);
	if (!merged)
		return -ENOMEM;
	return write(output, merged, merged->size) == merged->size ? 0 : -EIO;
}

int region_memory_read_task(struct reader_call *call)
{
	if (call->request_fd < 0) {
		int fd = open_memory(call->payload);

		if (fd < 0)
			return fd;
		call->request_fd = fd;
	}
	call->reply_size = sizeof(struct region_memory);
	return reader_sandbox(call, (int[]){ call->request_fd, -1 }, merge_memory, call, 0);
}
