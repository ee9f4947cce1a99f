#include "query/advice.h"

#include "profile/stack_end.h"
#include "query/nameless.h"

/* Advice is given on incomplete stacks from this share of the samples on. */
#define BROKEN_SHARE 0.05

/* The same for the unnamed code of one stripped file. */
#define STRIPPED_SHARE 0.05

/* Runtimes, by the start of a file's name. "PID" stands for the process. */
static const struct runtime {
	const char *module;
	const char *for_names;
	const char *for_stacks;
} runtimes[] = {
	{ "libjvm.so",
	  "Run `jcmd PID Compiler.perfmap` (Java 17 and later) to name this JVM's code.",
	  "Start Java with -XX:+PreserveFramePointer for whole call stacks." },
	{ "java", "Run `jcmd PID Compiler.perfmap` (Java 17 and later) to name this JVM's code.",
	  "Start Java with -XX:+PreserveFramePointer for whole call stacks." },
	{ "node", "Start node with --perf-basic-prof to name its JavaScript." },
	{ "libnode.so", "Start node with --perf-basic-prof to name its JavaScript." },
	{ "libcoreclr.so", "Set DOTNET_PerfMapEnabled=1 to name this .NET program's code." },
	{ "beam.smp", "Start Erlang with `+JPperf map` to name its code.",
	  "Start Erlang with `+JPperf true` for whole call stacks." },
};

static const struct runtime other_runtime = {
	.for_names =
		"This JIT code has no perf map. `perfctl map list PID` says if one was refused, "
		"and `perfctl map add PID FILE` merges one.",
	.for_stacks =
		"Call stacks stop in JIT code that keeps no frame pointer. Its runtime may have "
		"an option to keep one.",
};

/* The samples of one process's JIT code. */
struct jit_process {
	uint64_t scope;

	const struct object *object; /* Any JIT object of the process. */
	uint64_t n_unnamed;
	uint64_t n_named;
	uint64_t n_broken;
};

#define PROCESS_SHAPE SHAPE(struct jit_process, sizeof(uint64_t))

static const struct runtime *runtime_at(const char *path)
{
	for (size_t i = 0; path && i < ARRAY_SIZE(runtimes); i++)
		if (skip_prefix(basename(path), runtimes[i].module))
			return &runtimes[i];
	return NULL;
}

/* A program that embeds a runtime is known by its library. */
static const struct runtime *find_runtime(const struct table *table, const struct object *memory)
{
	const struct runtime *runtime = runtime_at(table_text(table, memory->path));

	for (uint32_t i = 1; !runtime && i < table->objects.n; i++)
		if (table_object(table, i)->kind == OBJECT_FILE &&
		    !table_object(table, i)->is_program)
			runtime = runtime_at(table_text(table, table_object(table, i)->path));
	return runtime ?: &other_runtime;
}

static struct jit_process *process_at(struct set *processes, const struct table *table,
				      uint64_t location)
{
	const struct object *object = table_object_at(table, location);
	uint32_t number = 0;

	if (object_is_jit(object))
		number = set_add(processes, PROCESS_SHAPE,
				 &(struct jit_process){ object->scope, object });
	return number ? (struct jit_process *)processes->items + number : NULL;
}

/* The outermost frame of a stack that ends for want of a frame pointer, or 0. */
static uint32_t find_break(const struct table *table, uint32_t stack)
{
	uint32_t inner = 0;
	uint64_t root;

	for (; table_frame(table, stack)->parent; stack = table_frame(table, stack)->parent)
		inner = stack;
	root = table_frame_location(table, stack);
	if (table_object_at(table, root)->kind != OBJECT_MARK)
		return 0;
	return location_offset(root) == STACK_NO_FRAME_POINTER ? inner : 0;
}

static bool has_jit_code(const struct table *table)
{
	for (uint32_t i = 1; i < table->objects.n; i++)
		if (object_is_jit(table_object(table, i)))
			return true;
	return false;
}

static void count_processes(struct set *processes, struct profile *profile)
{
	const struct table *table = profile->table;

	FOR_EACH_ROW (&profile->stacks, row) {
		uint64_t leaf = table_frame_location(table, row->id);
		struct jit_process *process = process_at(processes, table, leaf);
		uint32_t last = find_break(table, row->id);

		if (process && profile_function(profile, leaf))
			process->n_named += row->count;
		else if (process)
			process->n_unnamed += row->count;
		process = last ? process_at(processes, table, table_frame_location(table, last))
			       : NULL;
		if (process)
			process->n_broken += row->count;
	}
}

static void add_sentence(FILE *out, const char *sentence, pid_t pid)
{
	const char *mark;

	if (ftell(out) > 0)
		fputc(' ', out);
	for (; (mark = strstr(sentence, "PID")); sentence = mark + strlen("PID"))
		fprintf(out, "%.*s%d", (int)(mark - sentence), sentence, pid);
	fputs(sentence, out);
}

static void advise_on_stripped(FILE *out, struct profile *profile)
{
	CLEANUP(nameless_files_deinit) struct nameless_files files = {};
	const char *install =
		" Install its debug package, or run perfctl with DEBUGINFOD_URLS set.";
	const struct nameless_file *worst;
	struct stripped_file file;
	char path[PATH_MAX];

	if (nameless_files_init(&files, profile, false) < 0 || files.n == 0)
		return;
	worst = &files.items[0];
	if ((double)worst->n_samples < STRIPPED_SHARE * (double)counts_all_samples(&profile->total))
		return;

	table_get_stripped_file(profile->table, worst->fact, &file);
	add_sentence(out, "", 0);
	fprintf(out, "%s is stripped, so its functions go by their offsets. ", file.path);
	if (worst->refused_path)
		fprintf(out, "%s was refused as its debug file: %s.", worst->refused_path,
			worst->refusal);
	else if (stripped_file_debug_path(&file, path))
		fprintf(out, "Its debug file, %s, would name them, in history too.%s", path,
			file.clues.build_id.size == 0 ? "" : install);
	else
		fputs("It has no build id and no debug link, so only a build with symbols "
		      "has names.",
		      out);
}

char *advice_for_profile(struct profile *profile)
{
	struct jit_process unnamed = {}, broken = {};
	CLEANUP(set_deinit) struct set processes = {};
	CLEANUP(freep) char *text = NULL;
	size_t size = 0;
	FILE *out;

	if (has_jit_code(profile->table))
		count_processes(&processes, profile);
	for (uint32_t i = 1; i < processes.n; i++) {
		const struct jit_process *process = (struct jit_process *)processes.items + i;

		if (process->n_named == 0 && process->n_unnamed > unnamed.n_unnamed)
			unnamed = *process;
		if (process->n_broken > broken.n_broken &&
		    (double)process->n_broken >=
			    BROKEN_SHARE * (double)counts_all_samples(&profile->total))
			broken = *process;
	}

	out = open_memstream(&text, &size);
	if (!out)
		return NULL;
	if (unnamed.object)
		add_sentence(out, find_runtime(profile->table, unnamed.object)->for_names,
			     unnamed.object->pid);
	if (broken.object)
		add_sentence(out,
			     find_runtime(profile->table, broken.object)->for_stacks
				     ?: other_runtime.for_stacks,
			     broken.object->pid);
	advise_on_stripped(out, profile);
	return fclose(out) == 0 && size > 0 ? TAKE(text) : NULL;
}
