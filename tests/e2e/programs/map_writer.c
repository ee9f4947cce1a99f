/* Waits for a line, writes the perf map that its argument names, and prints the last result. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <perfd/map.h>

#define AT(address) ((const void *)(address))

static int write_names(void)
{
	struct perfd_map_generator generator;
	static char long_name[10000];

	memset(long_name, 'x', sizeof(long_name) - 1);
	perfd_map_add(AT(0x1000), 0x10, "x\ndead0 10 forged\r");
	perfd_map_add(AT(0x2000), 0, "empty");
	perfd_map_add(AT(0x2000), 0x20, "f");
	perfd_map_add(AT(0x3000), 1, long_name);
	perfd_map_retire(AT(0x2000), 0x20);
	perfd_map_begin(&generator, AT(0x4000), "_avx");
	perfd_map_mark(&generator, AT(0x4010), "add");
	perfd_map_mark(&generator, AT(0x4010), "nothing");
	perfd_map_mark(&generator, AT(0x4020), NULL);
	return perfd_map_mark(&generator, AT(0x4050), "mul");
}

static void *write_many(void *name)
{
	for (int i = 0; i < 500; i++)
		perfd_map_add(AT(0x1000), 0x10, (const char *)name);
	return NULL;
}

/* Returns the pid of a child that was forked while the threads wrote. */
static int write_from_threads(void)
{
	static char names[4][16] = { "first", "second", "third", "fourth" };
	pthread_t threads[4];
	pid_t child;

	for (int i = 0; i < 4; i++)
		pthread_create(&threads[i], NULL, write_many, names[i]);
	child = fork();
	if (child == 0)
		_exit(perfd_map_add(AT(0x5000), 0x10, "child"));
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	return waitpid(child, NULL, 0);
}

int main(int argc, char **argv)
{
	const char *what = argc > 1 ? argv[1] : "";

	getchar();
	if (strcmp(what, "on") == 0)
		perfd_map_set_mode(PERFD_MAP_ON);
	if (strcmp(what, "names") == 0)
		printf("%d\n", write_names());
	else if (strcmp(what, "threads") == 0)
		printf("%d\n", write_from_threads());
	else
		printf("%d\n", perfd_map_add(AT(0x1000), 0x10, "one"));
	return 0;
}
