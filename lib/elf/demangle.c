#include "elf/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

#include "elf/functions.h"

/*
 * Without the last flag, libiberty refuses any name over 1,024 bytes. With it, it takes about 90
 * bytes of stack for each byte of the name, and still limits its own depth.
 */
#define OPTIONS (DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT)

struct spelling {
	struct buffer *out;
	size_t start;
	jmp_buf full;
};

static void take_piece(const char *piece, size_t length, void *context)
{
	struct spelling *spelling = context;
	size_t room = DEMANGLED_MAX_BYTES - (spelling->out->size - spelling->start);

	buffer_append(spelling->out, piece, MIN(length, room));
	if (length > room || spelling->out->failed)
		longjmp(spelling->full, 1);
}

static bool spell(const char *name, struct spelling *spelling)
{
	if (setjmp(spelling->full)) {
		buffer_append(spelling->out, "...", 3);
		return true;
	}

	/* Rust's older names are well-formed C++ too, so they are tried first. */
	if (rust_demangle_callback(name, OPTIONS & ~DMGL_NO_RECURSE_LIMIT, take_piece, spelling))
		return true;
	spelling->out->size = spelling->start;
	return cplus_demangle_v3_callback(name, OPTIONS, take_piece, spelling);
}

void demangle(const char *name, struct buffer *out)
{
	struct spelling spelling = { out, out->size };
	const char *suffix = strchrnul(name, '@');
	CLEANUP(freep) char *bare = NULL;

	if (name_is_mangled(name) && suffix - name <= ELF_NAME_MAX_BYTES)
		bare = strndup(name, suffix - name);
	if (!bare || !spell(bare, &spelling)) {
		out->size = spelling.start;
		suffix = name;
	}
	buffer_append(out, suffix, strlen(suffix) + 1);
}
