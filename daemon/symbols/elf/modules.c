#include "symbols/elf/modules.h"

#include <stddef.h>

#include "base/log.h"
#include "symbols/elf/debug_search.h"

#define RETRY_NS (2 * NS_PER_S)
#define RETRY_AFTER_TIMEOUT_NS (60 * NS_PER_S)

/* Tables from modules_foresee() are freed if they have not been sampled within this time. */
#define FORESIGHT_NS (5 * NS_PER_S)
#define FORESEEN_MAX 64
#define HURRIED_BYTES_MAX (4 << 20)

/* modules_foresee() stops when this share of the cap on symbol_bytes is used. */
#define FORESIGHT_SHARE 0.5

/* A module without tables is kept this long for programs that run often and are rarely sampled. */
#define EMPTY_KEPT_NS (60 * NS_PER_S)

struct file_job {
	struct job job;
	struct modules *modules;
	struct process *process;
	struct code *code;
	bool is_foreseen; /* No sample has asked for it. */
	struct known_moment asked;
};

static const struct job_type identify_job, load_job;

void modules_init(struct modules *modules, sd_event *event, struct process_table *processes,
		  void (*settled)(void *context), void *context)
{
	modules->settled = settled;
	modules->context = context;
	modules->processes = processes;
	modules->names.cap = &processes->caps[CAP_SYMBOL_BYTES];
	known_files_init(&modules->known, event);
}

static struct module *find_module(const struct modules *modules, const struct file_key *key)
{
	struct module *module;

	HASH_FIND(hh, modules->by_key, key, sizeof(*key), module);
	return module;
}

static void unload(struct module *module)
{
	symbol_table_unref(TAKE(module->table));
	rule_table_free(TAKE(module->rules));
	module->state = MODULE_MISSING;
}

static bool note_change(const struct file_key *key, bool has_changed, void *modules)
{
	struct module *module = find_module(modules, key);

	if (module)
		module->has_changed = has_changed;
	return module;
}

static int compare_uses(const struct module *a, const struct module *b)
{
	return COMPARE(a->used_ns, b->used_ns);
}

void modules_tidy(struct modules *modules, uint64_t before_ns, uint64_t kept_bytes)
{
	uint64_t now = now_ns(CLOCK_MONOTONIC);
	struct module *module, *next;

	known_files_tidy(&modules->known, note_change, modules);
	HASH_SORT(modules->by_key, compare_uses);
	HASH_ITER (hh, modules->by_key, module, next) {
		bool is_stale = now > module->used_ns + FORESIGHT_NS;

		if (module->state == MODULE_LOADED && module->table && !module->was_sampled &&
		    is_stale)
			unload(module);
		if (module->n_refs > 0)
			continue;
		if ((module->has_changed && is_stale) ||
		    (module->used_ns < before_ns &&
		     (modules->names.cap->used > kept_bytes || kept_bytes == 0)) ||
		    (!module->table && now > module->used_ns + EMPTY_KEPT_NS)) {
			HASH_DEL(modules->by_key, module);
			unload(module);
			free(module);
		}
	}
}

void modules_deinit(struct modules *modules)
{
	modules_tidy(modules, UINT64_MAX, 0);
	known_files_deinit(&modules->known);
	name_store_deinit(&modules->names);
}

static void detach(struct code *code)
{
	if (code->module)
		TAKE(code->module)->n_refs--;
	code->table_serial = 0;
}

static void attach(struct code *code, struct module *module)
{
	detach(code);
	module->n_refs++;
	module->used_ns = now_ns(CLOCK_MONOTONIC);
	code->module = module;
	code->release = detach;
}

static struct module *find_or_add(struct modules *modules, const struct module *wanted)
{
	struct module *module = find_module(modules, &wanted->key);

	if (module)
		return module;
	module = copy_array(wanted, 1, sizeof(*wanted));
	if (module)
		HASH_ADD(hh, modules->by_key, key, sizeof(module->key), module);
	if (module && !HASH_ADDED(module))
		free(TAKE(module));
	return module;
}

