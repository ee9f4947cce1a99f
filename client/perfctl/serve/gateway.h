/*
 * A TCP server that passes chosen GET requests on to perfd. No request is forwarded as it came:
 * each is rebuilt from the route that it matched and its decoded parameters.
 */
#pragma once

#include "perfctl/verb.h"

struct gateway_asset {
	const char *path, *content_type, *text;
};

struct gateway {
	const char *const *routes;	    /* PERFD_PATH_ values, then NULL. */
	const struct gateway_asset *assets; /* Optional. Ends with a NULL path. */
	const char *const *hosts;	    /* Optional. See admit_host(). */
	const char *token;		    /* If set, every path starts with it. */
	bool anonymous;			    /* Blank what perfd tells only a process's owner. */
};

/* Prints the URL, and serves on HOST:PORT until SIGINT or SIGTERM. Returns an exit status. */
int gateway_run(const struct gateway *gateway, struct invocation *invocation, const char *host,
		const char *port);
