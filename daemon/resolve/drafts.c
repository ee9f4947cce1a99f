#include "resolve/drafts.h"

#include <sys/mman.h>
#include <utlist.h>

#include "elf/demangle.h"
#include "profile/import.h"

/* A draft with more bytes of names is demangled at once, without waiting for drafts_flush(). */
#define DRAFT_BYTES (256 << 10)
#define REPLY_MAX_BYTES (64 << 20)
#define FATAL_NAMES_MAX 8

/* The demangled names that are remembered take up to this share of the cap on symbols. */
#define REMEMBERED_DIVISOR 64

struct draft {
	struct job job;
	struct drafts *drafts;
	struct name_target target; /* Its `table` is the draft's own. */
	uint64_t origin;
	uint64_t submitted_ns; /* 0 while it is being added to. */
	uint32_t n_done;       /* Of its functions. */
	unsigned int n_fatal;
	int fd;
	struct draft *prev, *next;
};

struct shelf {
	struct name_target target;
	uint64_t began_ns;
	struct shelf *prev, *next;
};

static void draft_free(struct draft *draft)
{
	DL_DELETE(draft->drafts->all, draft);
	table_free(draft->target.table);
	store_unref(draft->target.store);
	closep(&draft->fd);
	free(draft);
}

static void shelf_free(struct drafts *drafts, struct shelf *shelf)
{
	DL_DELETE(drafts->shelves, shelf);
	table_free(shelf->target.table);
	store_unref(shelf->target.store);
	free(shelf);
}

void drafts_deinit(struct drafts *drafts)
{
	while (drafts->all)
		draft_free(drafts->all);
	while (drafts->shelves)
		shelf_free(drafts, drafts->shelves);
	demangled_names_deinit(&drafts->demangled);
}

struct name_target drafts_shelf(struct drafts *drafts, struct store *store, uid_t uid,
				int64_t since_ms)
{
	struct shelf *shelf;

	DL_FOREACH (drafts->shelves, shelf)
		if (shelf->target.store == store && shelf->target.uid == uid)
			break;
	if (!shelf && (shelf = malloc(sizeof(*shelf)))) {
		*shelf = (struct shelf){ { store_ref(store), uid, .since_ms = since_ms },
					 now_ns(CLOCK_MONOTONIC) };
		DL_APPEND(drafts->shelves, shelf);
	}
	if (!shelf)
		return (struct name_target){};
	shelf->target.table = shelf->target.table ?: table_new();
	shelf->target.since_ms = MIN(shelf->target.since_ms, since_ms);
	return shelf->target;
}

/*
 * A query reads a block of names only if it overlaps the query's range. So the span covers the rest
 * of the open table's time, rounded out to whole hours, since merged epochs may be that long.
 */
static struct span span_of(const struct name_target *target)
{
	int64_t until_ms = target->store->catalog.now_ms + SEAL_INTERVAL_MS;

	return (struct span){ MAX(target->since_ms, 0) / MS_PER_HOUR * MS_PER_HOUR,
			      MIN(roundup(until_ms, MS_PER_HOUR), TIME_MAX_MS) };
}

void drafts_publish(struct drafts *drafts, uint64_t before_ns)
{
	struct shelf *shelf, *next;

	DL_FOREACH_SAFE (drafts->shelves, shelf, next) {
		struct name_target *target = &shelf->target;

		if (shelf->began_ns >= before_ns)
			continue;
		if (target->table && target->table->objects.n > 1)
			store_add_names(target->store, target->uid, span_of(target),
					TAKE(target->table));
		shelf_free(drafts, shelf);
	}
}

static void deliver(struct draft *draft)
{
	const struct name_target *target = &draft->target;
	struct open_table *open = target->store->open;
	struct table *table;

	while (open && open->serial != target->serial)
		open = open->hh.next;
	table = open ? open->table
		     : drafts_shelf(draft->drafts, target->store, target->uid, target->since_ms)
				.table;
	if (table)
		import_names(table, target->table);
	draft_free(draft);
}

static const char *name_of(const struct table *table, uint32_t number)
{
	return texts_get(&table->names, table_function(table, number)->name) ?: "";
}

static size_t prepare_demangle(struct job *job, void *request, int *ret_fd)
{
	struct draft *draft = (struct draft *)job;
	const struct table *table = draft->target.table;
	CLEANUP(buffer_deinit) struct buffer names = {};

	for (uint32_t i = draft->n_done + 1; i < table->functions.n; i++)
		buffer_append(&names, name_of(table, i), strlen(name_of(table, i)) + 1);
	closep(&draft->fd);
	*ret_fd = draft->fd = memfd_create("perfd-names", MFD_CLOEXEC);
	if (names.failed || names.size == 0 ||
	    write(draft->fd, names.bytes, names.size) != (ssize_t)names.size)
		return 0;
	memcpy(request, &draft->origin, sizeof(draft->origin));
	return sizeof(draft->origin);
}

