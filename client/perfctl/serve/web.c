#include <sys/random.h>

#include "perfctl/selection.h"
#include "perfctl/serve/actions.h"
#include "perfctl/verbs.h"
#include "protocol.h"

#define TOKEN_BYTES 16

/* A week of a large machine's history may take this long. */
#define CALL_TIMEOUT_S 120

static const char *const routes[] = {
	PERFD_PATH_STATUS,  PERFD_PATH_HISTORY,	  PERFD_PATH_GROUPS,  PERFD_PATH_PROCESSES,
	PERFD_PATH_PROCESS, PERFD_PATH_FUNCTIONS, PERFD_PATH_STACKS,  PERFD_PATH_BRANCHES,
	PERFD_PATH_DIFF,    PERFD_PATH_PROFILES,  PERFD_PATH_REGIONS, NULL,
};

static int run_web(struct invocation *invocation)
{
	char token[2 * TOKEN_BYTES + 1];
	struct gateway gateway = {
		.routes = routes,
		.assets = assets,
		.actions = web_actions,
		.token = token,
		.timeout_s = CALL_TIMEOUT_S,
	};
	uint8_t secret[TOKEN_BYTES];
	int status = invocation_open_files(invocation);

	if (status != 0)
		return status;
	if (client_call(invocation->client, &(struct call){ .path = PERFD_PATH_STATUS }, NULL) < 0)
		return invocation_call_failed(invocation);
	if (getentropy(secret, sizeof(secret)) < 0)
		return cli_fail("cannot make a token: %s", strerror(errno));
	for (size_t i = 0; i < sizeof(secret); i++)
		snprintf(token + 2 * i, 3, "%02x", secret[i]);

	if (isatty(STDOUT_FILENO))
		cli_note("open this address, and keep it to yourself. Ctrl-C stops serving");
	return gateway_run(&gateway, invocation, "127.0.0.1",
			   invocation_option(invocation, "port") ?: "0");
}

const struct verb verb_web = {
	.name = "web",
	.summary = "Serve a dashboard to your browser, live or of files",
	.description =
		"It prints an address on 127.0.0.1 that holds a random token. Whoever has that\n"
		"address sees what you may see, until the command is stopped.\n",
	.examples = "  perfctl web\n"
		    "  perfctl web --from after.perfd --base-from before.perfd\n"
		    "  ssh -t -L 8000:127.0.0.1:8000 HOST perfctl web --port 8000\n",
	.options = {
		{ "port", "PORT", "Listen on this port (default: any free one)", 'p' },
		FROM_OPTION,
		BASE_FROM_OPTION,
	},
	.run = run_web,
};
