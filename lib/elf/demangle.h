/* Demangles C++ and Rust names. Names are untrusted, so the daemon does this in its sandbox. */
#pragma once

#include "base/buffer.h"

/* A short mangled name can expand to gigabytes. A longer result is cut, and ends in "...". */
#define DEMANGLED_MAX_BYTES 16384

static inline bool name_is_mangled(const char *name)
{
	return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

/*
 * Appends @name to @out with a NUL: demangled if that can be done quickly, and else as it is. It
 * takes over SIGVTALRM and its timer.
 */
void demangle(const char *name, struct buffer *out);
