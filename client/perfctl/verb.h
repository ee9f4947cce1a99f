/*
 * What a perfctl command (a verb) is: its description, its parsed command line, and how it reports.
 *
 * The problem. Twenty commands share options, errors and --json, and most must work both on the
 * running daemon and on files.
 *
 * The data. A struct verb is a table of help texts and options. main.c parses the command line by
 * it into a struct invocation, and calls the verb's run(). That asks perfd through client.h, reads
 * the JSON reply through field.h, and prints it through output/.
 *
 * The invariants.
 *  - A function that returns an exit status has reported its own failure.
 *  - Results go to stdout, and notes and errors to stderr.
 *  - Text from perfd or from a file is untrusted, and passes through safe_text() before it is
 *    shown.
 *
 * Having perfctl query recording files itself was rejected, since it would be a second query
 * engine. --from starts a private perfd instead (private_daemon.h).
 */
#pragma once

#include "perfctl/client.h"
#include "perfctl/complain.h"

#define EXIT_USAGE 2
#define VERB_OPTIONS_MAX 48
#define UID_TEXT_SIZE sizeof("4294967295")

struct verb_option {
	const char *name;
	const char *argument; /* What the help calls its value; NULL for a flag. */
	const char *help;
	char letter;
	bool is_repeatable; /* If not, giving two different values is an error. */
};

struct invocation;

struct verb {
	const char *name;
	const char *synopsis; /* What follows the name in the usage line. */
	const char *summary;
	const char *description; /* Optional. Each line ends with a newline, as in `examples`. */
	const char *examples;
	struct verb_option options[VERB_OPTIONS_MAX];
	int min_arguments, max_arguments;
	bool takes_command;    /* Options end at the first argument. */
	bool skips_debuginfod; /* selection_init() fetches no debug files for it. */
	int (*run)(struct invocation *invocation); /* Returns the exit status. */
};

struct given_option {
	const char *name;
	const char *value; /* Empty for a flag. */
};

struct invocation {
	const struct verb *verb;
	struct client *client; /* Connects on first use. */
	const char *socket;
	struct private_daemon *private_daemon; /* Under --from, once the files are open. */
	bool json, help, version;
	char **arguments; /* Ends with NULL. */
	int n_arguments;
	struct given_option *options; /* In the order given. */
	size_t n_options;
};

/*
 * Reads the options in @argv, whose first word is skipped. Without a verb in @invocation it reads
 * the common options, up to the first other word. Returns an exit status.
 */
int invocation_parse(struct invocation *invocation, int argc, char **argv);
void invocation_deinit(struct invocation *invocation);

/* The value given for an option, an empty string for a flag, or NULL if it was not given. */
const char *invocation_option(const struct invocation *invocation, const char *name);

/* Each value of a repeatable option in turn, and then NULL. @cursor starts as 0. */
const char *invocation_next_option(const struct invocation *invocation, const char *name,
				   size_t *cursor);

/* Adds an option as if it had been typed. The strings are borrowed. Returns an exit status. */
int invocation_add_option(struct invocation *invocation, const char *name, const char *value);

/*
 * If --from was given, starts a private perfd on the files of --from and --base-from, and points
 * `client` and `socket` at it. A second call does nothing. Returns an exit status.
 */
int invocation_open_files(struct invocation *invocation);

/* The value of --limit. Without it, a screenful for a table, and NULL under --json. */
const char *invocation_limit(const struct invocation *invocation);

/* Writes the uid of @user, a name or a number, into @ret. Returns an exit status. */
int invocation_find_user(const struct invocation *invocation, const char *user,
			 char ret[UID_TEXT_SIZE]);

/* Returns 0 if @text is a pid, and else complains and returns EXIT_USAGE. */
int invocation_check_pid(const struct invocation *invocation, const char *text);

/*
 * Makes a call, then prints its reply: as it came under --json, and else with @print. Returns an
 * exit status, as does @print.
 */
int invocation_show(struct invocation *invocation, const struct call *call,
		    int (*print)(struct invocation *invocation, json_object *reply));

/* Reports why the client's last call failed, and returns the exit status for that. */
int invocation_call_failed(const struct invocation *invocation);

void verb_print_help(const struct verb *verb);

/* Prints @verb's options, if it is not NULL, and those that all verbs share. */
void verb_print_options(const struct verb *verb);

/* Like cli_fail(), but it also points to --help, and returns EXIT_USAGE. */
int cli_usage(const struct invocation *invocation, const char *format, ...) PRINTF(2);
