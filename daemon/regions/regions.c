#include "regions/regions.h"

#include <fcntl.h>
#include <stddef.h>

#include "process/table.h"
#include "regions/beacon_name.h"
#include "regions/memory_task.h"

/* Opening map_files waits for the process's mmap lock, which can time out on a busy machine. */
#define OPEN_TRIES 3

struct region_image {
	struct process *process;
	uint64_t id;
	struct region_memory memory; /* With `end` 0 if its beacon was not seen. */
	int fd;
	struct holding file_holding;
	bool has_ended;
	bool is_roots; /* Its program was seen to be for root alone. */

	struct job job;
	unsigned int n_timeouts;
	uint64_t read_ns;  /* When the latest read began. */
	uint64_t fresh_ns; /* When the latest finished read began. */
	bool is_last_read; /* The job began after the program's end. */

	enum {
		BYTES_OUTDATED, /* `bytes` lack the newest totals. */
		BYTES_READ,	/* They are from the memfd. */
		BYTES_SPELLED,	/* They are from the names of beacons. */
	} state;
	char *bytes;
	size_t size;
	struct holding byte_holding;
	uid_t payer; /* The user whom the bytes count against. */
};

struct process_regions {
	struct regions *regions;
	struct region_image **images;
	size_t n_images, capacity;
	bool has_more; /* An image was refused, at the cap or for want of memory. */
};

#define IMAGE_OF(pointer, member) CONTAINER_OF(pointer, struct region_image, member)

static const struct job_type read_job;

static struct regions *regions_of(const struct region_image *image)
{
	return image->process->regions->regions;
}

static struct cap *cap_of(const struct process *process, enum cap_id id)
{
	return &process->table->caps[id];
}

static void drop_bytes(struct region_image *image)
{
	holdings_release(&regions_of(image)->bytes, cap_of(image->process, CAP_REGION_BYTES),
			 &image->byte_holding);
	image->size = 0;
	free(TAKE(image->bytes));
}

/*
 * The owner in the image's header will not do, since a program could name another user there. The
 * programs that exited before perfd learned their user count as one user, UID_UNKNOWN.
 */
static uid_t find_payer(const struct region_image *image)
{
	return image->memory.creator != UID_UNKNOWN ? image->memory.creator : image->process->uid;
}

/*
 * Returns room for @size more bytes, or NULL. At CAP_REGION_BYTES it drops the least recently
 * updated images of the user who holds most.
 */
static void *extend_bytes(struct region_image *image, size_t size)
{
	struct holdings *holdings = &regions_of(image)->bytes;
	struct cap *cap = cap_of(image->process, CAP_REGION_BYTES);
	char *bytes;

	if (size == 0)
		return NULL;
	if (image->size + size > cap->limit) {
		cap->reached++;
		return NULL;
	}
	if (image->size == 0)
		image->payer = find_payer(image);
	while (cap->used + size > cap->limit) {
		struct holding *victim =
			holdings_choose_victim(holdings, image->payer, size, &image->byte_holding);

		cap->reached++;
		if (!victim)
			return NULL;
		drop_bytes(IMAGE_OF(victim, byte_holding));
	}

	bytes = realloc(image->bytes, image->size + size);
	if (!bytes)
		return NULL;
	image->bytes = bytes;
	if (holdings_take(holdings, cap, &image->byte_holding, image->payer, size) < 0)
		return NULL;
	return bytes + EXCHANGE(image->size, image->size + size);
}

static void close_memory(struct region_image *image)
{
	holdings_release(&regions_of(image)->files, cap_of(image->process, CAP_REGION_FILES),
			 &image->file_holding);
	closep(&image->fd);
}

/*
 * Keeps a copy of @fd. A user other than root may take only half of CAP_REGION_FILES. At that cap,
 * the user who holds most gives up their oldest, unless that is the image's own user.
 */
static void hold_memory(struct region_image *image, int fd)
{
	struct cap *cap = cap_of(image->process, CAP_REGION_FILES);
	struct holdings *holdings = &regions_of(image)->files;
	uid_t uid = image->memory.creator;

	if (uid != 0 && 2 * holdings_held_by(holdings, uid) >= cap->limit) {
		cap->reached++;
		return;
	}
	if (cap->used >= cap->limit) {
		struct holding *victim =
			holdings_choose_victim(holdings, uid, 1, &image->file_holding);

		cap->reached++;
		if (!victim || IMAGE_OF(victim, file_holding)->memory.creator == uid)
			return;
		close_memory(IMAGE_OF(victim, file_holding));
	}

	image->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (image->fd >= 0 && holdings_take(holdings, cap, &image->file_holding, uid, 1) < 0)
		closep(&image->fd);
}

