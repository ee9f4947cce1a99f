/* Marked code in the shapes that compilers rearrange. Builds as C and as C++, and for aarch64. */
#include <perfd/marker.h>

#define KEEP __attribute__((noinline, used))

static KEEP long nested(const int *values, int n)
{
	long sum = 0;

	PERFD_MARKER_BEGIN("outer \"sum\"");
	for (int i = 0; i < n; i++) {
		PERFD_MARKER_BEGIN("body");
		sum += values[i] ^ 0x1234;
		PERFD_MARKER_END("body");
	}
	PERFD_MARKER_END("outer \"sum\"");
	return sum;
}

static KEEP void lopsided(int *values, int n)
{
	for (int i = 0; i < n; i++) {
		PERFD_MARKER_BEGIN("lopsided");
		values[i] += i;
	}
	PERFD_MARKER_END("lopsided");
}

static KEEP void dispatch(int code, volatile int *value)
{
	PERFD_MARKER_BEGIN("dispatch");
	switch (code) {
	case 0:
		*value += 0x100;
		break;
	case 1:
		*value -= 3;
		break;
	case 2:
		*value ^= 0x300;
		break;
	case 3:
		*value |= 0x400;
		break;
	case 4:
		*value &= 0x5ff;
		break;
	default:
		*value = 0x600;
	}
	PERFD_MARKER_END("dispatch");
}

/* Not called, so that a linker may drop it. */
void unused(volatile int *value);
void unused(volatile int *value)
{
	PERFD_MARKER_BEGIN("unused");
	*value = 1;
	PERFD_MARKER_END("unused");
}

int main(void)
{
	int values[100] = { 0 };
	volatile int n = 100;
	long expected = 0;

	lopsided(values, n);
	dispatch(n - 99, &values[3]);
	for (int i = 0; i < 100; i++)
		expected += (i == 3 ? 0 : i) ^ 0x1234;
	return nested(values, n) != expected;
}
