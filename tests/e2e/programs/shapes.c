/*
 * Spins in spin(), below a stack of the shape that its argument names, until it is killed. Build it
 * without frame pointers and without sibling calls.
 */
#include <alloca.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, used)) static

static volatile long sink;

KEEP void spin(long n)
{
	for (long i = 0; i < n; i++)
		sink += i;
}

KEEP void forever(void)
{
	while (sink != -1)
		spin(1 << 20);
}

KEEP int compare(const void *a, const void *b)
{
	spin(2000);
	return 0;
}

KEEP void twice(void)
{
	qsort((int[3]){}, 2, sizeof(int), compare);
	qsort((int[3]){}, 2, sizeof(int), compare);
}

KEEP void once(void)
{
	qsort((long[3]){}, 2, sizeof(long), compare);
}

KEEP void callers(void)
{
	while (sink != -1) {
		twice();
		once();
	}
}

KEEP void handler(int number)
{
	forever();
}

KEEP void interrupt(int flags)
{
	sigaltstack(&(stack_t){ .ss_sp = malloc(1 << 16), .ss_size = 1 << 16 }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, NULL);
	raise(SIGUSR1);
}

KEEP void signalled(void)
{
	interrupt(0);
}

KEEP void alternate_stack(void)
{
	interrupt(SA_ONSTACK);
}

KEEP void vdso(void)
{
	struct timespec now;

	while (clock_gettime(CLOCK_MONOTONIC, &now) == 0)
		sink++;
}

KEEP void stubs(void)
{
	while (getpagesize() > 0)
		sink += labs(sink) & 1;
}

KEEP void allocated(void)
{
	volatile char aligned[64] __attribute__((aligned(64))) = {};

	sink += *(volatile char *)memset(alloca(1000 + sink), 0, 1000) + aligned[0];
	forever();
}

KEEP void large_frame(void)
{
	char frame[1 << 20];

	sink += *(volatile char *)memset(frame, (int)sink, sizeof(frame));
	forever();
}

KEEP void recurse(int depth)
{
	if (depth == 0)
		forever();
	else
		recurse(depth - 1);
	sink++;
}

KEEP void deep(void)
{
	recurse(100000);
}

KEEP void fairly_deep(void)
{
	recurse(900);
}

KEEP void system_calls(void)
{
	static char bytes[1 << 16];

	for (int fd = open("/dev/urandom", O_RDONLY); read(fd, bytes, sizeof(bytes)) > 0;)
		continue;
}

KEEP void *named_thread(void *name)
{
	pthread_setname_np(pthread_self(), name);
	forever();
	return NULL;
}

KEEP void threads(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, named_thread, "left");
	pthread_create(&thread, NULL, named_thread, "right");
	pause();
}

KEEP void *nothing(void *unused)
{
	return NULL;
}

KEEP void short_threads(void)
{
	for (pthread_t thread; pthread_create(&thread, NULL, nothing, NULL) == 0;)
		pthread_join(thread, NULL);
}

KEEP void coroutine(void)
{
	static ucontext_t context;

	getcontext(&context);
	context.uc_stack = (stack_t){ .ss_sp = malloc(1 << 16), .ss_size = 1 << 16 };
	makecontext(&context, forever, 0);
	setcontext(&context);
}

#ifdef __x86_64__

/* Code without a table that puts its own value in rbp, and calls spin(@n). */
static void run_made_code(long n)
{
	static const char code[] =
		"\x55\x48\x89\xfd\xff\xd6\x5d\xc3"; /* push; mov; call; pop; ret */
	void (*call)(long, void (*)(long)) =
		memcpy(mmap(NULL, 4096, PROT_WRITE | PROT_EXEC | PROT_READ,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
		       code, sizeof(code));

	while (sink != -1)
		call(n, spin);
}

KEEP void made_code_that_returns(void)
{
	run_made_code(10);
}

KEEP void made_code_that_stays(void)
{
	run_made_code(1L << 30);
}

#endif

#define SHAPE(name) \
	if (strcmp(argv[1], #name) == 0) \
	name()

int main(int argc, char **argv)
{
	SHAPE(callers);
	SHAPE(signalled);
	SHAPE(alternate_stack);
	SHAPE(vdso);
	SHAPE(stubs);
	SHAPE(allocated);
	SHAPE(large_frame);
	SHAPE(deep);
	SHAPE(fairly_deep);
	SHAPE(system_calls);
	SHAPE(threads);
	SHAPE(short_threads);
	SHAPE(coroutine);
#ifdef __x86_64__
	SHAPE(made_code_that_returns);
	SHAPE(made_code_that_stays);
#endif
	return 1;
}