static void submit(struct region_image *image, const struct job_type *type)
{
	if (image->job.active)
		return;
	image->job = process_job(process_ref(image->process));
	image->job.type = type;
	reader_pool_submit(image->process->table->readers, &image->job);
}

static size_t prepare(struct job *job, void *request, int *ret_fd)
{
	struct region_image *image = IMAGE_OF(job, job);

	if (job->type == &read_job)
		image->read_ns = now_ns(CLOCK_MONOTONIC);
	image->memory.pid = process_target(image->process).pid;
	if (image->fd < 0 && (image->has_ended || image->memory.pid == 0))
		return 0;

	image->is_last_read = image->has_ended;
	*ret_fd = image->fd;
	*(struct region_memory *)request = image->memory;
	return sizeof(image->memory);
}

/* Ends a job. If the program has ended meanwhile, it starts the last read of its image. */
static void finish(struct region_image *image, int result)
{
	if (image->is_last_read || result == -ECANCELED)
		close_memory(image);
	if (image->has_ended && image->fd >= 0)
		submit(image, &read_job);
	process_unref(image->process);
}

static void finish_open(struct job *job, int result, const void *reply, int fd)
{
	struct region_image *image = IMAGE_OF(job, job);

	if (result == 0) {
		image->memory.creator = ((const struct region_memory *)reply)->creator;
		hold_memory(image, fd);
	} else if (result == -ETIMEDOUT && ++image->n_timeouts < OPEN_TRIES) {
		submit(image, job->type);
	}
	finish(image, result);
}

static void finish_read(struct job *job, int result, const void *reply, int fd)
{
	struct region_image *image = IMAGE_OF(job, job);
	off_t size = result == 0 ? lseek(fd, 0, SEEK_END) : 0;

	image->fresh_ns = image->read_ns;
	if (size > 0 && size <= IMAGE_MAX_BYTES) {
		image->memory.creator = ((const struct region_memory *)reply)->creator;
		drop_bytes(image);
		if (extend_bytes(image, size) && pread(fd, image->bytes, size, 0) != size)
			drop_bytes(image);
		image->state = BYTES_READ;
	} else if (image->state == BYTES_READ) {
		image->state = BYTES_OUTDATED;
	}
	finish(image, result);
}

static const struct job_type open_job = {
	.task = READER_OPEN_REGIONS,
	.timeout_s = 5,
	.urgent = true,
	.prepare = prepare,
	.finish = finish_open,
};

static const struct job_type read_job = {
	.task = READER_READ_REGIONS,
	.timeout_s = 5,
	.prepare = prepare,
	.finish = finish_read,
};

static struct region_image *find_or_add(struct regions *regions, struct process *process,
					uint64_t id)
{
	struct process_regions *own = process->regions ?: calloc(1, sizeof(*own));
	struct region_image *image = NULL;

	if (!own)
		return NULL;
	process->regions = own;
	own->regions = regions;
	for (size_t i = 0; i < own->n_images; i++)
		if (own->images[i]->id == id)
			return own->images[i];

	if (cap_allows(cap_of(process, CAP_REGION_IMAGES_PER_PROCESS), own->n_images + 1) &&
	    RESERVE(own->images, own->capacity, own->n_images + 1) == 0)
		image = malloc(sizeof(*image));
	if (!image) {
		own->has_more = true;
		return NULL;
	}
	*image = (struct region_image){
		.process = process, .id = id, .fd = -1, .memory.creator = UID_UNKNOWN
	};
	return own->images[own->n_images++] = image;
}

/*
 * Appends the words in a "perfd-totals:" name. If they do not start where the bytes end, a beacon
 * was lost, and the image stays short.
 */
static void take_spelling(struct region_image *image, const struct beacon_name *name)
{
	uint64_t words[BEACON_MAX_WORDS];
	size_t size = beacon_name_words(name, words) * sizeof(*words);
	void *room;

	if (name->first_word == 0) {
		drop_bytes(image);
		image->state = BYTES_SPELLED;
	}
	if (image->state != BYTES_SPELLED || name->first_word != image->size / sizeof(*words) ||
	    image->size >= BEACON_MAX_IMAGE_BYTES)
		return;
	room = extend_bytes(image, size);
	if (room)
		memcpy(room, words, size);
}

