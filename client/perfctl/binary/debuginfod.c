#include "perfctl/binary/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <libgen.h>
#include <signal.h>

#include "perfctl/verb.h"
#include "protocol.h"

/* Loaded on demand, since it links a second TLS library. */
#define LIBRARY "libdebuginfod.so.1"
#define CALL(library, function, ...) \
	((__typeof__(&(function)))dlsym(library, #function))(__VA_ARGS__)

struct download {
	const char *name;
	enum fetched what;
	bool is_announced;
};

bool debuginfod_is_wanted(void)
{
	const char *servers = getenv(DEBUGINFOD_URLS_ENV_VAR) ?: "";

	return servers[strspn(servers, " ")];
}

/* `record` blocks these signals until its profile is written. They must still end a download. */
static bool is_interrupted(void)
{
	sigset_t pending;

	return sigpending(&pending) == 0 &&
	       (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) ||
		sigismember(&pending, SIGHUP) || sigismember(&pending, SIGQUIT));
}

/*
 * libdebuginfod also calls this while it tidies its cache. Only a download has a URL. Any result
 * but 0 stops the download.
 */
static int on_progress(debuginfod_client *client, long n_done, long n_all)
{
	void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_NOLOAD);
	struct download *download = CALL(library, debuginfod_get_user_data, client);

	if (CALL(library, debuginfod_get_url, client) && !EXCHANGE(download->is_announced, true))
		cli_note("fetching %s%s",
			 download->what == FETCH_PROGRAM ? "" : "the debug file of ",
			 download->name);
	return is_interrupted();
}

int debuginfod_fetch(enum fetched what, const char *build_id, const char *name, char **ret)
{
	const unsigned char *hex = (const unsigned char *)build_id;
	struct download download = { name, what };
	debuginfod_client *client;
	void *library;
	int fd;

	if (!build_id || !debuginfod_is_wanted())
		return -ENOENT;
	library = dlopen(LIBRARY, RTLD_NOW);
	if (!library) {
		cli_note("DEBUGINFOD_URLS is set, but " LIBRARY " is not installed");
		return -ENOPKG;
	}
	client = CALL(library, debuginfod_begin);
	if (!client)
		return -ENOMEM;
	CALL(library, debuginfod_set_user_data, client, &download);
	CALL(library, debuginfod_set_progressfn, client, on_progress);
	if (what == FETCH_PROGRAM)
		fd = CALL(library, debuginfod_find_executable, client, hex, 0, ret);
	else
		fd = CALL(library, debuginfod_find_debuginfo, client, hex, 0, ret);
	CALL(library, debuginfod_end, client);

	if (fd >= 0)
		close(fd);
	else if (fd != -ENOENT)
		cli_note("cannot ask the servers in DEBUGINFOD_URLS about %s: %s", name,
			 strerror(-fd));
	return MIN(fd, 0);
}

/* Tells the daemon to search the cache that holds @file, which is CACHE/BUILD_ID/debuginfo. */
static void hand_over_cache(struct client *client, char *file)
{
	CLEANUP(freep) char *cache = realpath(dirname(dirname(file)), NULL);
	struct call call = { "POST", PERFD_PATH_SYMBOLS, .query = { { "cache", cache } } };

	if (client_call(client, &call, NULL) < 0)
		cli_note("%s", client_response(client)->error);
}

void debuginfod_name_samples(struct client *client, struct call selection, double min_share)
{
	CLEANUP(json_object_putp) json_object *reply = NULL;
	CLEANUP(freep) char *last = NULL;
	json_object *file;
	int r = 0;

	selection.path = PERFD_PATH_SYMBOLS;
	if (!debuginfod_is_wanted() || client_call(client, &selection, &reply) < 0)
		return;

	/* After an error, the next file would only wait for the same server. */
	for (size_t i = 0; (r == 0 || r == -ENOENT) && (file = field_item(reply, "stripped", i));
	     i++) {
		char *path;

		if (field_number(file, "total_samples") <
		    min_share * field_number(reply, "samples"))
			continue;
		r = debuginfod_fetch(FETCH_DEBUG_FILE, field_string(file, "build_id"),
				     field_string(file, "path") ?: "", &path);
		if (r == 0)
			free(EXCHANGE(last, path));
	}
	if (last)
		hand_over_cache(client, last);
}
