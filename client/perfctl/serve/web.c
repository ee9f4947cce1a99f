#include <sys/random.h>

#include "perfctl/serve/gateway.h"
#include "perfctl/verbs.h"
#include "protocol.h"

#define TOKEN_BYTES 16

/* clang-format off */
#define SCRIPT(X, name) X(name, "/" #name ".js", #name ".js", "text/javascript")
#define FOR_EACH_ASSET(X) \
	X(page, "/", "index.html", "text/html") \
	X(style, "/style.css", "style.css", "text/css") \
	X(icon, "/icon.svg", "icon.svg", "image/svg+xml") \
	SCRIPT(X, api) SCRIPT(X, app) SCRIPT(X, dom) SCRIPT(X, format) SCRIPT(X, graph) \
	SCRIPT(X, mix) SCRIPT(X, overview) SCRIPT(X, period) SCRIPT(X, process) \
	SCRIPT(X, state) SCRIPT(X, widgets)

#define EMBED(name, path, file, type) \
	extern const char web_asset_##name[] __attribute__((visibility("hidden"))); \
	__asm__(".pushsection .rodata\n" \
		".globl web_asset_" #name "\n" \
		"web_asset_" #name ": .incbin \"client/web/" file "\"\n" \
		".byte 0\n" \
		".popsection");
#define DESCRIBE(name, path, file, type) { path, type "; charset=utf-8", web_asset_##name },

FOR_EACH_ASSET(EMBED)

static const struct gateway_asset assets[] = { FOR_EACH_ASSET(DESCRIBE) { 0 } };
/* clang-format on */

static const char *const routes[] = {
	PERFD_PATH_STATUS,
	PERFD_PATH_HISTORY,
	PERFD_PATH_GROUPS,
	PERFD_PATH_PROCESSES,
	PERFD_PATH_PROCESS,
	PERFD_PATH_PROCESS_HISTORY,
	PERFD_PATH_PROCESS_FUNCTIONS,
	PERFD_PATH_PROCESS_BRANCHES,
	PERFD_PATH_PROCESS_CALLS,
	PERFD_PATH_PROCESS_FINDINGS,
	PERFD_PATH_REGIONS,
	NULL,
};

static int run_web(struct invocation *invocation)
{
	char token[2 * TOKEN_BYTES + 1];
	struct gateway gateway = { .routes = routes, .assets = assets, .token = token };
	uint8_t secret[TOKEN_BYTES];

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
	.summary = "Serve a live dashboard to your browser",
	.description =
		"It prints an address on 127.0.0.1 that holds a random token. Whoever has that\n"
		"address sees what you may see, until the command is stopped.\n",
	.examples = "  perfctl web\n"
		    "  ssh -t -L 8000:127.0.0.1:8000 HOST perfctl web --port 8000\n",
	.options = { { "port", "PORT", "Listen on this port (default: any free one)", 'p' } },
	.run = run_web,
};