size_t file_call_fill(struct file_call *call, const struct process *process,
		      const struct code *code)
{
	const struct mapping *mapping = address_space_find(process->space, code->start);

	memset(call, 0, offsetof(struct file_call, path));
	call->target = process_target(process);
	call->kind = code->kind;
	call->is_foreign = code->is_foreign;

	/* If the same inode was mapped anew at this address, it may be another file by now. */
	call->still_mapped =
		!mapping || mapping->code == code || mapping->code->inode != code->inode;
	call->start = code->start;
	call->end = code->end;
	call->device = code->device;
	call->inode = code->inode;
	call->mapped_ns = code->mapped_ns + process->table->to_realtime_ns;

	if (code->search == SEARCH_CACHED &&
	    perf_cache_path(&code->build_id, code->kind == CODE_VDSO ? "vdso" : "elf", call->path))
		call->kind = CODE_FILE;
	else
		*(char *)mempcpy(call->path, code->path, strnlen(code->path, PATH_MAX - 1)) = '\0';
	return offsetof(struct file_call, path) + strlen(call->path) + 1;
}

/* Whether @code's mapping holds any of the code that @module's file has. */
static bool is_of_segment(const struct code *code, const struct module *module)
{
	const struct elf_layout *layout = &module->facts.layout;

	for (size_t i = 0; i < layout->n_segments; i++)
		if (layout->segments[i].offset < code->offset + (code->end - code->start) &&
		    code->offset < layout->segments[i].offset + layout->segments[i].size)
			return true;
	return false;
}

/* What follows for a code that has a module, or has just failed to get one. */
enum next {
	NEXT_DONE,
	NEXT_IDENTIFY,
	NEXT_LOAD,
};

static enum next fail(struct code *code, const struct process *process, int error)
{
	uint64_t pause_ns =
		error == -ETIMEDOUT || error == -ENOSPC ? RETRY_AFTER_TIMEOUT_NS : RETRY_NS;

	detach(code);
	if (code->is_foreign && EXCHANGE(code->search, SEARCH_CACHED) != SEARCH_CACHED)
		return NEXT_IDENTIFY;
	log_debug("no symbols for %s in process %d: %s", code->path, process->pid,
		  strerror(-error));
	code->next_lookup_ns = code->is_foreign ? LOOKUP_DONE : now_ns(CLOCK_MONOTONIC) + pause_ns;
	return NEXT_DONE;
}

static enum next use_module(struct file_job *job, struct module *module)
{
	struct code *code = job->code;

	attach(code, module);
	module->was_sampled |= !job->is_foreseen;

	/* With a load under way, the next sample looks the code up again, as the load may fail. */
	code->next_lookup_ns = 0;
	if (module->state == MODULE_MISSING && (!job->is_foreseen || module->is_fleeting))
		return NEXT_LOAD;

	/*
	 * A replay reads code once the readers are idle, so the build id must be checked by then.
	 */
	if (module->state == MODULE_LOADING && code->is_foreign && job->job.type != &load_job)
		return NEXT_LOAD;
	if (module->state != MODULE_LOADED || job->is_foreseen)
		return NEXT_DONE;

	/* For a foreign mapping, the local file counts only if it is the same build. */
	if (code->is_foreign && !build_id_equal(&code->build_id, &module->facts.clues.build_id))
		return fail(code, job->process, -ESTALE);

	if (code->kind == CODE_FILE && code->search == SEARCH_MAPPED && code->offset > 0 &&
	    !is_of_segment(code, module)) {
		struct module embedded = { module->key, .owner = module->owner };

		embedded.key.embedded = code->offset;
		code->search = SEARCH_EMBEDDED;
		module = find_or_add(job->modules, &embedded);
		return module ? use_module(job, module) : fail(code, job->process, -ENOMEM);
	}
	code->next_lookup_ns = LOOKUP_DONE;
	return NEXT_DONE;
}

/*
 * Most files of another machine are not on this one. Only a replay has such code, and it may block,
 * so it looks for itself, and saves two round trips to a reader for each mapping of each process.
 */
