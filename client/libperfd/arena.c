#include "arena.h"

#include <pthread.h>
#include <search.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "beacon.h"
#include "regions/ticks.h"

/* perfd finds an image in a tenth of a second. This leaves room for a very busy machine. */
#define YOUNG_NS (10 * NS_PER_S)

/* The kernel's PROC_USER_INIT_INO. In any other user namespace, uids differ from perfd's. */
#define FIRST_USER_NAMESPACE 0xeffffffdU

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *labels; /* A tsearch(3) tree. */
static uint32_t n_labels;

static struct arena {
	struct image_header *image;
	size_t size;
	uint32_t n_labels;
	uint64_t created_ns; /* Which also serves as the image's id. */
	bool wants_sharing;
	bool has_failed; /* There was no memory for an image. Trying at each pass would be slow. */
} arena;

void perfd_arena_lock(void)
{
	pthread_mutex_lock(&lock);
}

void perfd_arena_unlock(void)
{
	pthread_mutex_unlock(&lock);
}

static void forget_number(const void *node, VISIT visit, int depth)
{
	(*(struct perfd_label *const *)node)->number = 0;
}

void perfd_arena_reset(void)
{
	arena.has_failed = false;
	if (!arena.image)
		return;
	munmap(arena.image, IMAGE_MAX_BYTES);
	arena = (struct arena){};
	twalk(labels, forget_number);
}

static int compare_labels(const void *left, const void *right)
{
	const struct perfd_label *a = left, *b = right;

	return COMPARE(a->text_size, b->text_size) ?: memcmp(a->text, b->text, a->text_size);
}

const struct perfd_label *perfd_arena_label(const char *name, const char *location)
{
	size_t name_length = strnlen(name, IMAGE_TEXT_MAX);
	size_t whole_length = strlen(location);
	size_t location_length = MIN(whole_length, IMAGE_TEXT_MAX);
	size_t text_size = name_length + location_length + 2;
	CLEANUP(freep) struct perfd_label *label = calloc(1, sizeof(*label) + text_size);
	struct perfd_label **node, *found;

	if (!label)
		return NULL;
	label->text_size = text_size;
	memcpy(label->text, name, name_length);
	/* The end of a location, with the file and line, says more than its start. */
	memcpy(label->text + name_length + 1, location + whole_length - location_length,
	       location_length);

	perfd_arena_lock();
	node = tsearch(label, &labels, compare_labels);
	found = node ? *node : NULL;
	if (found == label)
		TAKE(label)->index = n_labels++;
	perfd_arena_unlock();
	return found;
}

/* As in perfd, a process has an owner only if its three uids are equal and it is dumpable. */
static uint32_t find_owner(void)
{
	uid_t real, effective, saved;
	struct stat namespace;

	if (getresuid(&real, &effective, &saved) < 0 || real != effective || real != saved ||
	    prctl(PR_GET_DUMPABLE) != 1)
		return IMAGE_NO_OWNER;
	if (stat("/proc/self/ns/user", &namespace) < 0 || namespace.st_ino != FIRST_USER_NAMESPACE)
		return IMAGE_INNER_OWNER;
	return real;
}

static bool create_image(void)
{
	void *memory = MAP_FAILED;
	int cancel_state;

	/* close() is a cancellation point, and the lock is held. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	arena.created_ns = now_ns(CLOCK_MONOTONIC);
	arena.wants_sharing = !streq(secure_getenv("PERFD_SHARE") ?: "", "0");
	if (arena.wants_sharing)
		memory = perfd_beacon_share(arena.created_ns);
	pthread_setcancelstate(cancel_state, NULL);
	if (memory == MAP_FAILED)
		memory = mmap(NULL, IMAGE_MAX_BYTES, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	arena.has_failed = memory == MAP_FAILED;
	if (arena.has_failed)
		return false;
	madvise(memory, IMAGE_MAX_BYTES, MADV_DONTDUMP);

	arena.size = sizeof(*arena.image);
	*(struct image_header *)memory = (struct image_header){
		.magic = IMAGE_MAGIC,
		.size = arena.size,
		.owner = arena.wants_sharing ? find_owner() : IMAGE_NO_OWNER,
		.ticks_hz = ticks_stated_hz(),
	};
	__atomic_store_n(&arena.image, memory, __ATOMIC_RELEASE);
	return true;
}

/* The caller has made sure that there is room. */
static struct image_record *append(struct image_record head, const void *body, size_t body_size)
{
	struct image_record *record = (void *)((char *)arena.image + arena.size);

	head.size = image_round_up(sizeof(head) + body_size);
	*record = head;
	memcpy(record + 1, body, body_size);
	__atomic_store_n(&arena.size, arena.size + head.size, __ATOMIC_RELAXED);
	__atomic_store_n(&arena.image->size, arena.size, __ATOMIC_RELEASE);
	return record;
}

static bool is_full(void)
{
	const size_t largest_label = sizeof(struct label_record) + 2 * (IMAGE_TEXT_MAX + 1);

	return __atomic_load_n(&arena.size, __ATOMIC_RELAXED) + image_round_up(largest_label) +
		       image_round_up(sizeof(struct octave_record)) >
	       IMAGE_MAX_BYTES;
}

void *perfd_arena_append(const struct perfd_label *label, const struct image_record *record,
			 size_t size)
{
	struct image_record head = *record, *copy = NULL;

	if (is_full())
		return NULL;

	perfd_arena_lock();
	if ((arena.image || (!arena.has_failed && create_image())) && !is_full()) {
		if (!label->number) {
			append((struct image_record){ .kind = RECORD_LABEL,
						      .label = arena.n_labels },
			       label->text, label->text_size);
			((struct perfd_label *)label)->number = ++arena.n_labels;
		}
		head.label = label->number - 1;
		copy = append(head, record + 1, size - sizeof(head));
	}
	perfd_arena_unlock();
	return copy;
}

static struct image_header *current_image(void)
{
	return __atomic_load_n(&arena.image, __ATOMIC_ACQUIRE);
}

void perfd_arena_drop(void)
{
	struct image_header *image = current_image();

	if (image)
		__atomic_add_fetch(&image->dropped, 1, __ATOMIC_RELAXED);
}

/* Takes no lock, so that exit() from a signal handler cannot wait for the code it interrupted. */
struct image_header *perfd_arena_merge(void)
{
	const struct image_header *image = current_image();
	CLEANUP(freep) struct image_header *copy = NULL;
	uint32_t size;

	if (!image)
		return arena.has_failed ? NULL : perfd_image_merge(NULL, 0);

	size = __atomic_load_n(&image->size, __ATOMIC_ACQUIRE);
	size = MIN(MAX(size, sizeof(*image)), IMAGE_MAX_BYTES);
	copy = malloc(size);
	if (!copy)
		return NULL;
	memcpy(copy, image, size);
	copy->size = size;
	return perfd_image_merge(&(struct image_bytes){ copy, size }, 1);
}

void perfd_arena_flush(void)
{
	CLEANUP(freep) struct image_header *merged = NULL;

	if (!current_image() || !arena.wants_sharing ||
	    now_ns(CLOCK_MONOTONIC) - arena.created_ns > YOUNG_NS)
		return;
	merged = perfd_arena_merge();
	if (!merged)
		return;
	if (merged->owner != find_owner())
		merged->owner = IMAGE_NO_OWNER;
	perfd_beacon_send(arena.created_ns, merged, merged->size);
}
