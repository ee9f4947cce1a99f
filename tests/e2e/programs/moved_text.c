/*
 * Code that is not where its file is. It answers with a line once the code has moved, waits for the
 * end of its input, and then runs it.
 *
 *   moved_text program            copies its own text to anonymous memory, as for huge pages
 *   moved_text library FILE       does that to a library
 *   moved_text unloaded FILE      puts other code where an unloaded library was
 *   moved_text inside FILE A B    calls offset B of the ELF file that lies at offset A of FILE
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define PAGE 4096
#define PAGE_OF(address) ((char *)((uintptr_t)(address) & -PAGE))

typedef void loop_fn(long turns);

/* On a page of its own, so that the code which moves it stays where it is. */
__attribute__((noinline, section(".hot"), aligned(PAGE))) static void moved_loop(long turns)
{
	__asm__ volatile(
		".pushsection .hot, 1; .set i, 0; .rept 8192; .byte i * 7 % 251; .set i, i + 1;"
		".endr; .popsection");
	while (turns-- > 0)
		__asm__ volatile("");
}

static void replace_page(char *page, const void *content, size_t size)
{
	if (mmap(page, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
		 0) != page)
		exit(1);
	memcpy(page, content, size);
	mprotect(page, PAGE, PROT_READ | PROT_EXEC);
}

static loop_fn *move(loop_fn *loop)
{
	static char copy[PAGE];

	replace_page(PAGE_OF(loop), memcpy(copy, PAGE_OF(loop), PAGE), PAGE);
	return loop;
}

static loop_fn *prepare(const char *mode, char **arguments)
{
	void *library;
	char *code;

	if (!strcmp(mode, "program"))
		return move(moved_loop);
	if (!strcmp(mode, "inside")) {
		long offset = atol(arguments[1]) + atol(arguments[2]);

		code = mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE,
			    open(arguments[0], O_RDONLY), offset & -PAGE);
		return (loop_fn *)(code + offset % PAGE);
	}

	library = dlopen(arguments[0], RTLD_NOW);
	code = dlsym(library, "entry");
	if (!strcmp(mode, "library"))
		return move((loop_fn *)code);
	dlclose(library);
	replace_page(PAGE_OF(code), "\x48\xff\xcf\x75\xfb\xc3", 6); /* 1: dec %rdi; jnz 1b; ret */
	return (loop_fn *)PAGE_OF(code);
}

int main(int argc, char **argv)
{
	loop_fn *loop = prepare(argv[1], argv + 2);

	puts("ready");
	fflush(stdout);
	getchar();
	while (clock() < CLOCKS_PER_SEC / 4)
		loop(100000);
	return 0;
}
