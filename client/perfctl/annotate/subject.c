#include "perfctl/annotate/subject.h"

#include <fcntl.h>

#include "elf/demangle.h"
#include "perfctl/binary/debuginfod.h"
#include "perfctl/output/show.h"
#include "protocol.h"

#define FUNCTION_MAX_BYTES (4 << 20)

/* The first read of a function's records in a jitdump. Each retry reads four times as much. */
#define RECORDS_MIN_BYTES (64 << 10)

/* The first byte of U+FFFD, which a reply has in place of a name's invalid UTF-8. */
#define REPLACEMENT_START "\xef"

/* How many of the selection's busiest processes are searched for the file. */
#define PROCESSES_MAX "50"

void subject_deinit(struct subject *subject)
{
	source_lines_deinit(&subject->lines);
	image_deinit(&subject->image);
	json_object_put(subject->input.counts);
	json_object_put(subject->processes);
	free(subject->copy);
}

static json_object *process_at(const struct subject *subject, size_t index)
{
	return field_item(subject->processes, "processes", index);
}

static bool is_program_of(json_object *process, const char *path)
{
	return streq(path, field_string(process, "exe") ?: "");
}

/* When the first process that executed @path started. For a library, the first process of all. */
static uint64_t first_use_ms(const struct subject *subject, const char *path)
{
	uint64_t of_any_ms = UINT64_MAX, of_program_ms = UINT64_MAX;
	json_object *process;

	for (size_t i = 0; (process = process_at(subject, i)); i++) {
		uint64_t start_ms =
			field_u64(process, "run") ?: field_u64(process, "start_time_ms");

		of_any_ms = MIN(of_any_ms, start_ms);
		if (is_program_of(process, path))
			of_program_ms = MIN(of_program_ms, start_ms);
	}
	if (of_program_ms != UINT64_MAX)
		return of_program_ms;
	return of_any_ms != UINT64_MAX ? of_any_ms : field_u64(subject->input.counts, "since_ms");
}

/*
 * Returns 0, -ESTALE for another build, or what image_open() does. Without a build id, only a file
 * that has not changed since it was first used will do.
 */
static int try_file(struct subject *subject, const char *candidate, uint64_t used_ms)
{
	const char *build_id = field_string(subject->input.counts, "build_id");
	int r = candidate ? image_open(&subject->image, candidate) : -ENOMEM;

	if (r < 0)
		return r;
	if (build_id)
		return binary_has_build_id(subject->image.binary, build_id) ? 0 : -ESTALE;
	return timespec_ns(subject->image.stat.st_mtim) / NS_PER_MS <= used_ms ? 0 : -ESTALE;
}

/* /proc/PID/root reaches a file in a container, and /proc/PID/exe a program that was replaced. */
static bool try_processes(struct subject *subject, const char *path, uint64_t used_ms)
{
	json_object *process;

	for (size_t i = 0; !subject->is_replay && (process = process_at(subject, i)); i++) {
		uintmax_t pid = field_u64(process, "pid");
		CLEANUP(freep) char *in_root = show_text("/proc/%ju/root%s", pid, path);
		CLEANUP(freep) char *exe = show_text("/proc/%ju/exe", pid);

		if (!field_bool(process, "exited") &&
		    (try_file(subject, in_root, used_ms) == 0 ||
		     (is_program_of(process, path) && try_file(subject, exe, used_ms) == 0)))
			return true;
	}
	return false;
}

static int open_file(struct subject *subject, const char *path)
{
	const char *named = invocation_option(subject->invocation, "binary");
	uint64_t used_ms = named ? UINT64_MAX : first_use_ms(subject, path);
	const char *build_id = field_string(subject->input.counts, "build_id");
	CLEANUP(freep) char *fetched = NULL;
	int r = 0;

	if (named || !try_processes(subject, path, used_ms))
		r = try_file(subject, named ?: path, used_ms);
	if (r < 0 && !named && debuginfod_fetch(FETCH_PROGRAM, build_id, path, &fetched) == 0 &&
	    try_file(subject, fetched, used_ms) == 0)
		return 0;
	if (r == -ESTALE)
		return cli_fail("%s is not the build that ran (build id %s); give --binary a "
				"copy of that build",
				named ?: path, build_id ?: "none");
	if (r < 0)
		return cli_fail("cannot read %s: %s%s", named ?: path, binary_strerror(r),
				named ? "" : "; name a copy of it with --binary");
	return 0;
}

