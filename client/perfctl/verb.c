#include "perfctl/verb.h"

#include <getopt.h>
#include <limits.h>
#include <pwd.h>

#include "perfctl/output/show.h"
#include "perfctl/private_daemon.h"
#include "perfctl/word.h"
#include "protocol.h"

/* getopt_long() returns this plus its index for an option that has no letter. */
#define FIRST_LONG_OPTION 256

static const struct verb_option common_options[] = {
	{ "socket", "PATH",
	  "Where perfd listens (default: $PERFD_SOCKET, or else " PERFD_DEFAULT_SOCKET ")", 0 },
	{ "json", NULL, "Print the reply as JSON", 0 },
	{ "help", NULL, "Show this help", 'h' },
	{ "version", NULL, "Show perfctl's version", 0 },
};

#define OPTIONS_MAX (VERB_OPTIONS_MAX + ARRAY_SIZE(common_options))

struct grammar {
	struct option options[OPTIONS_MAX + 1];
	const struct verb_option *described[OPTIONS_MAX];
	char letters[2 * OPTIONS_MAX + 3];
	size_t n_options, n_letters;
};

int cli_usage(const struct invocation *invocation, const char *format, ...)
{
	const struct verb *verb = invocation->verb;
	va_list arguments;

	va_start(arguments, format);
	cli_vnote(format, arguments);
	va_end(arguments);
	fprintf(stderr, "Try 'perfctl %s%s--help'.\n", verb ? verb->name : "", verb ? " " : "");
	return EXIT_USAGE;
}

static void grammar_add(struct grammar *grammar, const struct verb_option *options, size_t n)
{
	for (const struct verb_option *o = options; o < options + n && o->name; o++) {
		grammar->options[grammar->n_options] = (struct option){
			.name = o->name,
			.has_arg = o->argument ? required_argument : no_argument,
			.val = o->letter ?: FIRST_LONG_OPTION + (int)grammar->n_options,
		};
		grammar->described[grammar->n_options++] = o;
		if (o->letter)
			grammar->letters[grammar->n_letters++] = o->letter;
		if (o->letter && o->argument)
			grammar->letters[grammar->n_letters++] = ':';
	}
}

static const struct verb_option *grammar_find(const struct grammar *grammar, int code)
{
	for (size_t i = 0; i < grammar->n_options; i++)
		if (grammar->options[i].val == code)
			return grammar->described[i];
	return NULL;
}

int invocation_add_option(struct invocation *invocation, const char *name, const char *value)
{
	struct given_option *options =
		reallocarray(invocation->options, invocation->n_options + 1, sizeof(*options));

	if (!options)
		return cli_fail("out of memory");
	options[invocation->n_options++] = (struct given_option){ name, value ?: "" };
	invocation->options = options;
	return 0;
}

static int take_option(struct invocation *invocation, const struct verb_option *option,
		       const char *value)
{
	const char *earlier = invocation_option(invocation, option->name);

	if (earlier && value && !option->is_repeatable && !streq(earlier, value))
		return cli_usage(invocation, "--%s takes one value, but was given '%s' and '%s'",
				 option->name, earlier, value);
	return invocation_add_option(invocation, option->name, value);
}

static int refuse_option(const struct invocation *invocation, const struct grammar *grammar,
			 int code, const char *word)
{
	const struct verb_option *option = grammar_find(grammar, optopt);

	if (option)
		return cli_usage(invocation, "--%s %s value", option->name,
				 code == ':' ? "needs a" : "takes no");
	if (optopt)
		return cli_usage(invocation, "unknown option -%c", optopt);
	return cli_usage(invocation, "unknown option %s", word);
}

int invocation_parse(struct invocation *invocation, int argc, char **argv)
{
	const struct verb *verb = invocation->verb;
	struct grammar grammar = { 0 };
	int code;

	if (!verb || verb->takes_command)
		grammar.letters[grammar.n_letters++] = '+';
	grammar.letters[grammar.n_letters++] = ':';
	grammar_add(&grammar, common_options, ARRAY_SIZE(common_options));
	if (verb)
		grammar_add(&grammar, verb->options, VERB_OPTIONS_MAX);

	optind = 0;
	while ((code = getopt_long(argc, argv, grammar.letters, grammar.options, NULL)) != -1) {
		const struct verb_option *option = grammar_find(&grammar, code);
		int status = option ? take_option(invocation, option, optarg)
				    : refuse_option(invocation, &grammar, code, argv[optind - 1]);

		if (status != 0)
			return status;
	}

	invocation->arguments = argv + optind;
	invocation->n_arguments = argc - optind;
	invocation->json = invocation_option(invocation, "json");
	invocation->help = invocation_option(invocation, "help");
	invocation->version = invocation_option(invocation, "version");
	invocation->socket = invocation_option(invocation, "socket") ?: getenv("PERFD_SOCKET");
	if (!invocation->socket || !*invocation->socket)
		invocation->socket = PERFD_DEFAULT_SOCKET;
	return 0;
}

void invocation_deinit(struct invocation *invocation)
{
	client_free(invocation->client);
	private_daemon_free(invocation->private_daemon);
	free(invocation->options);
}

