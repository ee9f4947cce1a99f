/* A symbol's name. However it is mangled, what it expands to is text, and has a bound. */
#include "elf/demangle.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(freep) char *name = strndup((const char *)data, size);
	CLEANUP(buffer_deinit) struct buffer out = {};

	demangle(name, &out);
	if (out.size > DEMANGLED_MAX_BYTES + sizeof("...") + size ||
	    strlen((const char *)out.bytes) != out.size - 1)
		abort();
	return 0;
}
