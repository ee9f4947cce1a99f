/*
 * A TCP server that passes chosen GET requests on to perfd. No request is forwarded as it came:
 * each is rebuilt from the route that it matched and its decoded parameters.
 *
 * Each connection has a thread, so a slow query holds up nobody else.
 */
#pragma once

#include "perfctl/serve/admit.h"
#include "perfctl/serve/assets.h"
#include "perfctl/verb.h"

/* One request that has been admitted. */
struct exchange {
	const struct gateway *gateway;
	const struct invocation *invocation;
	struct MHD_Connection *connection;
	struct client *client;	/* Its own. */
	struct call call;	/* Its parameters. */
	const char *notes;	/* Optional, for the response's header Perfd-Notes. One line. */
	char id[ADMIT_ID_SIZE]; /* The pid in its path. */
};

/* A path that the gateway answers itself. Like those below, it returns whether it has responded. */
struct gateway_action {
	const char *path;
	bool (*answer)(struct exchange *exchange);
};

struct gateway {
	const char *const *routes;	      /* PERFD_PATH_ values, then NULL. */
	const struct asset *assets;	      /* Optional. Ends with a NULL path, */
	const struct gateway_action *actions; /* as does this. */
	const char *const *hosts;	      /* Optional. See admit_host(). */
	const char *token;		      /* If set, every path starts with it. */
	const char *pprof_token;	      /* If set, it opens PERFD_PATH_PPROF. */
	bool anonymous;			      /* Blank what perfd tells only a process's owner. */
	unsigned timeout_s;		      /* For a call to perfd. */
};

/*
 * Prints the URL, and serves on HOST:PORT. It returns an exit status if it cannot. SIGINT and
 * SIGTERM end the process, without waiting for any query.
 */
int gateway_run(const struct gateway *gateway, struct invocation *invocation, const char *host,
		const char *port);

bool exchange_respond(struct exchange *exchange, unsigned status, const char *content_type,
		      const void *body, size_t size);
bool exchange_respond_json(struct exchange *exchange, unsigned status, json_object *body);
bool exchange_refuse(struct exchange *exchange, unsigned status, const char *code,
		     const char *message);

/* Passes on the failure of the last call of its client. */
bool exchange_call_failed(struct exchange *exchange);

/* A parameter's value, or NULL. */
const char *exchange_parameter(const struct exchange *exchange, const char *name);

/* Whether perfd refuses to show @client other users' code. */
bool gateway_sees_only_own(struct client *client);
