/*
 * A process that does as it is told, a line at a time on standard input, and answers each line with
 * its pid. Its "JIT code" is a row of identical loops at a fixed address.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define JIT_START ((char *)0x100000000000)
#define JIT_BYTES 4096
#define SLOT_BYTES 0x40
#define SPARE_START ((char *)0x200000000000)
#define SPARE_BYTES (1 << 30)

/* A query reads perf maps again only if they were last read at least this long ago. */
#define BURN_MS 50

void native_loop(long turns);

static void *library;

__attribute__((noinline)) void native_loop(long turns)
{
	while (turns-- > 0)
		__asm__ volatile("");
}

static void check(int ok, const char *what)
{
	if (!ok) {
		perror(what);
		exit(1);
	}
}

static double cpu_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static void burn(void (*loop)(long), int ms)
{
	for (double end = cpu_ms() + ms; cpu_ms() < end;)
		loop(100000);
}

static void read_clock(long turns)
{
	for (; turns > 0; turns -= 20)
		time(NULL);
}

static void map_jit(char *start, int flags, int fd)
{
	static const char loop[] = "\x48\xff\xcf\x75\xfb\xc3"; /* 1: dec %rdi; jnz 1b; ret */
	char *code = mmap(start, JIT_BYTES, PROT_READ | PROT_WRITE, flags | MAP_FIXED, fd, 0);

	check(code != MAP_FAILED, "mmap");
	for (int at = 0; at < JIT_BYTES; at += SLOT_BYTES)
		memcpy(code + at, loop, sizeof(loop));
	check(mprotect(code, JIT_BYTES, PROT_READ | PROT_EXEC) == 0, "mprotect");
}

/* Executable memory for a large map to describe. Nothing runs there. */
static void map_spare(void)
{
	check(mmap(SPARE_START, SPARE_BYTES, PROT_READ | PROT_EXEC,
		   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED,
	      "mmap");
}

static void use_memfd(void)
{
	int fd = memfd_create("doublemapper", 0);

	check(ftruncate(fd, JIT_BYTES) == 0, "ftruncate");
	map_jit(JIT_START, MAP_SHARED, fd);
}

/* The child takes over the conversation. */
static void fork_and_wait(void)
{
	pid_t child = fork();

	if (child > 0)
		waitpid(child, NULL, 0);
}

static void load(const char *path)
{
	if (library)
		dlclose(library);
	library = dlopen(path, RTLD_NOW);
	check(library != NULL, path);
}

static void *serve(void *unused);

static void leave_to_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, serve, NULL);
	pthread_exit(NULL);
}

static void obey(const char *command, char *argument)
{
	if (!strcmp(command, "jit"))
		burn((void (*)(long))(JIT_START + atoi(argument) * SLOT_BYTES), BURN_MS);
	else if (!strcmp(command, "native"))
		burn(native_loop, BURN_MS);
	else if (!strcmp(command, "vdso"))
		burn(read_clock, BURN_MS);
	else if (!strcmp(command, "library"))
		burn((void (*)(long))dlsym(library, "entry"), BURN_MS);
	else if (!strcmp(command, "dlopen"))
		load(argument);
	else if (!strcmp(command, "memfd"))
		use_memfd();
	else if (!strcmp(command, "grow"))
		map_jit(JIT_START + JIT_BYTES, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	else if (!strcmp(command, "spare"))
		map_spare();
	else if (!strcmp(command, "fork"))
		fork_and_wait();
	else if (!strcmp(command, "exec"))
		execl(argument, argument, NULL);
	else if (!strcmp(command, "thread"))
		leave_to_thread();
	else if (!strcmp(command, "hold"))
		check(open(argument, O_WRONLY | O_APPEND) >= 0, argument);
	else if (!strcmp(command, "name"))
		prctl(PR_SET_NAME, argument);
	else if (!strcmp(command, "become"))
		check(setuid(atoi(argument)) == 0, "setuid");
	else if (!strcmp(command, "dumpable"))
		prctl(PR_SET_DUMPABLE, atoi(argument));
	else if (!strcmp(command, "exit"))
		exit(0);
	else
		check(0, command);
}

static void *serve(void *unused)
{
	char line[4096];

	while (dprintf(STDOUT_FILENO, "%d %d\n", getpid(), gettid()) > 0 &&
	       fgets(line, sizeof(line), stdin)) {
		char *argument = line;

		line[strcspn(line, "\n")] = '\0';
		strsep(&argument, " ");
		obey(line, argument ?: "0");
	}
	exit(0);
}

/* With an argument, it only runs for that many milliseconds. */
int main(int argc, char **argv)
{
	if (argc > 1) {
		burn(native_loop, atoi(argv[1]));
		return 0;
	}
	map_jit(JIT_START, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	serve(NULL);
}
