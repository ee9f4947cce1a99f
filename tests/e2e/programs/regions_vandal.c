/*
 * Misuses its region memory. It times a region and prints "ready"; then, after a line of input, it
 * does what its argument names and prints "done". Opening its own memory needs root.
 */
#include <fcntl.h>
#include <perfd/timer.h>
#include <sys/mman.h>

#include "regions/beacon.h"
#include "regions/image.h"
#include "util.h"

static int open_own_memory(void)
{
	CLEANUP(fclosep) FILE *maps = fopen("/proc/self/maps", "re");
	char line[512], path[600];

	while (maps && fgets(line, sizeof(line), maps)) {
		snprintf(path, sizeof(path), "/proc/self/map_files/%.*s", (int)strcspn(line, " "),
			 line);
		if (strstr(line, BEACON_REGIONS))
			return open(path, O_RDWR | O_CLOEXEC);
	}
	abort();
}

static void say(const char *word)
{
	puts(word);
	fflush(stdout);
}

static void shrink(int fd)
{
	if (ftruncate(fd, 0) == 0 ||
	    fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, IMAGE_MAX_BYTES) < 0)
		abort();
	say("done");
}

static void scribble(int fd)
{
	uint8_t *bytes = mmap(NULL, IMAGE_MAX_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	uint8_t good[512];

	memcpy(good, bytes, sizeof(good));
	for (int round = 0;; round++) {
		memcpy(bytes, good, sizeof(good));
		for (int i = 0; i < 8; i++)
			bytes[random() % sizeof(good)] = random();
		if (round == 0)
			say("done");
		usleep(200);
	}
}

/* As many different regions as fit, out of order. */
static void flood(int fd)
{
	struct image_header *image =
		mmap(NULL, IMAGE_MAX_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	for (uint32_t line = 1; line < IMAGE_MAX_BYTES / IMAGE_LINE_BYTES; line++) {
		struct label_record *label = memset(image + line, 0, IMAGE_LINE_BYTES);

		label->head = (struct image_record){ RECORD_LABEL, 0, IMAGE_LINE_BYTES, line - 1 };
		sprintf(label->text, "%040x", line * 2654435761U);
	}
	image->size = IMAGE_MAX_BYTES;
	say("done");
}

/* Beacons on memory that is not sealed, and keeps changing its size. */
static void imitate(int unused)
{
	int fd = -1;

	for (int id = 0; id < 100; id++) {
		char name[BEACON_NAME_SIZE];

		snprintf(name, sizeof(name), BEACON_REGIONS "%x", id);
		fd = memfd_create(name, MFD_CLOEXEC);
		if (mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0) == MAP_FAILED)
			abort();
	}
	say("done");
	while (ftruncate(fd, random() % 2 ? 0 : (off_t)1 << 40) == 0)
		usleep(200);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(int fd);
	} acts[] = {
		{ "shrink", shrink },
		{ "scribble", scribble },
		{ "flood", flood },
		{ "imitate", imitate },
	};

	{
		PERFD_REGION("before");
	}
	say("ready");
	getchar();
	for (size_t i = 0; argc >= 2 && i < ARRAY_SIZE(acts); i++)
		if (streq(argv[1], acts[i].name))
			acts[i].run(open_own_memory());
	return pause();
}
