#include "symbols/demangler.h"

#include <sys/mman.h>

#include "base/hash.h"
#include "elf/demangle.h"

struct known_name {
	uint64_t hash;
	uint64_t text; /* An offset. */
};

#define KNOWN_SHAPE ((struct set_shape){ sizeof(struct known_name), sizeof(uint64_t) })

void demangled_names_deinit(struct demangled_names *names)
{
	set_deinit(&names->known);
	buffer_deinit(&names->texts);
	*names = (struct demangled_names){};
}

static struct known_name key_of(uint64_t origin, const char *mangled)
{
	uint64_t seed = hash_bytes(&origin, sizeof(origin), (uintptr_t)key_of);

	return (struct known_name){ hash_bytes(mangled, strlen(mangled), seed) };
}

const char *demangled_names_find(const struct demangled_names *names, uint64_t origin,
				 const char *mangled)
{
	struct known_name key = key_of(origin, mangled);
	uint32_t number = set_find(&names->known, KNOWN_SHAPE, &key);

	if (number == 0)
		return NULL;
	return (const char *)names->texts.bytes +
	       ((const struct known_name *)names->known.items)[number].text;
}

void demangled_names_add(struct demangled_names *names, uint64_t origin, const char *mangled,
			 const char *demangled, size_t max_bytes)
{
	struct known_name name = key_of(origin, mangled);

	if (names->texts.failed ||
	    names->texts.size + set_bytes(&names->known, KNOWN_SHAPE) > max_bytes)
		demangled_names_deinit(names);
	name.text = names->texts.size;
	buffer_append(&names->texts, demangled, strlen(demangled) + 1);
	if (!names->texts.failed)
		set_add(&names->known, KNOWN_SHAPE, &name);
}

/* Each result is written at once, so that those before a fatal name are not lost. */
static int demangle_all(const int inputs[2], int output, void *state)
{
	CLEANUP(buffer_deinit) struct buffer out = {};
	off_t size = lseek(inputs[0], 0, SEEK_END);
	char *names =
		size > 0 ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, inputs[0], 0) : MAP_FAILED;
	int r = 0;

	if (names == MAP_FAILED)
		return -ENOMEM;
	for (const char *name = names; r == 0 && name < names + size; name += strlen(name) + 1) {
		out.size = 0;
		demangle(name, &out);
		if (out.failed || write(output, out.bytes, out.size) != (ssize_t)out.size)
			r = -ENOMEM;
	}
	munmap(names, size);
	return r;
}

/* It may use a sandbox that is there, but leaves none: the next names come only seconds later. */
int demangle_task(struct reader_call *call)
{
	int r = reader_sandbox_kept(call, *(const uint64_t *)call->payload,
				    (int[]){ call->request_fd, -1 }, demangle_all, call->payload,
				    0);

	sandbox_stop(call->kept);
	return r;
}
