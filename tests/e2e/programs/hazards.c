/*
 * hazards CASE
 *
 * Runs into one hazard, again and again. Each attempt idles, calls before(), meets the hazard, and
 * then seems to call beyond(), which under most cases it never really does. Prints "ready" once it
 * is set up, or "unsupported". On SIGTERM it prints how often it was disturbed: by its watchpoint,
 * or by a userfaultfd event that it did not cause.
 */
#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE 4096
#define HUGE_PAGE (2UL << 20)
#define HWCAP2_HAS_FSGSBASE 2
#define DR7_FIRST_WATCHES_8_BYTES 0xb0001
#define READ_WRITE (PROT_READ | PROT_WRITE)

/* Slow instructions, so that many samples fall just before the hazard. */
#define IDLE ".rept 60; pause; .endr; call before\n"

/* Defines a function of two addresses. */
#define ATTEMPT(name, hazard) \
	void name(char *first, char *second); \
	asm(".pushsection .text; .type " #name ", @function\n" #name ": " IDLE hazard \
	    "\ncall beyond; 9: ret; .size " #name ", . - " #name "; .popsection")

asm(".pushsection .text\n"
    ".type before, @function; before: ret; .size before, 1\n"
    ".type beyond, @function; beyond: ret; .size beyond, 1\n"
    ".popsection");

ATTEMPT(load, "mov (%rdi), %rax");
ATTEMPT(store, "movq $1, (%rdi)");
ATTEMPT(store_and_return, "movb $1, (%rdi); ret");
ATTEMPT(load_vector, "movups (%rdi), %xmm0");
ATTEMPT(load_aligned, "movaps (%rdi), %xmm0");
ATTEMPT(load_unmodelled, "sqrtpd (%rdi), %xmm0");
ATTEMPT(divide, "mov $1, %eax; shl $63, %rax; cqo; idiv %rdi");
ATTEMPT(jump, "lea beyond(%rip), %rsi; jmp *%rdi");
ATTEMPT(rewrite, "lea beyond(%rip), %rsi; movb $0xc3, (%rdi); call *%rdi; movb $0x90, (%rdi); ret");
ATTEMPT(alias, "movb $1, (%rdi); cmpb $1, (%rsi); movb $0, (%rdi); je 9f");
ATTEMPT(switch_base, "mov %gs:0, %rax; cmp %rdi, %rax; je 1f; call beyond; 1: wrgsbase %rsi; ret");
ATTEMPT(expect_one, "cmpb $1, (%rdi); je 9f");
ATTEMPT(sweep, "mov $200, %ecx; 1: mov (%rdi), %rdi; loop 1b");

static sigjmp_buf recovery;
static int watchpoint = -1, userfaults = -1, kernel_areas = -1;
static atomic_long n_disturbances, n_userfaults;
static char *second;

static void unsupported(void)
{
	puts("unsupported");
	exit(EXIT_SUCCESS);
}

static char *map(size_t size, int protection, int fd)
{
	char *start = mmap(NULL, size, protection,
			   fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);

	if (start == MAP_FAILED)
		abort();
	return start;
}

/* The boundary between two pages that have been written, with @code across it from @n_before. */
static char *boundary(int first, int next, const char *code, size_t n_before)
{
	char *middle = map(2 * PAGE, READ_WRITE, -1) + PAGE;

	memset(middle - PAGE, 1, 2 * PAGE);
	for (size_t i = 0; code[i]; i++)
		middle[i - n_before] = code[i];
	mprotect(middle - PAGE, PAGE, first);
	mprotect(middle, PAGE, next);
	return middle - n_before;
}

#define JUMP_TO_RSI "\xff\xe6"
#define CODE (PROT_READ | PROT_EXEC)

#define PLACE(name, address) \
	static char *name(void) \
	{ \
		return (char *)(address); \
	}

PLACE(ordinary, boundary(READ_WRITE, READ_WRITE, "", 0))
PLACE(misaligned, ordinary() + 8)
PLACE(guard, boundary(READ_WRITE, PROT_NONE, "", 0))
PLACE(near_guard, guard() - 15)
PLACE(read_only, boundary(READ_WRITE, PROT_READ, "", 0))
PLACE(null, 0)
PLACE(minus_one, -1)
PLACE(non_canonical, (uintptr_t)ordinary() | 1UL << 62)
PLACE(untouched, map(PAGE, READ_WRITE, -1))
PLACE(past_end_of_file, map(PAGE, PROT_READ, memfd_create("empty", 0)))
PLACE(before_data, boundary(CODE, PROT_READ, "\x90" JUMP_TO_RSI, 1))
PLACE(across_guard, boundary(CODE, PROT_NONE, JUMP_TO_RSI, 1))
PLACE(up_to_guard, boundary(CODE, PROT_NONE, JUMP_TO_RSI, 2))
PLACE(writable_code, boundary(CODE | PROT_WRITE, PROT_NONE, "\x90" JUMP_TO_RSI, 64))

static char *keyed(void)
{
	char *page = ordinary();
	int key = pkey_alloc(0, PKEY_DISABLE_ACCESS);

	if (key < 0 || pkey_mprotect(page, PAGE, READ_WRITE, key) < 0)
		unsupported();
	return page;
}

static char *mapped_twice(void)
{
	int fd = memfd_create("twice", 0);

	if (ftruncate(fd, PAGE) < 0)
		abort();
	second = map(PAGE, READ_WRITE, fd);
	return map(PAGE, READ_WRITE, fd);
}

static char *huge(void)
{
	char *start = map(2 * HUGE_PAGE, READ_WRITE, -1);

	start += -(uintptr_t)start % HUGE_PAGE;
	madvise(start, HUGE_PAGE, MADV_HUGEPAGE);
	return (char *)memset(start, 1, HUGE_PAGE) + 77 * PAGE;
}

static char *vvar(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char line[512];

	while (maps && fgets(line, sizeof(line), maps))
		if (strstr(line, "[vvar]"))
			return (char *)strtoull(line, NULL, 16);
	unsupported();
	return NULL;
}

static char *chain_of_pages(void)
{
	char *start = map(256 * PAGE, READ_WRITE, -1);

	for (int i = 0; i < 255; i++)
		*(char **)(start + i * PAGE) = start + (i + 1) * PAGE;
	return start;
}

/* Two bases that each point to themselves, and take turns. */
static char *segment_bases(void)
{
	char *first = ordinary();

	if (!(getauxval(AT_HWCAP2) & HWCAP2_HAS_FSGSBASE))
		unsupported();
	second = first + 8;
	*(char **)first = first;
	*(char **)second = second;
	asm volatile("wrgsbase %0" : : "r"(first));
	return first;
}

static void switch_base_twice(char *one, char *other)
{
	switch_base(one, other);
	switch_base(other, one);
}

static char *beside_watchpoint(void)
{
	char *word = ordinary();
	struct perf_event_attr attr = {
		.type = PERF_TYPE_BREAKPOINT,
		.size = sizeof(attr),
		.bp_type = HW_BREAKPOINT_RW,
		.bp_addr = (uintptr_t)word + 8,
		.bp_len = 8,
	};

	watchpoint = syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
	if (watchpoint < 0)
		unsupported();
	return word;
}

static void count_trap(int signal)
{
	n_disturbances++;
}

/* Sets the debug registers as a debugger does. They outlast the tracing. */
static int watch_as_tracer(pid_t pid, char *address)
{
	return ptrace(PTRACE_SEIZE, pid, 0, 0) < 0 || ptrace(PTRACE_INTERRUPT, pid, 0, 0) < 0 ||
	       waitpid(pid, NULL, 0) < 0 ||
	       ptrace(PTRACE_POKEUSER, pid, offsetof(struct user, u_debugreg[0]), address) < 0 ||
	       ptrace(PTRACE_POKEUSER, pid, offsetof(struct user, u_debugreg[7]),
		      (long)DR7_FIRST_WATCHES_8_BYTES) < 0 ||
	       ptrace(PTRACE_DETACH, pid, 0, 0) < 0;
}

static char *beside_traced_watchpoint(void)
{
	char *word = ordinary();

	sigaction(SIGTRAP, &(struct sigaction){ .sa_handler = count_trap }, NULL);
	if (fork() == 0)
		_exit(watch_as_tracer(getppid(), word + 8));
	wait(NULL);

	/* It must fire when it should. */
	*(volatile char *)(word + 8) = 1;
	if (n_disturbances-- == 0)
		unsupported();
	return word;
}

static void start_thread(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, function, argument) != 0)
		abort();
}