static void open_lines(struct subject *subject, const char *path)
{
	CLEANUP(freep) char *fetched = NULL;

	source_lines_init(&subject->lines, &subject->image);
	if (subject->lines.dwarf ||
	    debuginfod_fetch(FETCH_DEBUG_FILE, subject->image.binary->build_id, path, &fetched) < 0)
		return;
	source_lines_deinit(&subject->lines);
	binary_find_debug_file(subject->image.binary);
	source_lines_init(&subject->lines, &subject->image);
}

static int read_from_file(struct subject *subject, const char *path)
{
	struct annotation_input *input = &subject->input;
	uint64_t offset = field_u64(input->counts, "file_offset");
	const struct binary_code *code;
	int status = open_file(subject, path);

	if (status != 0)
		return status;
	code = binary_code_at(subject->image.binary, offset);
	if (!code || !image_segment_at(&subject->image, offset))
		return cli_fail("%s has no code where that function should be",
				subject->image.path);

	open_lines(subject, path);
	input->lines = &subject->lines;
	input->machine = subject->image.binary->file.header.e_machine;
	input->bytes = code->bytes + (offset - code->offset);
	input->size = MIN(input->size, code->size - (offset - code->offset));
	input->address = image_address(&subject->image, offset);
	return 0;
}

/* Reads the function at @position into `copy`, which @ret then points into. */
static bool read_records(struct subject *subject, int fd, uint64_t position,
			 struct jitdump_function *ret)
{
	for (size_t size = RECORDS_MIN_BYTES; size <= JITDUMP_RECORD_MAX_BYTES; size *= 4) {
		enum jitdump_result result;
		ssize_t length;

		free(EXCHANGE(subject->copy, malloc(size)));
		length = subject->copy ? pread(fd, subject->copy, size, position) : -1;
		result = jitdump_read_function(&(struct bytes){ subject->copy, MAX(length, 0) },
					       ret);
		if ((result != JITDUMP_SHORT && result != JITDUMP_BEGUN) || length < (ssize_t)size)
			return result == JITDUMP_WHOLE && ret->code.left > 0;
	}
	return false;
}

/* Checks the name and size, since a later process with that pid may have rewritten @path. */
static bool try_jitdump(struct subject *subject, const char *path)
{
	struct annotation_input *input = &subject->input;
	const char *wanted = field_string(input->counts, "function") ?: "";
	CLEANUP(closep) int fd = path ? open_regular_file(path) : -1;
	CLEANUP(buffer_deinit) struct buffer name = {};
	struct jitdump_function function;

	if (fd < 0 ||
	    !read_records(subject, fd, field_u64(input->counts, "jitdump_position"), &function))
		return false;
	demangle(function.name, &name);
	if (name.failed || function.size != input->size ||
	    strncmp((const char *)name.bytes, wanted, strcspn(wanted, REPLACEMENT_START)) != 0)
		return false;

	input->bytes = function.code.next;
	if (source_lines_init_jit(&subject->lines, &function, input->address) == 0)
		input->lines = &subject->lines;
	return true;
}

static bool read_from_jitdump(struct subject *subject, uintmax_t pid)
{
	const char *path = field_string(subject->input.counts, "jitdump");
	CLEANUP(freep) char *in_root = path ? show_text("/proc/%ju/root%s", pid, path) : NULL;

	return (!subject->is_replay && try_jitdump(subject, in_root)) || try_jitdump(subject, path);
}

static unsigned int machine_of(const char *architecture)
{
	if (streq(architecture, "x86_64"))
		return EM_X86_64;
	return streq(architecture, "aarch64") ? EM_AARCH64 : EM_NONE;
}

