/* Has C++ and Rust names demangled in the sandbox, and remembers the latest results. */
#pragma once

#include "base/buffer.h"
#include "base/set.h"
#include "reader/reader.h"

struct demangled_names {
	struct set known;
	struct buffer texts;
};

void demangled_names_deinit(struct demangled_names *names);

/* @origin is that of the file with the name. The result is NULL, or valid until the next add. */
const char *demangled_names_find(const struct demangled_names *names, uint64_t origin,
				 const char *mangled);

/* Remembers a result. It first forgets all others if they take over @max_bytes. */
void demangled_names_add(struct demangled_names *names, uint64_t origin, const char *mangled,
			 const char *demangled, size_t max_bytes);

/*
 * READER_DEMANGLE. The payload is the origin, and the request's file holds names that end in NUL.
 * The reply's file has the same, demangled. After -EBADMSG it ends before the name that was fatal.
 */
int demangle_task(struct reader_call *call);
