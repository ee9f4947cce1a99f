#include <fcntl.h>
#include <math.h>

#include "perfctl/output/document.h"
#include "perfctl/profile/annotation.h"
#include "perfctl/output/show.h"
#include "perfctl/verbs.h"
#include "protocol.h"

#define FUNCTION_MAX_BYTES (4 << 20)

/* Where source lines start, and how wide the column of instructions is. */
#define SOURCE_INDENT 16
#define TEXT_WIDTH 36

struct subject {
	struct invocation *invocation;
	const char *pid;
	json_object *process;
	struct annotation_input input;
	struct image image;
	struct source_lines lines;
	uint8_t *copy; /* Of JIT code. */
};

static void subject_deinit(struct subject *subject)
{
	source_lines_deinit(&subject->lines);
	image_deinit(&subject->image);
	json_object_put(subject->input.counts);
	json_object_put(subject->process);
	free(subject->copy);
}

/* Without a build id, only a file that has not changed since the process started will do. */
static bool is_right_build(const struct subject *subject, bool was_named)
{
	const char *build_id = field_string(subject->input.counts, "build_id");

	if (build_id)
		return binary_has_build_id(subject->image.binary, build_id);
	return was_named || timespec_ns(subject->image.stat.st_mtim) / NS_PER_MS <=
				    field_u64(subject->process, "start_time_ms");
}

/* The process's own view comes first, for containers, and its `exe` reaches a replaced program. */
static int open_file(struct subject *subject, const char *path)
{
	const char *named = invocation_option(subject->invocation, "binary");
	CLEANUP(freep) char *in_root = show_text("/proc/%s/root%s", subject->pid, path);
	CLEANUP(freep) char *exe = show_text("/proc/%s/exe", subject->pid);
	bool is_exe = streq(path, field_string(subject->process, "exe") ?: "");
	const char *candidates[] = { named ?: in_root, is_exe ? exe : NULL, path };
	int r = -ENOMEM;

	for (size_t i = 0; i < (named ? 1 : ARRAY_SIZE(candidates)); i++) {
		if (!candidates[i])
			continue;
		r = image_open(&subject->image, candidates[i]);
		if (r == 0 && is_right_build(subject, named))
			return 0;
	}
	if (r < 0)
		return cli_fail("cannot read %s: %s%s", named ?: path, binary_strerror(r),
				named ? "" : "; name a copy of it with --binary");
	return cli_fail(
		"%s is not the build that process %s ran (build id %s); name that with --binary",
		named ?: path, subject->pid,
		field_string(subject->input.counts, "build_id") ?: "none");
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

	source_lines_init(&subject->lines, &subject->image);
	input->lines = &subject->lines;
	input->machine = subject->image.binary->header.e_machine;
	input->bytes = code->bytes + (offset - code->offset);
	input->size = MIN(input->size, code->size - (offset - code->offset));
	input->address = image_address(&subject->image, offset);
	return 0;
}

static int read_from_memory(struct subject *subject)
{
	struct annotation_input *input = &subject->input;
	const char *architecture = field_string(input->counts, "architecture") ?: "";
	CLEANUP(freep) char *path = show_text("/proc/%s/mem", subject->pid);
	CLEANUP(closep) int fd = -1;

	if (field_bool(subject->process, "exited"))
		return cli_fail("that code was only in the memory of process %s, which has exited",
				subject->pid);
	input->address = field_u64(input->counts, "start");
	input->machine = streq(architecture, "x86_64")	  ? EM_X86_64
			 : streq(architecture, "aarch64") ? EM_AARCH64
							  : EM_NONE;
	input->bytes = subject->copy = malloc(input->size + 1);
	if (path && subject->copy)
		fd = open(path, O_RDONLY | O_CLOEXEC);
	errno = fd < 0 ? errno : EIO;
	if (fd < 0 || pread(fd, subject->copy, input->size, input->address) != (ssize_t)input->size)
		return cli_fail("cannot read that code from the memory of process %s: %m%s",
				subject->pid, errno == EACCES ? ". Try it with sudo" : "");
	return 0;
}

static void describe_targets(json_object *row, FILE *note)
{
	bool is_indirect = field_bool(row, "indirect");
	json_object *target;

	for (size_t i = 0; (target = field_item(row, "targets", i)); i++) {
		if (is_indirect)
			fprintf(note, "%s%s ", i ? ", " : "",
				show_percent(field_number(target, "count"),
					     field_number(row, "taken"))
					.text);
		fputs(field_string(target, "function") ?: field_string(target, "module") ?: "?", note);
		if (field_number(target, "offset") > 0)
			fprintf(note, "+0x%jx", (uintmax_t)field_number(target, "offset"));
	}
}

/* Returns what to say beside a branch, to be freed; or NULL for another instruction. */
static char *describe_branch(json_object *row)
{
	double taken = field_number(row, "taken"), reached;
	char *text = NULL;
	size_t size;
	FILE *note = isnan(taken) ? NULL : open_memstream(&text, &size);

	if (!note)
		return NULL;
	reached = taken + field_number(row, "not_taken");
	if (reached > 0)
		fprintf(note, "taken %s of %s", show_percent(taken, reached).text,
			show_count(reached).text);
	else
		describe_targets(row, note);
	if (field_number(row, "mispredicted") > 0)
		fprintf(note, "; %s mispredicted",
			show_count(field_number(row, "mispredicted")).text);
	fclose(note);
	return text;
}

