/* Runs forever with the overhead that its argument names. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define APART __attribute__((noipa))

static volatile int sink;
static pthread_spinlock_t lock;

APART static void fetch_bytes(void)
{
	int fd = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
	char bytes[4096];

	for (;;)
		sink = (int)read(fd, bytes, sizeof(bytes)); /* kernel_time */
}

APART static void touch_pages(void)
{
	const size_t size = 1 << 20;
	char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (;; madvise(pages, size, MADV_DONTNEED))
		for (size_t i = 0; i < size; i += 4096)
			((volatile char *)pages)[i] = 1;
}

APART static void make_garbage(void)
{
	static void *volatile kept[1024];

	for (size_t i = 0;; i++) {
		free(kept[i % 1024]);
		kept[i % 1024] = malloc(2000 + i % 7 * 500);
	}
}

APART static void *contend(void *unused)
{
	while (pthread_spin_lock(&lock) == 0) /* locking */
		sink++;
	return NULL;
}

/* 512 runs of `inc %rax`, each at the start of a page or packed together. */
#define PIECES(name, alignment) \
	__asm__(".text; .type " #name ", @function; " #name ":\n" \
		".rept 512; jmp 1f; .balign " #alignment "; 1: .fill 20, 3, 0xc0ff48; .endr\n" \
		"ret; .size " #name ", . - " #name); \
	void name(void)

#ifdef __x86_64__
PIECES(scattered, 4096);
PIECES(packed, 64);
#else
#define scattered abort
#define packed abort
#endif

int main(int argc, char **argv)
{
	pthread_spin_init(&lock, PTHREAD_PROCESS_PRIVATE);
	if (strcmp(argv[1], "read") == 0)
		fetch_bytes();
	if (strcmp(argv[1], "faults") == 0)
		touch_pages();
	if (strcmp(argv[1], "malloc") == 0)
		make_garbage();
	if (strcmp(argv[1], "lock") == 0)
		contend(NULL);
	for (;;)
		(strcmp(argv[1], "scattered") == 0 ? scattered : packed)();
}
