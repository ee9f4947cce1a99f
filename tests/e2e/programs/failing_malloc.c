/* For LD_PRELOAD: one allocation in N fails, where N is the first byte of the file FLAG, if not 0.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t n, size_t size);
void *__libc_realloc(void *pointer, size_t size);

static const volatile unsigned char *one_in;

__attribute__((constructor)) static void map_flag(void)
{
	int fd = open(FLAG, O_RDONLY);

	one_in = mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0);
	close(fd);
}

static int fails(void)
{
	static unsigned int seed = 1;
	unsigned char n = one_in ? *one_in : 0;

	if (n == 0 || rand_r(&seed) % n != 0)
		return 0;
	errno = ENOMEM;
	return 1;
}

void *malloc(size_t size)
{
	return fails() ? NULL : __libc_malloc(size);
}

void *calloc(size_t n, size_t size)
{
	return fails() ? NULL : __libc_calloc(n, size);
}

void *realloc(void *pointer, size_t size)
{
	return fails() ? NULL : __libc_realloc(pointer, size);
}
