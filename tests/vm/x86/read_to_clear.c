/*
 * read_to_clear RESOURCE [remap]
 *
 * Raises an interrupt cause in an e1000, and expects it in the register that a read clears, until
 * SIGTERM. Then it prints how many causes were lost, and how many it raised.
 *
 * With `remap`, a second thread reads a page that is RAM and the device in turn.
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

#include "util.h"

#define STATUS (0x08 / 4)
#define CAUSE_READ (0xc0 / 4)
#define CAUSE_SET (0xc8 / 4)
#define RECEIVE_CONTROL (0x100 / 4)
#define LINK_CHANGED 4

static volatile sig_atomic_t stopping;

static void stop(int signal)
{
	stopping = true;
}

/* Maps the device, or RAM if @fd is -1, over @page unless that is NULL. */
static void *map(void *page, int fd)
{
	int flags = (fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED) | (page ? MAP_FIXED : 0);

	page = mmap(page, 4096, PROT_READ | PROT_WRITE, flags | MAP_POPULATE, fd, 0);
	if (page == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");
	return page;
}

static void idle(int n_turns)
{
	for (volatile int i = 0; i < n_turns; i++)
		;
}

/*
 * These registers are harmless to read. A window checks the page at one, and long after fetches the
 * line of the other; that of STATUS holds the causes too.
 */
static void *read_neighbours(void *page)
{
	const volatile uint32_t *registers = page;

	while (!stopping) {
		(void)registers[RECEIVE_CONTROL];
		idle(20);
		(void)registers[STATUS];
		idle(20);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	CLEANUP(closep) int fd = argc >= 2 ? open(argv[1], O_RDWR | O_CLOEXEC) : -1;
	void *page = argc > 2 ? map(NULL, -1) : NULL;
	volatile uint32_t *registers;
	uint64_t lost = 0, raised = 0;
	pthread_t reader;

	if (fd < 0)
		err(EXIT_FAILURE, "cannot open the device");
	if (page && pthread_create(&reader, NULL, read_neighbours, page) != 0)
		errx(EXIT_FAILURE, "cannot start a thread");
	registers = map(NULL, fd);
	signal(SIGTERM, stop);
	for (; !stopping; raised++) {
		registers[CAUSE_SET] = LINK_CHANGED;
		idle(20);
		if (page) {
			map(page, fd);
			idle(20000);
			map(page, -1);
			idle(20000);
		}
		lost += !(registers[CAUSE_READ] & LINK_CHANGED);
	}
	printf("%lu %lu\n", lost, raised);
	return EXIT_SUCCESS;
}
