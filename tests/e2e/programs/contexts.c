/* Calls pick() from two places, from each of which it goes another way. One calls it twice as
 * often. */
#include <stdlib.h>

static volatile long sink;

__attribute__((noinline)) static void on_odd(long n)
{
	sink += n;
}

__attribute__((noinline)) static void on_even(long n)
{
	sink -= n;
}

__attribute__((noinline)) static void pick(long n)
{
	if (n & 1)
		on_odd(n);
	else
		on_even(n);
	sink++;
}

static inline __attribute__((always_inline)) void twice(long n)
{
	pick(n);
	pick(n + 2);
}

__attribute__((noinline)) static void odd_caller(long n)
{
	twice(2 * n + 1);
	sink++;
}

__attribute__((noinline)) static void even_caller(long n)
{
	pick(2 * n);
	sink++;
}

int main(int argc, char **argv)
{
	for (long n = 1000000 * atol(argv[1]); n > 0; n--) {
		odd_caller(n);
		even_caller(n);
	}
	return 0;
}
