#include "symbols/elf/modules.h"

#include <stddef.h>

#include "base/log.h"

#define RETRY_NS (2 * NS_PER_S)
#define RETRY_AFTER_TIMEOUT_NS (60 * NS_PER_S)

struct file_job {
	struct job job;
	struct modules *modules;
	struct process *process;
	struct code *code;
	uint64_t started_ns;
};

static const struct job_type identify_job, load_job;

void modules_init(struct modules *modules, struct process_table *processes,
		  void (*settled)(void *context), void *context)
{
	modules->settled = settled;
	modules->context = context;
	modules->processes = processes;
	modules->names.cap = &processes->caps[CAP_SYMBOL_BYTES];
}

void modules_tidy(struct modules *modules, uint64_t before_ns, uint64_t kept_bytes)
{
	struct module *module, *next;

	for (size_t i = 0; i < RECENT_FILES; i++)
		code_unref(TAKE(modules->recent[i].code));

	HASH_ITER (hh, modules->by_key, module, next) {
		if (module->n_refs > 0 || module->used_ns >= before_ns ||
		    (module->table && modules->names.cap->used <= kept_bytes))
			continue;
		HASH_DEL(modules->by_key, module);
		symbol_table_unref(module->table);
		rule_table_free(module->rules);
		free(module);
	}
}

void modules_deinit(struct modules *modules)
{
	modules_tidy(modules, UINT64_MAX, 0);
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
	code->next_lookup_ns = LOOKUP_DONE;
}

static struct module *find_or_add(struct modules *modules, const struct file_key *key)
{
	struct module *module;

	HASH_FIND(hh, modules->by_key, key, sizeof(*key), module);
	if (module)
		return module;

	module = calloc(1, sizeof(*module));
	if (!module)
		return NULL;
	module->key = *key;
	HASH_ADD(hh, modules->by_key, key, sizeof(*key), module);
	if (!HASH_ADDED(module))
		free(TAKE(module));
	return module;
}

size_t file_call_fill(struct file_call *call, const struct process *process,
		      const struct code *code)
{
	const struct mapping *mapping = address_space_find(process->space, code->start);
	size_t length = strnlen(code->path, sizeof(call->path) - 1);

	memset(call, 0, offsetof(struct file_call, path));
	call->target = process_target(process);
	call->kind = code->kind;
	call->is_foreign = code->is_foreign;

	/* Only the same file, mapped anew, could be mistaken for it. */
	call->still_mapped =
		!mapping || mapping->code == code || mapping->code->inode != code->inode;
	call->start = code->start;
	call->end = code->end;
	call->device = code->device;
	call->inode = code->inode;
	call->mapped_ns = code->mapped_ns + process->table->to_realtime_ns;
	*(char *)mempcpy(call->path, code->path, length) = '\0';
	return offsetof(struct file_call, path) + length + 1;
}

static void end_job(struct file_job *job)
{
	job->modules->settled(job->modules->context);
	process_unref(job->process);
	code_unref(job->code);
	free(job);
}

static void submit(struct file_job *job, const struct job_type *type)
{
	job->job.type = type;
	reader_pool_submit(job->modules->processes->readers, &job->job);
}

static struct recent_file *recent_slot(struct modules *modules, const struct code *code)
{
	return &modules->recent[code->inode % RECENT_FILES];
}

/* A file that was unchanged from before a mapping until after it is the one that was mapped. */
static struct module *find_recent(struct modules *modules, const struct code *code)
{
	const struct recent_file *recent = recent_slot(modules, code);
	const struct code *known = recent->code;

	if (!known || !known->module || known->module->state == MODULE_MISSING ||
	    code->is_foreign || known->inode != code->inode || known->device != code->device ||
	    !streq(known->path, code->path) || code->mapped_ns > recent->seen_ns ||
	    code->mapped_ns + modules->processes->to_realtime_ns < known->module->key.ctime_ns)
		return NULL;
	return known->module;
}