const char *invocation_next_option(const struct invocation *invocation, const char *name,
				   size_t *cursor)
{
	while (*cursor < invocation->n_options) {
		const struct given_option *option = &invocation->options[(*cursor)++];

		if (streq(option->name, name))
			return option->value;
	}
	return NULL;
}

const char *invocation_option(const struct invocation *invocation, const char *name)
{
	return invocation_next_option(invocation, name, &(size_t){ 0 });
}

int invocation_open_files(struct invocation *invocation)
{
	const struct call first = { .path = PERFD_PATH_STATUS };
	CLEANUP(freep) const char **words = calloc(2 * invocation->n_options + 1, sizeof(*words));
	const char *path;
	size_t n = 0;

	if (!words)
		return cli_fail("out of memory");
	for (size_t i = 0; (path = invocation_next_option(invocation, "from", &i));) {
		words[n++] = "--replay";
		words[n++] = path;
	}
	if (n == 0 && invocation_option(invocation, "base-from"))
		return cli_usage(invocation, "--base-from goes with --from; 'perfctl export -o' "
					     "writes a file of what perfd holds");
	if (n == 0 || invocation->private_daemon)
		return 0;
	for (size_t i = 0; (path = invocation_next_option(invocation, "base-from", &i));) {
		words[n++] = "--replay-base";
		words[n++] = path;
	}
	if (private_daemon_new(words, &invocation->private_daemon) != 0)
		return EXIT_FAILURE;

	invocation->socket = private_daemon_socket(invocation->private_daemon);
	client_free(TAKE(invocation->client));
	if (client_new(invocation->socket, &invocation->client) < 0)
		return cli_fail("out of memory");
	client_be_patient(invocation->client);
	if (client_call(invocation->client, &first, NULL) < 0)
		return invocation_call_failed(invocation);
	private_daemon_print_log(invocation->private_daemon);
	return 0;
}

const char *invocation_limit(const struct invocation *invocation)
{
	const char *limit = invocation_option(invocation, "limit");

	return limit || invocation->json ? limit : "20";
}

int invocation_find_user(const struct invocation *invocation, const char *user,
			 char ret[UID_TEXT_SIZE])
{
	uint64_t uid;

	if (parse_number(user, 0, UINT32_MAX - 1, &uid) < 0) {
		const struct passwd *account = getpwnam(user);

		if (!account)
			return cli_usage(invocation, "there is no user '%s'", user);
		uid = account->pw_uid;
	}
	snprintf(ret, UID_TEXT_SIZE, "%u", (uid_t)uid);
	return 0;
}

int invocation_check_pid(const struct invocation *invocation, const char *text)
{
	uint64_t pid;

	if (parse_number(text, 0, INT_MAX, &pid) < 0)
		return cli_usage(invocation, "'%s' is not a pid; 'perfctl query' lists them", text);
	return 0;
}

int invocation_call_failed(const struct invocation *invocation)
{
	const struct response *response = client_response(invocation->client);

	if (invocation->private_daemon && response->is_lost)
		return private_daemon_explain_loss(invocation->private_daemon);
	if (invocation->json && response->status >= 400)
		safe_print_json(stdout, response->body);
	if (response->status == 400)
		return cli_usage(invocation, "%s", response->error);
	return cli_fail("%s", response->error);
}

int invocation_show(struct invocation *invocation, const struct call *call,
		    int (*print)(struct invocation *invocation, json_object *reply))
{
	CLEANUP(json_object_putp) json_object *reply = NULL;

	if (client_call(invocation->client, call, invocation->json ? NULL : &reply) < 0)
		return invocation_call_failed(invocation);
	if (!invocation->json)
		return print(invocation, reply);
	safe_print_json(stdout, client_response(invocation->client)->body);
	return EXIT_SUCCESS;
}

static const char *spell_option(const struct verb_option *option, struct word *word)
{
	return word_format(word, "  %s--%s %s",
			   option->letter ? WORD("-%c, ", option->letter) : "    ", option->name,
			   option->argument ?: "");
}

/* The column at which all of their help texts can start. */
static int measure_options(const struct verb_option *options, size_t n)
{
	size_t width = 0;
	struct word word;

	for (const struct verb_option *o = options; o < options + n && o->name; o++)
		width = MAX(width, strlen(spell_option(o, &word)));
	return (int)width + 2;
}

static void print_options(const struct verb_option *options, size_t n, int column)
{
	struct word word;

	for (const struct verb_option *o = options; o < options + n && o->name; o++)
		show_paragraph(spell_option(o, &word), column, "%s", o->help);
}

void verb_print_options(const struct verb *verb)
{
	const struct verb_option *own = verb ? verb->options : common_options;
	size_t n_own = verb ? VERB_OPTIONS_MAX : 0;
	int column = MAX(measure_options(own, n_own),
			 measure_options(common_options, ARRAY_SIZE(common_options)));

	printf("\nOptions:\n");
	print_options(own, n_own, column);
	print_options(common_options, ARRAY_SIZE(common_options), column);
}

void verb_print_help(const struct verb *verb)
{
	printf("Usage: perfctl %s %s\n\n%s.\n", verb->name, verb->synopsis ?: "[OPTIONS]",
	       verb->summary);
	if (verb->description)
		printf("\n%s", verb->description);
	verb_print_options(verb);
	if (verb->examples)
		printf("\nExamples:\n%s", verb->examples);
}
