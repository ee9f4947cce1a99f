#include "symbols/kernel/kernel_symbols.h"

#include "base/log.h"

/* While modules' code is being sampled, the list of modules is looked at this often. */
#define CHECK_INTERVAL_NS NS_PER_S
/* At this many BPF programs, the older half is dropped and kallsyms is read again. */
#define PROGRAMS_MAX 1024

static void drop_programs(struct kernel_symbols *symbols, size_t n)
{
	for (size_t i = 0; i < n; i++)
		free(symbols->programs[i].name);
	symbols->n_programs -= n;
	if (n > 0)
		memmove(symbols->programs, symbols->programs + n,
			symbols->n_programs * sizeof(*symbols->programs));
}

static void drop_removed_programs(struct kernel_symbols *symbols)
{
	size_t n = 0;

	for (size_t i = 0; i < symbols->n_programs; i++)
		if (symbols->programs[i].is_removed)
			free(symbols->programs[i].name);
		else
			symbols->programs[n++] = symbols->programs[i];
	symbols->n_programs = n;
}

void kernel_symbols_deinit(struct kernel_symbols *symbols)
{
	drop_programs(symbols, symbols->n_programs);
	free(TAKE(symbols->programs));
	symbol_table_unref(TAKE(symbols->table));
}

static size_t prepare_load(struct job *job, void *request, int *ret_fd)
{
	struct kernel_symbols *symbols = (struct kernel_symbols *)job;

	symbols->checked_ns = now_ns(CLOCK_MONOTONIC);
	*(struct kernel_call *)request = (struct kernel_call){ symbols->layout, symbols->recorded };
	return sizeof(struct kernel_call);
}

static void finish_load(struct job *job, int result, const void *reply, int fd)
{
	struct kernel_symbols *symbols = (struct kernel_symbols *)job;
	struct symbol_table *table = NULL;

	if (result == -ECANCELED)
		return;
	if (result == 0)
		result = symbol_table_load(symbols->names, 0, fd, &table);
	if (result == 0) {
		symbol_table_unref(EXCHANGE(symbols->table, table));
		drop_removed_programs(symbols);
		symbols->layout = ((const struct kernel_call *)reply)->layout;
		symbols->layout.build_id.size = MIN(symbols->layout.build_id.size, BUILD_ID_MAX);
	} else if (result != -EALREADY) {
		log_debug("no symbols for the kernel: %s", strerror(-result));
	}
	symbols->loaded(symbols->context);
}

static const struct job_type load_job = {
	.task = READER_LOAD_KERNEL,
	.timeout_s = 60,
	.prepare = prepare_load,
	.finish = finish_load,
};

static const struct kernel_program *find_program(const struct kernel_symbols *symbols,
						 uint64_t address)
{
	for (size_t i = symbols->n_programs; i-- > 0;)
		if (address - symbols->programs[i].start < symbols->programs[i].size)
			return &symbols->programs[i];
	return NULL;
}

bool kernel_symbols_are_ready(struct kernel_symbols *symbols, uint64_t address)
{
	const struct kernel_program *program;

	if (kernel_symbols_in_text(symbols, address))
		return true;
	program = find_program(symbols, address);
	if (program && !program->is_removed)
		return true;

	if (!symbols->job.active &&
	    (!symbols->checked_ns ||
	     (!symbols->recorded.address &&
	      now_ns(CLOCK_MONOTONIC) > symbols->checked_ns + CHECK_INTERVAL_NS))) {
		symbols->job = (struct job){ .type = &load_job };
		reader_pool_submit(symbols->readers, &symbols->job);
	}
	return !symbols->job.active;
}

bool kernel_symbols_take_mapping(struct kernel_symbols *symbols, const struct mapping_event *event)
{
	const char *landmark = skip_prefix(event->path, "[kernel.kallsyms]");
	struct recorded_kernel *recorded = &symbols->recorded;

	if (!landmark)
		return false;
	if (recorded->address == event->offset &&
	    build_id_equal(&recorded->build_id, &event->build_id))
		return true;

	/* If kptr_restrict hid the address from `perf record`, nothing is loaded or named. */
	*recorded = (struct recorded_kernel){ event->build_id, !event->is_foreign,
					      .address = event->offset ?: 1 };
	snprintf(recorded->landmark, sizeof(recorded->landmark), "%s", landmark);
	symbol_table_unref(TAKE(symbols->table));
	drop_programs(symbols, symbols->n_programs);
	symbols->layout = (struct kernel_layout){};
	symbols->checked_ns = event->offset == 0;
	symbols->loaded(symbols->context);
	return true;
}

void kernel_symbols_take_code(struct kernel_symbols *symbols, const struct kernel_code_event *event)
{
	struct kernel_program program = { event->start, event->size, event->time_ns };

	if (event->is_removed) {
		/* A replay keeps them, since it reads kallsyms once, at any point of the file. */
		for (size_t i = 0; !symbols->recorded.address && i < symbols->n_programs; i++)
			symbols->programs[i].is_removed |=
				symbols->programs[i].start == event->start;
		return;
	}
	if (symbols->n_programs == PROGRAMS_MAX) {
		drop_programs(symbols, PROGRAMS_MAX / 2);
		if (!symbols->recorded.address)
			symbols->layout.modules_hash = symbols->checked_ns = 0;
	}
	if (RESERVE(symbols->programs, symbols->programs_capacity, symbols->n_programs + 1) == 0 &&
	    (program.name = strdup(event->name)))
		symbols->programs[symbols->n_programs++] = program;
}

bool kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address,
			 struct kernel_function *ret)
{
	const struct kernel_program *program = find_program(symbols, address);
	struct symbol symbol = {};

	if (program) {
		*ret = (struct kernel_function){ program->start, program->size, program->serial,
						 program };
		return true;
	}
	if (symbols->table)
		symbol = symbol_table_find(symbols->table, address, NULL);
	if (symbol.size == 0)
		return false;
	*ret = (struct kernel_function){ symbol.start, symbol.size,
					 name_serial(symbols->names, symbol.name),
					 .name = symbol.name };

	/*
	 * kallsyms gives no sizes, so cut the function at any BPF program loaded within it since.
	 */
	for (size_t i = 0; i < symbols->n_programs; i++) {
		uint64_t distance = symbols->programs[i].start - symbol.start;

		if (distance < ret->size && symbols->programs[i].start <= address)
			return false;
		ret->size = MIN(ret->size, distance);
	}
	return true;
}

const char *kernel_function_name(const struct kernel_symbols *symbols,
				 const struct kernel_function *function,
				 char name[KERNEL_NAME_SIZE])
{
	char *module = name;

	snprintf(name, KERNEL_NAME_SIZE, "%s",
		 function->program ? function->program->name
				   : name_text(symbols->names, function->name));
	strsep(&module, "\t");
	if (module)
		return module;
	return function->program ? "[bpf]" : "[kernel]";
}
