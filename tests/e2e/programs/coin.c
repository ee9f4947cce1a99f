/* Two branches that are taken half of the time, and skip only a move. One cannot be predicted. */
#include <stdio.h>
#include <stdlib.h>

/* In assembly, since a compiler would make the conditional move itself. */
#define DEFINE_CHOICE(name) \
	__attribute__((noipa)) static long name(long which, long a, long b) \
	{ \
		__asm__("test %1, %1; jz 1f; mov %2, %0; 1:" : "+r"(a) : "r"(which), "r"(b)); \
		return a; \
	}

DEFINE_CHOICE(at_random)
DEFINE_CHOICE(in_turns)

int main(int argc, char **argv)
{
	unsigned long state = 1;
	long sum = 0;

	for (long n = 1000000 * atol(argv[1]); n > 0; n--) {
		state = state * 6364136223846793005 + 1442695040888963407;
		sum += at_random((long)(state >> 63), 1, 2) + in_turns(n & 1, 3, 5);
	}
	printf("%ld\n", sum);
	return 0;
}