/* Reads JIT code or the vDSO: from a jitdump if there is one, and else from /proc/PID/mem. */
static int read_from_memory(struct subject *subject)
{
	struct annotation_input *input = &subject->input;
	const char *architecture = field_string(input->counts, "architecture") ?: "";
	uintmax_t pid = field_u64(input->counts, "jit_pid") ?: field_u64(input->counts, "pid");
	const char *jitdump = field_string(input->counts, "jitdump");
	bool is_running = process_at(subject, 0) && !field_bool(process_at(subject, 0), "exited");
	CLEANUP(freep) char *path = show_text("/proc/%ju/mem", pid);
	CLEANUP(closep) int fd = -1;

	if (!field_bool(input->counts, "jit") &&
	    !streq(field_string(input->counts, "module") ?: "", "[vdso]"))
		return cli_fail(
			"that code is the kernel's, whose instructions annotate cannot read");

	input->address = field_u64(input->counts, "start");
	input->machine = machine_of(architecture);
	if (read_from_jitdump(subject, pid))
		return 0;
	if (jitdump && (subject->is_replay || !is_running))
		return cli_fail("that code's copy in %s is gone, or cannot be read", jitdump);
	if (subject->is_replay)
		return cli_fail(
			"that code was only in memory, and the recording has no copy of it");
	if (pid == 0)
		return cli_fail("that code is only in memory; choose one process by its pid");
	if (!is_running)
		return cli_fail("that code was only in the memory of process %ju, which has exited",
				pid);

	free(subject->copy);
	input->bytes = subject->copy = malloc(input->size + 1);
	if (path && subject->copy)
		fd = open(path, O_RDONLY | O_CLOEXEC);
	errno = fd < 0 ? errno : EIO;
	if (fd < 0 || pread(fd, subject->copy, input->size, input->address) != (ssize_t)input->size)
		return cli_fail("cannot read that code from the memory of process %ju: %m%s", pid,
				errno == EACCES ? ". Try it with sudo" : "");
	return 0;
}

static int fetch_processes(struct subject *subject)
{
	CLEANUP(json_object_putp) json_object *status = NULL;
	json_object *jit_pid = field_get(subject->input.counts, "jit_pid");
	struct call call = { .path = PERFD_PATH_PROCESSES,
			     .query = { { "limit", PROCESSES_MAX } } };
	struct selection borrowed = *subject->selection;

	if (jit_pid && !field_get(subject->input.counts, "path"))
		borrowed.values[SELECT_PID] = (char *)json_object_get_string(jit_pid);
	selection_apply(&borrowed, &call, NULL);
	if (client_call(subject->invocation->client, &(struct call){ .path = PERFD_PATH_STATUS },
			&status) < 0)
		return -EIO;
	subject->is_replay = field_get(status, "replay");
	return client_call(subject->invocation->client, &call, &subject->processes);
}

int subject_init(struct subject *subject, struct invocation *invocation,
		 const struct selection *selection, const struct function_choice *function)
{
	struct annotation_input *input = &subject->input;
	struct call code = { .path = PERFD_PATH_CODE };

	*subject = (struct subject){ .invocation = invocation, .selection = selection };
	function_choice_apply(function, &code, "function");
	selection_apply(selection, &code, PERFD_PATH_PROCESS_CODE);
	if (client_call(invocation->client, &code, &input->counts) < 0 ||
	    fetch_processes(subject) < 0)
		return invocation_call_failed(invocation);

	input->size = field_u64(input->counts, "size");
	if (input->size > FUNCTION_MAX_BYTES)
		return cli_fail("that function has %s of code, and annotate takes up to %s",
				show_bytes((double)input->size).text,
				show_bytes(FUNCTION_MAX_BYTES).text);
	if (field_string(input->counts, "path"))
		return read_from_file(subject, field_string(input->counts, "path"));
	return read_from_memory(subject);
}

struct source_line subject_find_line(struct subject *subject, json_object *place)
{
	uint64_t offset = field_u64(place, "file_offset"), used_ms;
	const char *path = field_string(place, "path");

	source_lines_deinit(&subject->lines);
	json_object_put(EXCHANGE(subject->input.counts, json_object_get(place)));
	if (!path || (!subject->processes && fetch_processes(subject) < 0))
		return (struct source_line){};

	used_ms = first_use_ms(subject, path);
	if ((!try_processes(subject, path, used_ms) && try_file(subject, path, used_ms) < 0) ||
	    !image_segment_at(&subject->image, offset))
		return (struct source_line){};
	source_lines_init(&subject->lines, &subject->image);
	return source_lines_find(&subject->lines, image_address(&subject->image, offset));
}
