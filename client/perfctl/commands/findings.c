#include "perfctl/commands/findings.h"

#include <limits.h>

#include "base/shell.h"
#include "perfctl/annotate/subject.h"
#include "perfctl/output/document.h"
#include "perfctl/output/show.h"
#include "perfctl/verbs.h"
#include "protocol.h"

#define INDENT 4

/* `next_step` is advice followed by `command`. This is the length of the advice. */
static int advice_length(json_object *finding)
{
	size_t whole = strlen(field_string(finding, "next_step") ?: "");

	return (int)(whole - MIN(whole, strlen(field_string(finding, "command") ?: "")));
}

/* Puts @options after the command's verb, in place of @old_options. */
static int aim_command(json_object *finding, const char *old_options, const char *options)
{
	const char *command = field_string(finding, "command");
	const char *verb = command ? skip_prefix(command, "perfctl ") : NULL;
	const char *rest = verb ? strchrnul(verb, ' ') : NULL;
	CLEANUP(freep) char *aimed = NULL;
	CLEANUP(freep) char *next_step = NULL;

	if (!rest)
		return 0;
	aimed = show_text("%.*s%s%s", (int)(rest - command), command, options,
			  skip_prefix(rest, old_options) ?: rest);
	if (aimed)
		next_step = show_text("%.*s%s", advice_length(finding),
				      field_string(finding, "next_step") ?: "", aimed);
	if (!next_step || !document_add(finding, "next_step", json_object_new_string(next_step)) ||
	    !document_add(finding, "command", json_object_new_string(aimed)))
		return -ENOMEM;
	return 0;
}

enum origin {
	ORIGIN_SOCKET,
	ORIGIN_FILES,	       /* With the paths as they were typed. */
	ORIGIN_FILES_ANYWHERE, /* With absolute paths. */
};

/* The --socket or --from options that reach the same samples, to be freed; or NULL. */
static char *spell_origin(const struct invocation *invocation, enum origin origin)
{
	char *text = NULL;
	const char *path;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return NULL;
	if (origin == ORIGIN_SOCKET && !streq(invocation->socket, PERFD_DEFAULT_SOCKET)) {
		shell_put_word(out, "--socket");
		shell_put_word(out, invocation->socket);
	}
	for (size_t i = 0;
	     origin != ORIGIN_SOCKET && (path = invocation_next_option(invocation, "from", &i));) {
		CLEANUP(freep)
		char *absolute = origin == ORIGIN_FILES_ANYWHERE ? realpath(path, NULL) : NULL;

		shell_put_word(out, "--from");
		shell_put_word(out, absolute ?: path);
	}
	if (fclose(out) != 0)
		free(TAKE(text));
	return text;
}

static int aim_commands(json_object *reply, const char *old_options, const char *options)
{
	int r = old_options && options ? 0 : -ENOMEM;
	json_object *finding;

	for (size_t i = 0; r == 0 && (finding = field_item(reply, "findings", i)); i++)
		r = aim_command(finding, old_options, options);
	return r;
}

int findings_aim_at_files(json_object *reply, const struct invocation *invocation)
{
	CLEANUP(freep) char *socket = spell_origin(invocation, ORIGIN_SOCKET);
	CLEANUP(freep) char *files = spell_origin(invocation, ORIGIN_FILES_ANYWHERE);

	return invocation->private_daemon ? aim_commands(reply, socket, files) : 0;
}

/* Where the file has gone, has been rebuilt or has no DWARF, `source` is null. */
static void add_sources(struct invocation *invocation, const struct selection *selection,
			json_object *reply)
{
	CLEANUP(subject_deinit)
	struct subject subject = { .invocation = invocation, .selection = selection };
	json_object *finding;

	for (size_t i = 0; (finding = field_item(reply, "findings", i)); i++) {
		struct source_line line = subject_find_line(&subject, field_get(finding, "place"));
		bool is_relative = line.file && line.file[0] != '/' && line.folder;
		CLEANUP(freep) char *source = NULL;

		if (line.file)
			source = show_text("%s%s%s:%d", is_relative ? line.folder : "",
					   is_relative ? "/" : "",
					   skip_prefix(line.file, "./") ?: line.file, line.number);
		document_add_text(finding, "source", source);
	}
}

int findings_fetch(struct invocation *invocation, const struct selection *selection,
		   json_object **ret)
{
	CLEANUP(freep)
	char *origin =
		spell_origin(invocation, invocation->private_daemon ? ORIGIN_FILES : ORIGIN_SOCKET);
	CLEANUP(json_object_putp) json_object *reply = NULL;
	struct call call = { .path = PERFD_PATH_FINDINGS };

	selection_apply(selection, &call, PERFD_PATH_PROCESS_FINDINGS);
	if (client_call(invocation->client, &call, &reply) < 0)
		return invocation_call_failed(invocation);
	if (aim_commands(reply, "", origin) < 0)
		return cli_fail("out of memory");
	add_sources(invocation, selection, reply);
	*ret = TAKE(reply);
	return 0;
}

void findings_print(json_object *reply)
{
	json_object *finding;

	for (size_t i = 0; (finding = field_item(reply, "findings", i)); i++) {
		show_paragraph("  *", INDENT, "%s", field_string(finding, "text") ?: "-");
		show_paragraph("", INDENT, "Cost: %s%s of the time",
			       field_bool(finding, "estimate") ? "an estimated " : "",
			       show_percent(field_number(finding, "cost_share"), 1).text);

		/* An editor or a shell takes these two, so they are never wrapped. */
		if (field_string(finding, "source"))
			safe_print_line(stdout, "%*sWhere: %s", INDENT, "",
					field_string(finding, "source"));
		show_paragraph("", INDENT, "Next: %.*s", MAX(advice_length(finding) - 1, 0),
			       field_string(finding, "next_step") ?: "");
		safe_print_line(stdout, "%*s%s", INDENT + 2, "",
				field_string(finding, "command") ?: "");
	}
}

static int print_findings(struct invocation *invocation, json_object *reply)
{
	findings_print(reply);
	if (field_length(reply, "findings") == 0)
		cli_note("nothing stands out in what has been sampled");
	return EXIT_SUCCESS;
}

static int run_findings(struct invocation *invocation)
{
	CLEANUP(selection_deinit) struct selection selection = {};
	CLEANUP(json_object_putp) json_object *reply = NULL;
	int status = selection_init(&selection, invocation, invocation->n_arguments)
			     ?: findings_fetch(invocation, &selection, &reply)
			     ?: document_show(invocation, reply, print_findings);

	if (status == 0 && !invocation->json)
		selection_print_notes(&selection, reply);
	return status;
}

const struct verb verb_findings = {
	.name = "findings",
	.synopsis = "[PID...] [OPTIONS]",
	.summary = "Say what stands out, and what to do about it",
	.description =
		"Each finding has its cost, its line of source where the file has DWARF, and a\n"
		"command to run next. The costliest comes first.\n",
	.examples = "  perfctl findings --unit postgresql --since today\n",
	.options = { SELECTION_OPTIONS },
	.max_arguments = INT_MAX,
	.run = run_findings,
};
