#include <locale.h>

#include "perfctl/verbs.h"

static const struct verb *const verbs[] = {
	&verb_status,	&verb_query,	&verb_functions, &verb_stacks, &verb_flame,
	&verb_branches, &verb_annotate, &verb_findings,	 &verb_diff,   &verb_top,
	&verb_web,	&verb_symbols,	&verb_map,	 &verb_record, &verb_export,
	&verb_optimize, &verb_regions,	&verb_markers,	 &verb_events, &verb_proxy,
};

static void print_help(void)
{
	printf("Usage: perfctl COMMAND [OPTIONS]\n\n"
	       "Ask perfd where this machine spends its time, now or in the past.\n\n"
	       "Commands:\n");
	for (size_t i = 0; i < ARRAY_SIZE(verbs); i++)
		printf("  %-10s %s\n", verbs[i]->name, verbs[i]->summary);
	verb_print_options(NULL);
	printf("\nExamples:\n"
	       "  perfctl query --window 10s   What ran in the last ten seconds\n"
	       "  perfctl functions 4242       Where that process spends its time\n"
	       "  perfctl query --help         A command's options and examples\n");
}

/* Reads the verb and what follows it. `help VERB` stands for `VERB --help`. */
static int parse_verb(struct invocation *invocation)
{
	bool help = streq(invocation->arguments[0], "help");
	char **words = invocation->arguments + help;
	int n_words = invocation->n_arguments - help;
	int status = 0;

	for (size_t i = 0; i < ARRAY_SIZE(verbs) && n_words > 0; i++)
		if (streq(verbs[i]->name, words[0]))
			invocation->verb = verbs[i];
	if (invocation->verb)
		status = invocation_parse(invocation, n_words, words);
	else if (n_words > 0)
		status = cli_usage(invocation, "unknown command '%s'", words[0]);
	invocation->help |= help;
	return status;
}

static int run_verb(struct invocation *invocation)
{
	const struct verb *verb = invocation->verb;

	if (!verb)
		return cli_usage(invocation, "give a command, such as status, query or top");
	if (invocation->n_arguments < verb->min_arguments)
		return cli_usage(invocation, "usage: perfctl %s %s", verb->name, verb->synopsis);
	if (invocation->n_arguments > verb->max_arguments && !verb->takes_command)
		return cli_usage(invocation, "unexpected argument '%s'",
				 invocation->arguments[verb->max_arguments]);
	if (client_new(invocation->socket, &invocation->client) < 0)
		return cli_fail("out of memory");
	return verb->run(invocation);
}

int main(int argc, char **argv)
{
	CLEANUP(invocation_deinit) struct invocation invocation = { 0 };
	int status;

	setlocale(LC_CTYPE, "");
	status = invocation_parse(&invocation, argc, argv);
	if (status == 0 && invocation.n_arguments > 0)
		status = parse_verb(&invocation);
	if (status != 0)
		return status;

	if (invocation.version)
		puts("perfctl " PERFD_VERSION);
	else if (invocation.help && invocation.verb)
		verb_print_help(invocation.verb);
	else if (invocation.help)
		print_help();
	else
		status = run_verb(&invocation);

	if (fflush(stdout) != 0 || ferror(stdout))
		return cli_fail("cannot write the output: %s", strerror(errno));
	return status;
}
