/* The part of hot_main.c that may live in a shared library. hottest() does most of the work. */
#include <stdlib.h>

unsigned long work(unsigned long rounds);

static volatile unsigned long sink;

__attribute__((noinline)) static unsigned long usual_step(unsigned long x)
{
	return x * 5 + 1;
}

__attribute__((noinline)) static unsigned long rare_step(unsigned long x)
{
	return x * 9 + 3;
}

static unsigned long (*volatile steps[])(unsigned long) = { usual_step, usual_step, usual_step,
							    rare_step };

__attribute__((noinline)) static unsigned long hottest(unsigned long x)
{
	for (unsigned int i = 0; i < 64; i++) {
		x = x * 6364136223846793005 + 1442695040888963407;
		if (x >> 62 == 0) /* One time in four. */
			sink = x;
	}
	return steps[x >> 62](x);
}

unsigned long work(unsigned long rounds)
{
	unsigned long x = 1;

	while (rounds-- > 0)
		x = hottest(x) + (unsigned long)rand_r(&(unsigned int){ 1 });
	return x;
}
