/*
 * kernels                lists each kernel and its set
 * kernels watched        lists the addresses of the watched branches
 * kernels time NAME      prints its true miss rate, and the share of its time that misses take
 * kernels run NAME SECONDS
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "kernel.h"

#define N_ROUNDS 3

extern const struct kernel first_kernel[] __asm__("__start_kernels");
extern const struct kernel end_of_kernels[] __asm__("__stop_kernels");
extern const uint64_t first_watched[] __asm__("__start_watched");
extern const uint64_t end_of_watched[] __asm__("__stop_watched");

uint32_t items[N_ITEMS];
uint64_t n_watched;

__asm__(".section .rodata; .globl handlers; .balign 8; handlers:\n"
	".rept 16\n"
	".text; .balign 32; 1: add $3, %rax; xor $5, %rax; ret\n"
	".section .rodata; .quad 1b\n"
	".endr; .text");

uint32_t random_below(uint32_t limit)
{
	static unsigned short state[3] = { 1, 2, 3 };

	return (uint32_t)(erand48(state) * limit);
}

void prepare_words(void)
{
	for (size_t i = 0; i < N_ITEMS; i++)
		items[i] = random_below(1 << 30);
}

static double cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static const struct kernel *prepare(const char *name)
{
	for (const struct kernel *kernel = first_kernel; kernel < end_of_kernels; kernel++)
		if (strcmp(kernel->name, name) == 0) {
			kernel->prepare();
			return kernel;
		}
	fprintf(stderr, "There is no kernel %s\n", name);
	exit(2);
}

/* Fills @ns with each mode's best time for one execution of the watched branch. */
static void time_modes(const char *name, double ns[N_MODES])
{
	const struct kernel *kernel = prepare(name);

	n_watched = 0;
	kernel->run[COUNTING]();
	for (int i = 0; i < N_ROUNDS * N_MODES; i++) {
		double start = cpu_ns(), each;

		if (i % N_MODES == COUNTING)
			continue;
		kernel->run[i % N_MODES]();
		each = (cpu_ns() - start) / (double)n_watched;
		ns[i % N_MODES] = i < N_MODES ? each : fmin(ns[i % N_MODES], each);
	}
}

static double wait_ns(const double ns[N_MODES])
{
	return ns[AFTER_CHAIN] - ns[BESIDE_CHAIN];
}

/* The scale comes from a coin, which every CPU misses half of the time, and from no misses. */
static void print_truth(const char *name)
{
	double coin[N_MODES], regular[N_MODES], ns[N_MODES], rate;

	time_modes("coin", coin);
	time_modes("alternating", regular);
	time_modes(name, ns);
	rate = fmax((wait_ns(ns) - wait_ns(regular)) / (wait_ns(coin) - wait_ns(regular)) / 2, 0);
	printf("%.4f %.4f\n", rate, rate * 2 * (coin[PLAIN] - regular[PLAIN]) / ns[PLAIN]);
}

int main(int argc, char **argv)
{
	if (argc == 1) {
		for (const struct kernel *kernel = first_kernel; kernel < end_of_kernels; kernel++)
			printf("%s %s\n", kernel->name, kernel->set);
	} else if (argc == 2) {
		for (const uint64_t *address = first_watched; address < end_of_watched; address++)
			printf("%#lx\n", *address);
	} else if (argc == 3) {
		print_truth(argv[2]);
	} else {
		const struct kernel *kernel = prepare(argv[2]);

		while (cpu_ns() < strtod(argv[3], NULL) * 1e9)
			kernel->run[PLAIN]();
	}
	return 0;
}