bool regions_take_mapping(struct regions *regions, struct process *process, const struct code *code)
{
	struct region_image *image;
	struct beacon_name name;

	if (code->kind != CODE_MEMFD || code->is_foreign || !beacon_name_parse(code->path, &name))
		return false;
	image = find_or_add(regions, process, name.id);
	if (!image || image->has_ended || image->fd >= 0)
		return image;

	if (name.text) {
		take_spelling(image, &name);
	} else if (image->memory.end == 0) {
		image->memory.start = code->start;
		image->memory.end = code->end;
		image->memory.inode = code->inode;
		process_observe_now(process);
		submit(image, &open_job);
	}
	return true;
}

static size_t count_images(const struct process *process)
{
	return process->regions ? process->regions->n_images : 0;
}

void regions_take_exec(struct process *process)
{
	for (size_t i = 0; i < count_images(process); i++) {
		struct region_image *image = process->regions->images[i];

		image->is_roots |= !image->has_ended && !process->new_image && process->owner == 0;
	}
}

void regions_take_end(struct process *process)
{
	for (size_t i = 0; i < count_images(process); i++) {
		struct region_image *image = process->regions->images[i];

		if (EXCHANGE(image->has_ended, true))
			continue;
		if (image->fd >= 0)
			submit(image, &read_job);
		else if (image->state == BYTES_READ)
			image->state = BYTES_OUTDATED;
	}
}

void regions_release(struct process *process)
{
	for (size_t i = 0; i < count_images(process); i++) {
		struct region_image *image = process->regions->images[i];

		drop_bytes(image);
		close_memory(image);
		free(image);
	}
	if (process->regions)
		free(process->regions->images);
	free(TAKE(process->regions));
}

bool regions_refresh(struct process *process, uint64_t time_ns)
{
	bool is_fresh = true;

	for (size_t i = 0; i < count_images(process); i++) {
		struct region_image *image = process->regions->images[i];

		if (image->has_ended) {
			is_fresh &= !image->job.active;
		} else if (image->memory.end != 0 && image->fresh_ns < time_ns) {
			submit(image, &read_job);
			is_fresh = false;
		}
	}
	return is_fresh;
}

bool regions_may_show(const struct process *process, uid_t uid)
{
	return uid == 0 || process->owner == UID_UNKNOWN || process->new_image ||
	       process->owner == uid;
}

/*
 * The process's owner does not settle this: a program may exit before perfd learns its user, and a
 * setuid program may follow a user's own in one process. So the owner is the memfd's creator if
 * perfd has opened that, and otherwise the one in the image's header. A program that lies there
 * gives away only its own totals.
 */
static bool is_owned_by(const struct region_image *image, uid_t uid)
{
	const struct image_header *header = (const void *)image->bytes;
	uid_t creator = image->memory.creator;

	if (image->is_roots || image->size < sizeof(*header) || header->owner == IMAGE_NO_OWNER)
		return false;
	return uid == (creator != UID_UNKNOWN ? creator : header->owner) &&
	       uid != IMAGE_INNER_OWNER;
}

int regions_merge(const struct process *process, uid_t caller, struct image_header **ret)
{
	size_t n_images = count_images(process), n_shown = 0, room = IMAGE_MAX_BYTES;
	CLEANUP(freep) struct image_bytes *shown = calloc(n_images + 1, sizeof(*shown));
	bool is_complete = !process->regions || !process->regions->has_more;

	if (!regions_may_show(process, caller))
		return -EACCES;
	if (!shown)
		return -ENOMEM;
	for (size_t i = 0; i < n_images; i++) {
		const struct region_image *image = process->regions->images[i];

		if (image->size <= room && (caller == 0 || is_owned_by(image, caller))) {
			shown[n_shown++] = (struct image_bytes){ image->bytes, image->size };
			room -= image->size;
		}
		is_complete &= image->state != BYTES_OUTDATED;
	}
	if (caller != 0 && n_shown == 0 && !process_is_owned_by(process, caller))
		return -EACCES;

	*ret = perfd_image_merge(shown, n_shown);
	if (!*ret)
		return -ENOMEM;
	(*ret)->incomplete |= !is_complete || n_shown < n_images;
	return 0;
}
