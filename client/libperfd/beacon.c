#include "beacon.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>

#include "file_limit.h"
#include "regions/image.h"
#include "util.h"

/* Linux 6.3 can be set to refuse a memfd without this flag. Earlier kernels refuse the flag. */
#ifndef MFD_NOEXEC_SEAL
#define MFD_NOEXEC_SEAL 0x8U
#endif

static int create_memory(const char *name)
{
	int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING | MFD_NOEXEC_SEAL);

	return fd < 0 && errno == EINVAL ? memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING) : fd;
}

static void *map_beacon(int fd)
{
	return mmap(NULL, getpagesize(), PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, IMAGE_MAX_BYTES);
}

void *perfd_beacon_share(uint64_t id)
{
	CLEANUP(closep) int fd = -1;
	char name[BEACON_NAME_SIZE];
	void *memory, *beacon;

	snprintf(name, sizeof(name), BEACON_REGIONS "%" PRIx64, id);
	fd = create_memory(name);
	if (fd < 0 || !file_size_allowed(IMAGE_MAX_BYTES) || ftruncate(fd, IMAGE_MAX_BYTES) < 0 ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)
		return MAP_FAILED;

	memory = mmap(NULL, IMAGE_MAX_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	beacon = memory == MAP_FAILED ? MAP_FAILED : map_beacon(fd);
	/* A child must not seem to have its parent's regions. */
	if (beacon != MAP_FAILED)
		madvise(beacon, getpagesize(), MADV_DONTFORK);
	return memory;
}

size_t perfd_beacon_spell(char name[BEACON_NAME_SIZE], uint64_t id, const uint64_t *words,
			  size_t start, size_t n_words)
{
	const size_t item_size = sizeof("ffffffffffffffff,");
	size_t length = sprintf(name, BEACON_TOTALS "%" PRIx64 ":%zx:", id, start);
	size_t at = start;

	while (at < n_words && length + item_size <= BEACON_NAME_SIZE) {
		size_t n_zeros = 0;

		for (; at < n_words && words[at] == 0 && n_zeros < BEACON_MAX_ZEROS; at++)
			n_zeros++;
		if (n_zeros)
			length += sprintf(name + length, "%zxz", n_zeros);
		else
			length += sprintf(name + length, "%" PRIx64 ",", words[at++]);
	}
	return at;
}

static bool map_briefly(const char *name)
{
	CLEANUP(closep) int fd = create_memory(name);
	void *beacon = fd < 0 ? MAP_FAILED : map_beacon(fd);

	return beacon != MAP_FAILED && munmap(beacon, getpagesize()) == 0;
}

void perfd_beacon_send(uint64_t id, const void *image, size_t size)
{
	size_t n_words = MIN(size, BEACON_MAX_IMAGE_BYTES) / sizeof(uint64_t);
	char name[BEACON_NAME_SIZE];

	for (size_t at = 0, n_names = 0; at < n_words && n_names < BEACON_MAX_NAMES; n_names++) {
		at = perfd_beacon_spell(name, id, image, at, n_words);
		if (!map_briefly(name))
			return;
	}
}
