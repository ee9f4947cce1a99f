#include "perfctl/commands/flame.h"

#include "perfctl/export/delivery.h"
#include "perfctl/function.h"
#include "perfctl/output/show.h"
#include "perfctl/output/output_file.h"
#include "perfctl/serve/assets.h"
#include "perfctl/verbs.h"
#include "protocol.h"

int flame_check_output(const struct invocation *invocation)
{
	const char *path = invocation_option(invocation, "output");
	int r;

	if (!path)
		return cli_usage(invocation, "say where to write the graph, with -o FILE.html");
	if (invocation->json)
		return cli_usage(invocation, "give -o or --json, not both");
	r = output_file_check(path);
	if (r < 0)
		return cli_fail("cannot write %s: %s", path, strerror(-r));
	return delivery_refuse_overwrite(invocation, path, &(struct image){});
}

int flame_fetch(struct invocation *invocation, const struct call *call, const char *key,
		json_object **ret)
{
	CLEANUP(freep) char *head = NULL;
	const char *body, *end;

	if (client_call(invocation->client, call, NULL) < 0)
		return invocation_call_failed(invocation);

	/* This cannot match within a JSON string, where the quotes would be escaped. */
	body = client_response(invocation->client)->body;
	end = strstr(body, WORD(",\"%s\":", key));
	head = end ? show_text("%.*s}", (int)(end - body), body) : NULL;
	*ret = head ? json_tokener_parse(head) : NULL;
	return *ret ? 0 : cli_fail("cannot read perfd's reply");
}

/* The options that say what the graph is of, as they were typed. To be freed. */
static char *make_title(const struct invocation *invocation)
{
	static const char *const left_out[] = { "socket", "output", "limit",	  "since",
						"until",  "window", "base-since", "base-until" };
	char *title = NULL;
	size_t size;
	FILE *file = open_memstream(&title, &size);

	if (!file)
		return NULL;
	fprintf(file, "perfctl %s", invocation->verb->name);
	for (size_t i = 0; i < invocation->n_options; i++) {
		const struct given_option *option = &invocation->options[i];
		bool is_shown = true;

		for (size_t j = 0; j < ARRAY_SIZE(left_out); j++)
			is_shown &= !streq(option->name, left_out[j]);
		if (is_shown)
			fprintf(file, " --%s %s", option->name, option->value);
	}
	for (int i = 0; i < invocation->n_arguments; i++)
		fprintf(file, " %s", invocation->arguments[i]);
	fclose(file);
	return title ? safe_text(title) : NULL;
}

int flame_write(const struct invocation *invocation)
{
	const char *path = invocation_option(invocation, "output");
	const char *reply = client_response(invocation->client)->body;
	CLEANUP(output_file_deinit) struct output_file output = {};
	CLEANUP(freep) char *title = make_title(invocation);
	int r = title ? output_file_open(&output, path) : -ENOMEM;

	r = r ?: assets_write_flame_page(output.file, title, reply) ?: output_file_commit(&output);
	return r < 0 ? cli_fail("cannot write %s: %s", path, strerror(-r)) : 0;
}

static int run_flame(struct invocation *invocation)
{
	CLEANUP(function_choice_deinit) struct function_choice function = {};
	CLEANUP(selection_deinit) struct selection selection = {};
	CLEANUP(json_object_putp) json_object *head = NULL;
	struct call call = { .path = PERFD_PATH_STACKS, .query = { { "compact", "true" } } };
	int status = function_choice_init_around(&function, invocation) ?: flame_check_output(invocation)
			     ?: selection_init(&selection, invocation, invocation->n_arguments);

	if (status != 0)
		return status;
	function_choice_apply(&function, &call, function.direction);
	call_add(&call, "limit",
		 invocation_option(invocation, "limit") ?: WORD("%d", PERFD_NODES_MAX));
	selection_apply(&selection, &call, PERFD_PATH_PROCESS_STACKS);
	status = flame_fetch(invocation, &call, "functions", &head);
	if (status != 0)
		return status;

	selection_print_notes(&selection, head);
	if (field_u64(head, "matched") == 0)
		return cli_fail("the selection has no samples, so there is no graph to write");
	if (field_bool(head, "truncated"))
		cli_note("the graph has only the heaviest of its %s frames",
			 show_number(field_number(head, "matched")).text);
	return flame_write(invocation);
}

const struct verb verb_flame = {
	.name = "flame",
	.synopsis = "-o FILE [PID...] [OPTIONS]",
	.summary = "Write a flame graph as one HTML file, which needs no network",
	.examples = "  perfctl flame --unit nginx --since 03:00 --until 03:10 -o night.html\n"
		    "  perfctl flame --from run.perfd --callers memcpy -o memcpy.html\n",
	.options = {
		{ "output", "FILE", "Where to write it; - is standard output", 'o' },
		SELECTION_OPTIONS,
		AROUND_OPTIONS,
		{ "limit", "N", "Keep the N heaviest frames (default 1000000)", 'n' },
	},
	.max_arguments = INT_MAX,
	.run = run_flame,
};
