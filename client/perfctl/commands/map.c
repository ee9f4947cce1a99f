#include <sys/stat.h>

#include "perfctl/output/listing.h"
#include "perfctl/output/show.h"
#include "perfctl/verbs.h"
#include "protocol.h"

static int print_maps(struct invocation *invocation, json_object *reply)
{
	static const struct listing_column columns[] = {
		{ "ORIGIN", LISTING_TEXT }, { "AGE", LISTING_NUMBER }, { "LINES", LISTING_NUMBER },
		{ "BAD", LISTING_NUMBER },  { "NAME", LISTING_TEXT },
	};
	CLEANUP(listing_deinit) struct listing listing;
	size_t n = field_length(reply, "maps");
	int status;

	listing_init(&listing, columns, ARRAY_SIZE(columns));
	if (n == 0) {
		cli_note("process %s has no perf maps", invocation->arguments[1]);
		return EXIT_SUCCESS;
	}
	for (size_t i = 0; i < n; i++) {
		json_object *map = field_item(reply, "maps", i);

		listing_add(&listing, field_string(map, "origin"));
		listing_add(&listing, show_duration(field_number(map, "age_ms") * NS_PER_MS).text);
		listing_add(&listing, show_number(field_number(map, "lines")).text);
		listing_add(&listing, show_number(field_number(map, "bad_lines")).text);
		listing_add(&listing, field_string(map, "name"));
	}
	status = listing_print(&listing);

	for (size_t i = 0; i < n; i++) {
		json_object *map = field_item(reply, "maps", i);

		if (field_string(map, "refused"))
			show_paragraph("Refused", 8, "%s: %s", field_string(map, "name") ?: "-",
				       field_string(map, "refused"));
	}
	return status;
}

static int call_maps(struct invocation *invocation, const char *method, const char *name,
		     FILE *upload)
{
	struct call call = {
		.method = method,
		.path = PERFD_PATH_MAPS,
		.id = invocation->arguments[1],
		.query = { { "name", name } },
		.upload = upload,
	};

	return invocation_show(invocation, &call, print_maps);
}

static int list_maps(struct invocation *invocation)
{
	return call_maps(invocation, "GET", NULL, NULL);
}

static int remove_map(struct invocation *invocation)
{
	return call_maps(invocation, "DELETE", invocation->arguments[2], NULL);
}

static int add_map(struct invocation *invocation)
{
	const char *name = invocation_option(invocation, "name"), *path = invocation->arguments[2];
	CLEANUP(fclosep) FILE *file = NULL;
	struct stat status;

	if (streq(path, "-"))
		return call_maps(invocation, "POST", name ?: "stdin", stdin);

	file = fopen(path, "re");
	if (!file || fstat(fileno(file), &status) < 0)
		return cli_fail("cannot open %s: %s", path, strerror(errno));
	if (S_ISDIR(status.st_mode))
		return cli_fail("%s is a directory, not a perf map", path);
	return call_maps(invocation, "POST", name ?: path, file);
}

static int run_map(struct invocation *invocation)
{
	static const struct {
		const char *name, *synopsis;
		int n_arguments;
		int (*run)(struct invocation *invocation);
	} actions[] = {
		{ "add", "PID FILE", 3, add_map },
		{ "list", "PID", 2, list_maps },
		{ "remove", "PID NAME", 3, remove_map },
	};

	for (size_t i = 0; i < ARRAY_SIZE(actions); i++) {
		if (!streq(actions[i].name, invocation->arguments[0]))
			continue;
		if (invocation->n_arguments != actions[i].n_arguments)
			return cli_usage(invocation, "usage: perfctl map %s %s", actions[i].name,
					 actions[i].synopsis);
		if (invocation_option(invocation, "name") && actions[i].run != add_map)
			return cli_usage(invocation, "--name goes only with 'map add'");
		return invocation_check_pid(invocation, invocation->arguments[1])
			       ?: actions[i].run(invocation);
	}
	return cli_usage(invocation, "'%s' is not add, list or remove", invocation->arguments[0]);
}

const struct verb verb_map = {
	.name = "map",
	.synopsis = "add PID FILE | list PID | remove PID NAME",
	.summary = "Merge, list or remove the perf maps that name JIT code",
	.description =
		"perfd finds /tmp/perf-PID.map by itself. 'add' merges a map from anywhere else,\n"
		"or from standard input if FILE is -, and also names what was already counted.\n"
		"Each line is START SIZE NAME, with START and SIZE in hexadecimal.\n",
	.examples = "  perfctl map add 4242 symbols.map\n"
		    "  echo '7f3a40001000 80 hot_loop' | perfctl map add 4242 - --name loop\n"
		    "  perfctl map list 4242\n"
		    "  perfctl map remove 4242 symbols.map\n",
	.options = { { "name", "NAME", "Add under this name, replacing any map that has it", 0 } },
	.min_arguments = 1,
	.max_arguments = 3,
	.run = run_map,
};
