/* The files of client/web, which are built into perfctl. */
#pragma once

#include "util.h"

struct asset {
	const char *path, *content_type, *text;
};

/* Ends with a NULL path. */
extern const struct asset assets[];

/*
 * Writes a page that shows @reply, of /v1/stacks or /v1/diff, with the dashboard's flame graph. It
 * holds all that it needs. Returns 0 or -ENOMEM; the caller checks @file for errors.
 */
int assets_write_flame_page(FILE *file, const char *title, const char *reply);
