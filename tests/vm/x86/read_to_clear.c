/*
 * read_to_clear RESOURCE
 *
 * Raises an interrupt cause in an e1000, and expects it in the register that a read clears, until
 * SIGTERM. Then it prints how many causes were lost, and how many it raised.
 */
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>

#include "util.h"

#define CAUSE_READ (0xc0 / 4)
#define CAUSE_SET (0xc8 / 4)
#define LINK_CHANGED 4

static volatile sig_atomic_t stopping;

static void stop(int signal)
{
	stopping = true;
}

int main(int argc, char **argv)
{
	CLEANUP(closep) int fd = argc == 2 ? open(argv[1], O_RDWR | O_CLOEXEC) : -1;
	volatile uint32_t *registers = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	uint64_t lost = 0, raised = 0;

	if (registers == MAP_FAILED)
		err(EXIT_FAILURE, "cannot map the device");
	signal(SIGTERM, stop);
	for (; !stopping; raised++) {
		registers[CAUSE_SET] = LINK_CHANGED;
		for (volatile int i = 0; i < 20; i++)
			;
		lost += !(registers[CAUSE_READ] & LINK_CHANGED);
	}
	printf("%lu %lu\n", lost, raised);
	return EXIT_SUCCESS;
}