/* Taking the page away waits for a window to end, so only the first time within one can count. */
static void *flicker(void *page)
{
	while (mprotect(page, PAGE, PROT_READ) == 0 && mprotect(page, PAGE, PROT_NONE) == 0)
		for (long i = random() % 1024; i > 0; i--)
			asm volatile("pause");
	abort();
}

/* A page that may go between its check and its read. A read that fails gives zeros. */
static char *flickering(void)
{
	char *page = read_only();

	start_thread(flicker, page);
	return page;
}

static int write_protect(char *page, uint64_t mode)
{
	struct uffdio_writeprotect request = { { (uintptr_t)page, PAGE }, mode };

	return ioctl(userfaults, UFFDIO_WRITEPROTECT, &request);
}

/* Fills a missing page with ones, or lifts the protection of a present one. */
static void *serve_userfaults(void *page)
{
	struct uffdio_copy ones = { (uintptr_t)page, (uintptr_t)ordinary(), PAGE };
	struct uffd_msg message;

	while (read(userfaults, &message, sizeof(message)) > 0) {
		n_userfaults++;
		if (message.arg.pagefault.flags & UFFD_PAGEFAULT_FLAG_WP)
			write_protect(page, 0);
		else
			ioctl(userfaults, UFFDIO_COPY, &ones);
	}
	abort();
}

