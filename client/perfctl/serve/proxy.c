#include "perfctl/serve/gateway.h"
#include "perfctl/verbs.h"
#include "protocol.h"

#define DEFAULT_ADDRESS "127.0.0.1:9799"
#define CALL_TIMEOUT_S 8

#define TOKEN_MIN_LENGTH 16
#define TOKEN_FILE_MAX_BYTES 1024
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANKS " \t\r\n"

/* Only routes whose replies have no addresses or function names. */
static const char *const routes[] = {
	PERFD_PATH_METRICS, PERFD_PATH_STATUS,	PERFD_PATH_PROCESSES,	    PERFD_PATH_PROCESS,
	PERFD_PATH_GROUPS,  PERFD_PATH_HISTORY, PERFD_PATH_PROCESS_HISTORY, NULL,
};

/* Points @ret into @text. Returns an exit status. */
static int read_token(const char *path, char text[TOKEN_FILE_MAX_BYTES], const char **ret)
{
	CLEANUP(fclosep) FILE *file = fopen(path, "re");
	size_t size = file ? fread(text, 1, TOKEN_FILE_MAX_BYTES - 1, file) : 0, length = 0;
	char *token;

	if (!file || ferror(file))
		return cli_fail("cannot read %s: %s", path, strerror(errno));
	text[size] = '\0';
	token = (char *)skip_prefix(text, BYTE_ORDER_MARK) ?: text;
	token += strspn(token, BLANKS);
	while (token[length] > ' ' && token[length] <= '~')
		length++;
	if (length < TOKEN_MIN_LENGTH || !feof(file) ||
	    token + length + strspn(token + length, BLANKS) != text + size)
		return cli_fail("%s must hold one word of %d to 1000 ASCII characters, such as "
				"'openssl rand -hex 16' prints",
				path, TOKEN_MIN_LENGTH);
	token[length] = '\0';
	*ret = token;
	return 0;
}

static int run_proxy(struct invocation *invocation)
{
	const char *given = invocation_option(invocation, "listen") ?: DEFAULT_ADDRESS;
	CLEANUP(freep) const char **hosts = calloc(invocation->n_options + 1, sizeof(*hosts));
	struct gateway gateway = {
		.routes = routes,
		.hosts = hosts,
		.anonymous = true,
		.timeout_s = CALL_TIMEOUT_S,
	};
	const char *token_path = invocation_option(invocation, "pprof-token-file");
	char token[TOKEN_FILE_MAX_BYTES];
	CLEANUP(freep) char *address = strdup(given);
	char *host = address, *colon;

	if (!hosts || !address)
		return cli_fail("out of memory");
	for (size_t i = 0, n = 0;
	     (hosts[n] = invocation_next_option(invocation, "allow-host", &i));)
		n++;

	colon = strrchr(address, ':');
	if (!colon || colon == address)
		return cli_usage(invocation, "--listen takes ADDRESS:PORT, such as %s, not '%s'",
				 DEFAULT_ADDRESS, given);
	*colon = '\0';
	if (*host == '[' && colon[-1] == ']') {
		host++;
		colon[-1] = '\0';
	}

	if (token_path && read_token(token_path, token, &gateway.pprof_token) != 0)
		return EXIT_FAILURE;
	if (token_path && gateway_sees_only_own(invocation->client))
		cli_note("profiles will hold only this user's processes; for all, put it in "
			 "perfd's admin_group");
	return gateway_run(&gateway, invocation, host, colon + 1);
}

const struct verb verb_proxy = {
	.name = "proxy",
	.summary = "Serve metrics and process statistics over TCP, for Prometheus",
	.description = "Whoever can reach the port may GET /metrics, status, processes, groups and\n"
		       "history. It serves no addresses, function names or program paths, whoever runs\n"
		       "it, except profiles to those who have the token of --pprof-token-file.\n"
		       "perfd-proxy.service runs it as an unprivileged user.\n",
	.examples = "  perfctl proxy\n"
		    "  perfctl proxy --listen 0.0.0.0:9799 --allow-host web1.example.org\n",
	.options = {
		{ "listen", "ADDR:PORT", "Where to listen (default " DEFAULT_ADDRESS ")", 'l' },
		{ "allow-host", "NAME",
		  "Also answer requests for this host name; repeat it for several", 0, true },
		{ "pprof-token-file", "FILE",
		  "Serve /debug/pprof/profile to clients that send the token in this file", 0 },
	},
	.run = run_proxy,
};