static size_t prepare_identify(struct job *base, void *request, int *ret_fd)
{
	struct file_job *job = (struct file_job *)base;
	struct module *module = find_recent(job->modules, job->code);

	if (module) {
		attach(job->code, module);
		return 0;
	}
	job->started_ns = now_ns(CLOCK_MONOTONIC);
	return file_call_fill(request, job->process, job->code);
}

static void retry_later(struct file_job *job, int error)
{
	log_debug("no symbols for %s in process %d: %s", job->code->path, job->process->pid,
		  strerror(-error));
	detach(job->code);
	job->code->next_lookup_ns =
		job->code->is_foreign
			? LOOKUP_DONE
			: now_ns(CLOCK_MONOTONIC) + (error == -ETIMEDOUT || error == -ENOSPC
							     ? RETRY_AFTER_TIMEOUT_NS
							     : RETRY_NS);
}

/* For a foreign mapping, the local file's symbols count only if it is the same build. */
static void check_build_id(struct file_job *job)
{
	struct code *code = job->code;

	if (code->is_foreign && code->module && code->module->state == MODULE_LOADED &&
	    !build_id_equal(&code->build_id, &code->module->build_id))
		retry_later(job, -ESTALE);
}

static void finish_identify(struct job *base, int result, const void *reply, int fd)
{
	struct file_job *job = (struct file_job *)base;
	const struct file_call *call = reply;
	struct module *module = result < 0 ? NULL : find_or_add(job->modules, &call->key);

	if (module) {
		struct recent_file *recent = recent_slot(job->modules, job->code);

		attach(job->code, module);
		code_unref(EXCHANGE(recent->code, code_ref(job->code)));
		recent->seen_ns = job->started_ns;

		/* Whoever finds a load under way checks, after it, that it went well. */
		if (module->state != MODULE_LOADED) {
			job->code->next_lookup_ns = LOOKUP_RUNNING;
			submit(job, &load_job);
			return;
		}
		check_build_id(job);
	} else if (!job->code->module) {
		retry_later(job, result ?: -ENOMEM);
	}
	end_job(job);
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
		r = rules ? 0 : rule_table_take(fd, modules->names.cap, &rules);
		r = r ?: symbol_table_load(&modules->names, fd, &module->table);
	}
	if (r == 0)
		module->rules = TAKE(rules);
	return r;
}

static void finish_load(struct job *base, int result, const void *reply, int fd)
{
	struct file_job *job = (struct file_job *)base;
	struct module *module = job->code->module;
	const struct file_call *call = reply;

	job->code->next_lookup_ns = LOOKUP_DONE;
	if (result == 0) {
		module->build_id = call->facts.build_id;
		module->is_stripped = call->facts.stripped;
		result = take_tables(job->modules, module, fd);
	}

	if (result == -ECANCELED) {
		/* Another's load is under way, and may fail for reasons of that process's own. */
		if (module->state != MODULE_LOADED && !job->code->is_foreign)
			job->code->next_lookup_ns = now_ns(CLOCK_MONOTONIC) + RETRY_NS;
	} else if (result == 0 || result == -ENOEXEC || result == -EBADMSG || result == -EACCES) {
		module->state = MODULE_LOADED;
	} else {
		module->state = MODULE_MISSING;
		retry_later(job, result);
	}
	check_build_id(job);
	end_job(job);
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

void modules_look_up(struct modules *modules, struct process *process, struct code *code)
{
	struct file_job *job;

	if (!can_have_symbols(code) || (code->module && code->module->state == MODULE_LOADED)) {
		code->next_lookup_ns = LOOKUP_DONE;
		return;
	}

	detach(code);
	job = malloc(sizeof(*job));
	if (!job)
		return;
	*job = (struct file_job){
		.job = process_job(process),
		.modules = modules,
		.process = process_ref(process),
		.code = code_ref(code),
	};
	code->next_lookup_ns = LOOKUP_RUNNING;
	submit(job, &identify_job);
}
