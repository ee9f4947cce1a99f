/* Decides which requests from the network may pass. All input here is untrusted. */
#pragma once

#include "util.h"

#define ADMIT_ID_SIZE 12

/*
 * Whether a Host header names this server: `localhost`, an IP address, or one of @names, which end
 * with NULL. Any other name may be one that a web page has pointed at us (DNS rebinding).
 */
bool admit_host(const char *header, const char *const *names);

/* These three compare in constant time, so that timing does not reveal @token. */
bool admit_secret(const char *text, const char *token);

/* Whether an Authorization header, which may be NULL, is "Bearer TOKEN". */
bool admit_bearer(const char *header, const char *token);

/* Returns what follows "/TOKEN" in @path, or NULL. */
const char *admit_token(const char *path, const char *token);

/* Returns the one of @patterns, which end with NULL, that @path matches. A star matches a pid. */
const char *admit_path(const char *path, const char *const *patterns, char ret_id[ADMIT_ID_SIZE]);
