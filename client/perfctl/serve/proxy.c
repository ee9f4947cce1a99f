#include "perfctl/serve/gateway.h"
#include "perfctl/verbs.h"
#include "protocol.h"

#define DEFAULT_ADDRESS "127.0.0.1:9799"

/* Only those that name no code. */
static const char *const routes[] = {
	PERFD_PATH_METRICS, PERFD_PATH_STATUS,	PERFD_PATH_PROCESSES,	    PERFD_PATH_PROCESS,
	PERFD_PATH_GROUPS,  PERFD_PATH_HISTORY, PERFD_PATH_PROCESS_HISTORY, NULL,
};

static int run_proxy(struct invocation *invocation)
{
	const char *given = invocation_option(invocation, "listen") ?: DEFAULT_ADDRESS;
	CLEANUP(freep) const char **hosts = calloc(invocation->n_options + 1, sizeof(*hosts));
	struct gateway gateway = { .routes = routes, .hosts = hosts, .anonymous = true };
	CLEANUP(freep) char *address = strdup(given);
	char *host = address, *colon;

	if (!hosts || !address)
		return cli_fail("out of memory");
	for (size_t i = 0, n = 0; i < invocation->n_options; i++)
		if (streq(invocation->options[i].name, "allow-host"))
			hosts[n++] = invocation->options[i].value;

	colon = strrchr(address, ':');
	if (!colon || colon == address)
		return cli_usage(invocation, "--listen takes ADDRESS:PORT, such as %s, not '%s'",
				 DEFAULT_ADDRESS, given);
	*colon = '\0';
	if (*host == '[' && colon[-1] == ']') {
		host++;
		colon[-1] = '\0';
	}
	return gateway_run(&gateway, invocation, host, colon + 1);
}

const struct verb verb_proxy = {
	.name = "proxy",
	.summary = "Serve metrics and process statistics over TCP, for Prometheus",
	.description = "Whoever can reach the port may GET /metrics, status, processes, groups and\n"
		       "history. It serves no addresses, function names or program paths, whoever runs\n"
		       "it. perfd-proxy.service runs it as an unprivileged user.\n",
	.examples = "  perfctl proxy\n"
		    "  perfctl proxy --listen 0.0.0.0:9799 --allow-host web1.example.org\n",
	.options = {
		{ "listen", "ADDR:PORT", "Where to listen (default " DEFAULT_ADDRESS ")", 'l' },
		{ "allow-host", "NAME", "A host name that clients use; may be repeated", 0, true },
	},
	.run = run_proxy,
};