static bool is_foreign_and_absent(const struct file_job *job)
{
	struct file_call call;

	if (!job->code->is_foreign)
		return false;
	file_call_fill(&call, job->process, job->code);
	return call.kind != CODE_VDSO && access(call.path, F_OK) < 0 && errno == ENOENT;
}

/* Skips READER_IDENTIFY_FILE for as long as the answer is known. */
static enum next resume(struct file_job *job, enum next next)
{
	struct modules *modules = job->modules;
	struct code *code = job->code;
	struct module *module;
	struct file_key key;

	while (next == NEXT_IDENTIFY && is_foreign_and_absent(job))
		next = fail(code, job->process, -ENOENT);
	while (next == NEXT_IDENTIFY &&
	       known_files_find(&modules->known, code,
				code->mapped_ns + modules->processes->to_realtime_ns, &key) &&
	       (module = find_module(modules, &key))) {
		code->search = code->search == SEARCH_EMBEDDED ? SEARCH_MAPPED : code->search;
		next = use_module(job, module);
	}
	return next;
}

static void submit(struct file_job *job, enum next next)
{
	job->code->next_lookup_ns = LOOKUP_RUNNING;
	job->job.type = next == NEXT_LOAD ? &load_job : &identify_job;
	reader_pool_submit(job->modules->processes->readers, &job->job);
}

static void go_on(struct file_job *job, enum next next)
{
	next = resume(job, next);
	if (next != NEXT_DONE) {
		submit(job, next);
		return;
	}
	job->modules->n_foreseen -= job->is_foreseen;
	job->modules->settled(job->modules->context);
	process_unref(job->process);
	code_unref(job->code);
	free(job);
}

static size_t prepare_identify(struct job *base, void *request, int *ret_fd)
{
	struct file_job *job = (struct file_job *)base;
	struct modules *modules = job->modules;
	const struct code *code = job->code;
	struct file_key key;

	if (known_files_find(&modules->known, code,
			     code->mapped_ns + modules->processes->to_realtime_ns, &key) &&
	    find_module(modules, &key))
		return 0;
	job->asked = known_files_now(&modules->known);
	*ret_fd = code->is_foreign ? -1 : known_files_inotify(&modules->known);
	return file_call_fill(request, job->process, code);
}

/* A job is cancelled when another has done its work, and when the readers are closing. */
static void finish_cancelled(struct file_job *job, enum next next)
{
	next = resume(job, next);
	if (next != NEXT_DONE && job->modules->is_closing) {
		job->code->next_lookup_ns = LOOKUP_DONE;
		next = NEXT_DONE;
	}
	go_on(job, next);
}

static void finish_identify(struct job *base, int result, const void *reply, int fd)
{
	struct file_job *job = (struct file_job *)base;
	const struct file_call *call = reply;
	struct module *module = NULL;

	if (result == -ECANCELED) {
		finish_cancelled(job, NEXT_IDENTIFY);
		return;
	}
	if (result == 0) {
		known_files_add(&job->modules->known, job->code, call, job->asked);
		module = find_or_add(job->modules,
				     &(struct module){ call->key, .owner = call->owner,
						       .is_fleeting = call->is_fleeting });
	}
	if (job->code->search == SEARCH_EMBEDDED)
		job->code->search = SEARCH_MAPPED;
	go_on(job,
	      module ? use_module(job, module) : fail(job->code, job->process, result ?: -ENOMEM));
}

static size_t prepare_load(struct job *base, void *request, int *ret_fd)
{
	struct file_job *job = (struct file_job *)base;
	struct module *module = job->code->module;
	struct file_call *call = request;
	size_t size;

	if (module->state != MODULE_MISSING)
		return 0;
	module->state = MODULE_LOADING;
	size = file_call_fill(call, job->process, job->code);
	call->key = module->key;
	return size;
}