/* Gives the next function its name. With NULL it stays mangled, and is not tried again. */
static void take_name(struct draft *draft, const char *demangled)
{
	struct table *table = draft->target.table;
	const char *mangled = name_of(table, ++draft->n_done);
	struct drafts *drafts = draft->drafts;

	demangled = demangled && *demangled ? demangled : NULL;
	demangled_names_add(&drafts->demangled, draft->origin, mangled, demangled ?: mangled,
			    drafts->symbol_cap->limit / REMEMBERED_DIVISOR);
	if (demangled)
		table_add_function(table, *table_function(table, draft->n_done), demangled);
}

static bool is_done(const struct draft *draft)
{
	return draft->n_done + 1 >= draft->target.table->functions.n;
}

static void take_reply(struct draft *draft, int fd)
{
	ssize_t size = MIN(lseek(fd, 0, SEEK_END), REPLY_MAX_BYTES);
	CLEANUP(freep) char *names = size > 0 ? malloc(size) : NULL;
	const char *end;

	if (!names || pread(fd, names, size, 0) != size)
		return;
	for (const char *name = names;
	     !is_done(draft) && (end = memchr(name, '\0', names + size - name)); name = end + 1)
		take_name(draft, name);
}

static void finish_demangle(struct job *job, int result, const void *reply, int fd)
{
	struct draft *draft = (struct draft *)job;

	if (result == 0 || result == -EBADMSG)
		take_reply(draft, fd);
	if (result == -EBADMSG && !is_done(draft) && draft->n_fatal++ < FATAL_NAMES_MAX) {
		take_name(draft, NULL);
		reader_pool_submit(draft->drafts->readers, job);
		return;
	}
	while ((result == -EBADMSG || result == -ETIMEDOUT) && !is_done(draft))
		take_name(draft, NULL);
	deliver(draft);
}

static const struct job_type demangle_job = {
	.task = READER_DEMANGLE,
	.timeout_s = 5,
	.urgent = true,
	.prepare = prepare_demangle,
	.finish = finish_demangle,
};

static void submit(struct draft *draft)
{
	draft->submitted_ns = now_ns(CLOCK_MONOTONIC);
	draft->job = job_of_user(&demangle_job, origin_owner(draft->origin));
	reader_pool_submit(draft->drafts->readers, &draft->job);
}

/* Returns NULL without memory. */
static struct draft *find_draft(struct drafts *drafts, const struct name_target *target,
				uint64_t origin)
{
	CLEANUP(table_freep) struct table *table = NULL;
	struct draft *draft;

	DL_FOREACH (drafts->all, draft)
		if (!draft->submitted_ns && draft->origin == origin &&
		    draft->target.serial == target->serial &&
		    draft->target.store == target->store && draft->target.uid == target->uid)
			return draft;

	table = table_new();
	draft = table ? malloc(sizeof(*draft)) : NULL;
	if (!draft)
		return NULL;
	*draft = (struct draft){ .drafts = drafts, .target = *target, .origin = origin, .fd = -1 };
	draft->target.table = TAKE(table);
	store_ref(target->store);
	DL_APPEND(drafts->all, draft);
	return draft;
}

void drafts_add_function(struct drafts *drafts, const struct name_target *target,
			 struct function function, const char *name, uint64_t origin)
{
	const char *known = name_is_mangled(name)
				    ? demangled_names_find(&drafts->demangled, origin, name)
				    : name;
	struct draft *draft = known ? NULL : find_draft(drafts, target, origin);
	struct object object;
	struct table *table;

	table_add_function(target->table, function, known ?: name);
	if (!draft)
		return;

	table = draft->target.table;
	object = *table_object_at(target->table, function.location);
	object.path = texts_add(&table->texts, table_text(target->table, object.path));
	function.location =
		location_make(table_add_object(table, &object), location_offset(function.location));
	table_add_function(table, function, name);
	draft->target.since_ms = MIN(draft->target.since_ms, target->since_ms);
	if (table->names.buffer.size > DRAFT_BYTES)
		submit(draft);
}

void drafts_flush(struct drafts *drafts)
{
	struct draft *draft;

	DL_FOREACH (drafts->all, draft)
		if (!draft->submitted_ns)
			submit(draft);
}

bool drafts_are_pending(const struct drafts *drafts, uint64_t since_ns, uint64_t until_ns)
{
	const struct draft *draft;

	DL_FOREACH (drafts->all, draft)
		if (draft->submitted_ns > since_ns && draft->submitted_ns <= until_ns)
			return true;
	return false;
}

void drafts_finish(struct drafts *drafts)
{
	uint64_t until_ns = now_ns(CLOCK_MONOTONIC) + NS_PER_S;

	drafts_flush(drafts);
	if (drafts->all)
		reader_pool_await(drafts->readers, &demangle_job, until_ns);
	drafts_publish(drafts, UINT64_MAX);
}
