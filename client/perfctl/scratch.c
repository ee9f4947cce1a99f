#include "perfctl/scratch.h"

#include <sys/mman.h>

int scratch_init(struct scratch *scratch)
{
	CLEANUP(closep) int fd = memfd_create("perfctl", 0);

	scratch->file = fd < 0 ? NULL : fdopen(fd, "w+");
	if (!scratch->file)
		return -errno;
	snprintf(scratch->path, sizeof(scratch->path), "/proc/self/fd/%d", TAKE_FD(fd));
	return 0;
}

void scratch_deinit(struct scratch *scratch)
{
	fclosep(&scratch->file);
	scratch->file = NULL;
}

int scratch_copy(struct scratch *scratch, FILE *out)
{
	char chunk[1 << 16];
	size_t n;

	rewind(scratch->file);
	while ((n = fread(chunk, 1, sizeof(chunk), scratch->file)) > 0)
		if (fwrite(chunk, 1, n, out) != n)
			return -errno;
	return ferror(scratch->file) ? -EIO : 0;
}