static int take_tables(struct modules *modules, struct module *module, int fd)
{
	CLEANUP(rule_table_freep) struct rule_table *rules = NULL;
	int r = -ENOSPC;

	for (int attempt = 0; r == -ENOSPC && attempt < 2; attempt++) {
		if (attempt > 0)
			modules_tidy(modules, UINT64_MAX, 0);
		r = rules ? 0 : rule_table_take(fd, modules->names.cap, module->owner, &rules);
		r = r ?: symbol_table_load(&modules->names, module->owner, fd, &module->table);
	}
	if (r == 0)
		module->rules = TAKE(rules);
	return r;
}

static void finish_load(struct job *base, int result, const void *reply, int fd)
{
	struct file_job *job = (struct file_job *)base;
	struct module *module = job->code->module;

	if (result == -ECANCELED) {
		finish_cancelled(job, use_module(job, module));
		return;
	}
	if (result == 0) {
		module->facts = ((const struct file_call *)reply)->facts;
		result = take_tables(job->modules, module, fd);
	}
	if (result == 0 || result == -ENOEXEC || result == -EBADMSG || result == -EACCES) {
		module->state = MODULE_LOADED;
		go_on(job, use_module(job, module));
	} else {
		module->state = MODULE_MISSING;
		go_on(job, fail(job->code, job->process, result));
	}
}

static const struct job_type identify_job = {
	.task = READER_IDENTIFY_FILE,
	.timeout_s = 5,
	.prepare = prepare_identify,
	.finish = finish_identify,
};

static const struct job_type load_job = {
	.task = READER_LOAD_FILE,
	.timeout_s = 60,
	.large = true,
	.prepare = prepare_load,
	.finish = finish_load,
};

static bool can_have_symbols(const struct code *code)
{
	if (code->kind == CODE_ANONYMOUS)
		return false;
	if (code->is_foreign)
		return code->build_id.size > 0;

	/* A 32-bit process has another vDSO than the reader's. */
	return code->kind != CODE_VDSO || code->start > UINT32_MAX;
}

static void start(struct file_job wanted)
{
	struct code *code = wanted.code;
	struct file_job *job;
	enum next next;

	if (!can_have_symbols(code)) {
		code->next_lookup_ns = LOOKUP_DONE;
		return;
	}
	next = resume(&wanted, code->module ? use_module(&wanted, code->module) : NEXT_IDENTIFY);
	job = next == NEXT_DONE ? NULL : copy_array(&wanted, 1, sizeof(wanted));
	if (!job)
		return;
	job->job = process_job(process_ref(job->process));
	job->job.is_hurried = job->is_foreseen && code->end - code->start <= HURRIED_BYTES_MAX;
	job->modules->n_foreseen += job->is_foreseen;
	code_ref(code);
	submit(job, next);
}

void modules_look_up(struct modules *modules, struct process *process, struct code *code)
{
	start((struct file_job){ .modules = modules, .process = process, .code = code });
}

static int compare_sizes(const void *a, const void *b)
{
	const struct code *left = *(struct code *const *)a, *right = *(struct code *const *)b;

	return COMPARE(left->end - left->start, right->end - right->start);
}

/* The smallest go first, so that the process's exit loses as few as can be. */
void modules_foresee(struct modules *modules, struct process *process)
{
	const struct address_space *space = process->space;
	const struct cap *cap = modules->names.cap;
	struct code *codes[FORESEEN_MAX];
	size_t n = 0;

	if (!space || (double)cap->used > FORESIGHT_SHARE * (double)cap->limit)
		return;
	for (size_t i = 0; i < space->n_mappings && modules->n_foreseen + n < FORESEEN_MAX; i++) {
		struct code *code = space->mappings[i].code;

		if (code->kind != CODE_ANONYMOUS && code->kind != CODE_VDSO && !code->module &&
		    code->next_lookup_ns == 0 && (n == 0 || codes[n - 1] != code))
			codes[n++] = code;
	}
	qsort(codes, n, sizeof(codes[0]), compare_sizes);
	for (size_t i = 0; i < n; i++)
		if (codes[i]->next_lookup_ns == 0)
			start((struct file_job){ .modules = modules,
						 .process = process,
						 .code = codes[i],
						 .is_foreseen = true });
}
