/*
 * A TCP server that passes chosen GET requests on to perfd, for `web` and `proxy`.
 *
 * The problem. Browsers and Prometheus need TCP, where there is no SO_PEERCRED to say who is
 * asking.
 *
 * The data. A struct gateway lists the routes that may pass, and the assets and actions that it
 * answers itself. Each connection has a thread, so a slow query holds up no other.
 *
 * The invariants.
 *  - perfd sees the gateway's own user, so a request never gets more rights than that user has.
 *  - No request is forwarded as it came: each is rebuilt from its route and its decoded parameters.
 *  - The Host header, and the token if there is one, are checked before any path is served.
 *
 * A TCP port in the daemon was rejected, since it would put a root process on the network.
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
	struct client *client;	/* This request's own connection to perfd. */
	struct call call;	/* Holds the request's query parameters. */
	const char *notes;	/* Optional, for the response's header Perfd-Notes. One line. */
	char id[ADMIT_ID_SIZE]; /* The pid in the request's path. */
};

/*
 * A path that the gateway answers itself. answer() and exchange_*() return false if no response
 * could be queued, which closes the connection.
 */
struct gateway_action {
	const char *path;
	bool (*answer)(struct exchange *exchange);
};

struct gateway {
	const char *const *routes;	      /* PERFD_PATH_ values, then NULL. */
	const struct asset *assets;	      /* Optional. Ends with a NULL path. */
	const struct gateway_action *actions; /* Optional. Ends with a NULL path. */
	const char *const *hosts;	      /* Optional. See admit_host(). */
	const char *token;		      /* If set, every path starts with it. */
	const char *pprof_token;	      /* If set, it opens PERFD_PATH_PPROF. */
	bool anonymous;			      /* Hides each process's `exe` and `owner`. */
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

/* Responds with the failure of the last call of the exchange's client. */
bool exchange_call_failed(struct exchange *exchange);

/* A parameter's value, or NULL. */
const char *exchange_parameter(const struct exchange *exchange, const char *name);

/* Whether perfd refuses to show @client other users' code. */
bool gateway_sees_only_own(struct client *client);