static void print_instruction(json_object *row, const char *share, double n_samples)
{
	CLEANUP(freep) char *note = describe_branch(row);
	double own = field_number(row, "samples");
	bool has_note = note && *note;

	safe_print_line(stdout, "%6s %7s  %8s  %-*s%s%s", share,
			own > 0 ? show_percent(own, n_samples).text : "",
			field_string(row, "address") + 2, has_note ? TEXT_WIDTH : 0,
			field_string(row, "text"), has_note ? "  " : "", note ?: "");
}

static void print_source(json_object *source)
{
	const char *file = field_string(source, "file"), *text = field_string(source, "text");

	if (file)
		safe_print_line(stdout, "%*s; %s:%.0f%s%s", SOURCE_INDENT, "", basename(file),
				field_number(source, "line"), text ? "  " : "", text ?: "");
}

static void print_block(json_object *block, double n_samples)
{
	json_object *rows = field_get(block, "instructions"), *row;
	struct shown share = { "" };

	if (field_number(block, "runs") > 0)
		share = show_percent(field_number(block, "share"), 1);
	putchar('\n');
	for (size_t i = 0; (row = field_item(rows, "", i)); i++) {
		print_source(field_get(row, "source"));
		print_instruction(row, i == 0 ? share.text : "", n_samples);
	}
}

static bool was_seen(json_object *block)
{
	json_object *row;

	for (size_t i = 0; (row = field_item(block, "instructions", i)); i++)
		if (field_number(row, "samples") > 0 || field_number(row, "taken") > 0)
			return true;
	return field_number(block, "runs") > 0;
}

static int print_annotation(struct invocation *invocation, json_object *document)
{
	double n_samples = field_number(document, "samples");
	bool hot_only = invocation_option(invocation, "hot");
	json_object *block;

	safe_print_line(stdout, "%s in %s: %s samples, %s instructions seen to run",
			field_string(document, "function"), field_string(document, "module") ?: "?",
			show_count(n_samples).text,
			show_count(field_number(document, "instructions_seen")).text);
	printf("\n%6s %7s  %8s  %s\n", "BLOCK", "SAMPLES", "ADDRESS", "INSTRUCTION");
	for (size_t i = 0; (block = field_item(document, "blocks", i)); i++)
		if (!hot_only || was_seen(block))
			print_block(block, n_samples);
	return 0;
}

static int load(struct subject *subject)
{
	struct invocation *invocation = subject->invocation;
	struct annotation_input *input = &subject->input;
	const struct call process = { .path = PERFD_PATH_PROCESS, .id = subject->pid };
	const struct call code = {
		.path = PERFD_PATH_PROCESS_CODE,
		.id = subject->pid,
		.query = {
			{ "function", invocation->arguments[1] },
			{ "module", invocation_option(invocation, "module") },
		},
	};

	if (client_call(invocation->client, &code, &input->counts) < 0 ||
	    client_call(invocation->client, &process, &subject->process) < 0)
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

static int run_annotate(struct invocation *invocation)
{
	CLEANUP(subject_deinit)
	struct subject subject = { .invocation = invocation, .pid = invocation->arguments[0] };
	CLEANUP(json_object_putp) json_object *document = json_object_new_object();
	int status = invocation_check_pid(invocation, subject.pid) ?: load(&subject);

	if (status != 0)
		return status;
	document_add_text(document, "function", field_string(subject.input.counts, "function"));
	document_add_text(document, "module", field_string(subject.input.counts, "module"));
	if (annotation_build(&subject.input, document) < 0)
		return cli_fail("out of memory");
	if (field_number(document, "stray_branches") > 0)
		cli_note(
			"%s branches do not fit these instructions: the code has changed since, or "
			"has data in it",
			show_count(field_number(document, "stray_branches")).text);
	return document_show(invocation, document, print_annotation);
}

const struct verb verb_annotate = {
	.name = "annotate",
	.synopsis = "PID FUNCTION [OPTIONS]",
	.summary = "Disassemble a function, with how often each part of it ran",
	.description = "BLOCK is a block's share of the instructions that the function was seen to run,\n"
		       "and SAMPLES an instruction's share of its time. Conditional branches show how\n"
		       "often they were taken, and indirect ones their top targets.\n",
	.examples = "  perfctl annotate 4242 longest_match\n"
		    "  perfctl annotate 4242 malloc --module libc.so.6 --hot\n",
	.options = {
		{ "module", "NAME", "The function's file, if several have that name", 'm' },
		{ "binary", "PATH", "Read the code and its DWARF from this copy of the file", 'b' },
		{ "hot", NULL, "Leave out the blocks that were never seen to run", 0 },
	},
	.min_arguments = 2,
	.max_arguments = 2,
	.run = run_annotate,
};
