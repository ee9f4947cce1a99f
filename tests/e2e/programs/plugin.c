/* A library whose busy function is called NAME, and calls into libc through the PLT. */
#include <stdlib.h>

void entry(long turns);
void NAME(long turns);

__attribute__((noinline, visibility("hidden"))) void NAME(long turns)
{
	for (; turns > 0; turns -= 8)
		__asm__ volatile("" : : "r"(labs(turns)));
}

void entry(long turns)
{
	NAME(turns);
}