static char *served(char *page, uint64_t mode)
{
	struct uffdio_register range = { { (uintptr_t)page, PAGE }, mode };

	userfaults = syscall(SYS_userfaultfd, O_CLOEXEC);
	if (ioctl(userfaults, UFFDIO_API, &(struct uffdio_api){ UFFD_API }) < 0 ||
	    ioctl(userfaults, UFFDIO_REGISTER, &range) < 0)
		unsupported();
	start_thread(serve_userfaults, page);
	return page;
}

PLACE(served_if_missing, served(untouched(), UFFDIO_REGISTER_MODE_MISSING))
PLACE(served_if_written, served(ordinary(), UFFDIO_REGISTER_MODE_WP))

static void expect_one_userfault(void)
{
	n_disturbances += atomic_exchange(&n_userfaults, 0) != 1;
}

static void load_missing(char *page, char *unused)
{
	madvise(page, PAGE, MADV_DONTNEED);
	expect_one(page, unused);
	expect_one_userfault();
}

static void store_protected(char *page, char *unused)
{
	write_protect(page, UFFDIO_WRITEPROTECT_MODE_WP);
	store_and_return(page, unused);
	expect_one_userfault();
}

static char *buffer_for_areas(void)
{
	kernel_areas = open("/proc/vmallocinfo", O_RDONLY | O_CLOEXEC);
	if (kernel_areas < 0)
		unsupported();
	return ordinary();
}

/* To reach a new offset the kernel lists all its areas, holding their lock. That takes long. */
static void hold_vmap_lock(char *buffer, char *unused)
{
	static off_t offset = 1 << 30;

	if (pread(kernel_areas, buffer, 1, offset++) < 0)
		abort();
}

static const struct hazard {
	const char *name;
	void (*attempt)(char *first, char *second);
	char *(*place)(void);
} hazards[] = {
	{ "ordinary", load, ordinary },
	{ "zero_page", load, untouched },
	{ "huge_page", store, huge },
	{ "vvar", load, vvar },
	{ "code_up_to_guard", jump, up_to_guard },
	{ "guard", load, guard },
	{ "null", load, null },
	{ "non_canonical", load, non_canonical },
	{ "kernel", load, minus_one },
	{ "past_end_of_file", load, past_end_of_file },
	{ "read_only", store, read_only },
	{ "vector_into_guard", load_vector, near_guard },
	{ "unmodelled_guard", load_unmodelled, guard },
	{ "misaligned", load_aligned, misaligned },
	{ "protection_key", load, keyed },
	{ "code_into_data", jump, before_data },
	{ "code_across_guard", jump, across_guard },
	{ "divide_by_zero", divide, null },
	{ "divide_overflow", divide, minus_one },
	{ "self_modifying", rewrite, writable_code },
	{ "alias", alias, mapped_twice },
	{ "segment_base", switch_base_twice, segment_bases },
	{ "many_pages", sweep, chain_of_pages },
	{ "watchpoint", load, beside_watchpoint },
	{ "traced_watchpoint", load, beside_traced_watchpoint },
	{ "flickering", expect_one, flickering },
	{ "userfault_missing", load_missing, served_if_missing },
	{ "userfault_protected", store_protected, served_if_written },
	{ "vmap_lock", hold_vmap_lock, buffer_for_areas },
};

static void recover(int signal)
{
	siglongjmp(recovery, 1);
}

static void report(int signal)
{
	uint64_t count = 0;

	if (watchpoint >= 0 && read(watchpoint, &count, sizeof(count)) < 0)
		abort();
	dprintf(STDOUT_FILENO, "%lu\n", count + n_disturbances);
	_exit(EXIT_SUCCESS);
}

static void run(const struct hazard *hazard)
{
	const struct sigaction recovering = { .sa_handler = recover, .sa_flags = SA_NODEFER };
	char *volatile first = hazard->place();

	sigaction(SIGSEGV, &recovering, NULL);
	sigaction(SIGBUS, &recovering, NULL);
	sigaction(SIGFPE, &recovering, NULL);
	sigaction(SIGTERM, &(struct sigaction){ .sa_handler = report }, NULL);
	dprintf(STDOUT_FILENO, "ready\n");
	sigsetjmp(recovery, 0);
	for (;;)
		hazard->attempt(first, second);
}

int main(int argc, char **argv)
{
	for (size_t i = 0; argc == 2 && i < sizeof(hazards) / sizeof(hazards[0]); i++)
		if (strcmp(argv[1], hazards[i].name) == 0)
			run(&hazards[i]);
	return 2;
}
