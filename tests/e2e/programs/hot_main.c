/* Works for as many milliseconds of CPU time as its argument says. */
#include <stdlib.h>
#include <time.h>

unsigned long work(unsigned long rounds);

int main(int argc, char **argv)
{
	while (argc > 1 && clock() / (CLOCKS_PER_SEC / 1000) < atol(argv[1]))
		work(2000);
	return 0;
}
