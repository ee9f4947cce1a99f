/* Forks as many children as it is told. Each works briefly, maps a page of code and exits. */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((noinline, noreturn)) static void child_work(void)
{
	for (volatile int i = 0; i < 200000; i++)
		continue;
	_exit(mmap(NULL, 4096, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
}

int main(int argc, char **argv)
{
	long n = argc > 1 ? strtol(argv[1], NULL, 10) : 0;

	for (long i = 0; i < n; i++) {
		if (fork() == 0)
			child_work();
		if (i >= 4)
			wait(NULL);
	}
	while (wait(NULL) > 0)
		continue;
	return 0;
}
