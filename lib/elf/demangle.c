#include "elf/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>

#include "elf/functions.h"

/*
 * Without the last flag, libiberty refuses any name over 1,024 bytes. With it, it takes about 90
 * bytes of stack for each byte of the name, and still limits its own depth.
 */
#define OPTIONS (DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT)

/*
 * CPU time for one name. A crafted name can keep libiberty busy for years; a real one takes under 1
 * ms.
 */
#define PATIENCE_US 100000

enum escape {
	ESCAPE_FULL = 1,
	ESCAPE_TOO_SLOW,
};

struct spelling {
	struct buffer *out;
	size_t start;
	jmp_buf escape;
};

/* The name in progress, for on_too_slow(). */
static __thread struct spelling *volatile running;

static void on_too_slow(int number)
{
	if (running)
		longjmp(running->escape, ESCAPE_TOO_SLOW);
}

/* spell_in_time() has reserved the room, so that SIGVTALRM never interrupts realloc() here. */
static void take_piece(const char *piece, size_t length, void *context)
{
	struct spelling *spelling = context;
	size_t room = DEMANGLED_MAX_BYTES - (spelling->out->size - spelling->start);

	buffer_append(spelling->out, piece, MIN(length, room));
	if (length > room)
		longjmp(spelling->escape, ESCAPE_FULL);
}

static bool spell(const char *name, struct spelling *spelling)
{
	switch (setjmp(spelling->escape)) {
	case ESCAPE_FULL:
		buffer_append(spelling->out, "...", 3);
		return true;
	case ESCAPE_TOO_SLOW:
		return false;
	default:
		running = spelling;
	}

	/* Rust's older names are well-formed C++ too, so they are tried first. */
	if (rust_demangle_callback(name, OPTIONS & ~DMGL_NO_RECURSE_LIMIT, take_piece, spelling))
		return true;
	spelling->out->size = spelling->start;
	return cplus_demangle_v3_callback(name, OPTIONS, take_piece, spelling);
}

static bool spell_in_time(const char *name, struct spelling *spelling)
{
	struct sigaction action = { .sa_handler = on_too_slow,
				    .sa_flags = SA_NODEFER | SA_RESTART };
	struct itimerval patience = { { .tv_usec = PATIENCE_US }, { .tv_usec = PATIENCE_US } };
	bool is_spelt;

	if (!buffer_room(spelling->out, DEMANGLED_MAX_BYTES + sizeof("...")))
		return false;
	sigaction(SIGVTALRM, &action, NULL);
	setitimer(ITIMER_VIRTUAL, &patience, NULL);
	is_spelt = spell(name, spelling);
	running = NULL;
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){}, NULL);
	return is_spelt;
}

void demangle(const char *name, struct buffer *out)
{
	struct spelling spelling = { out, out->size };
	const char *suffix = strchrnul(name, '@');
	CLEANUP(freep) char *bare = NULL;

	if (name_is_mangled(name) && suffix - name <= ELF_NAME_MAX_BYTES)
		bare = strndup(name, suffix - name);
	if (!bare || !spell_in_time(bare, &spelling)) {
		out->size = spelling.start;
		suffix = name;
	}
	buffer_append(out, suffix, strlen(suffix) + 1);
}
