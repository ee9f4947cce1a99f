/* Spins in a named function and in generated code, within a timed region, until it is killed. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <perfd/map.h>
#include <perfd/timer.h>

#define TURNS 1000000

/* 1: dec %edi; jnz 1b; ret */
static const unsigned char countdown[] = { 0xff, 0xcf, 0x75, 0xfc, 0xc3 };

static __attribute__((noinline)) void compiled_loop(void)
{
	for (int i = 0; i < TURNS; i++)
		__asm__ volatile("");
}

/* An argument is the number of rounds after which to exit. */
int main(int argc, char **argv)
{
	long n_rounds = argc > 1 ? strtol(argv[1], NULL, 10) : -1;
	void *code = mmap(NULL, sizeof(countdown), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (code == MAP_FAILED)
		return EXIT_FAILURE;
	memcpy(code, countdown, sizeof(countdown));
	perfd_map_add(code, sizeof(countdown), "generated_loop");

	for (long i = 0; i != n_rounds; i++) {
		PERFD_REGION("round");

		compiled_loop();
		((void (*)(int))code)(TURNS);
	}
	return EXIT_SUCCESS;
}
