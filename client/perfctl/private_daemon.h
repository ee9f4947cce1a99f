/*
 * A `perfd --replay` that serves files to this perfctl alone, for --from. So files are asked about
 * by the same code as the running daemon's history.
 *
 * perfctl makes the listening socket, so there is no start to wait for: a call is answered once the
 * files have been read, or fails when perfd gives up. The socket has no name in any folder, so
 * nobody else can connect, and nothing is left behind however perfctl ends.
 */
#pragma once

#include "util.h"

struct private_daemon;

/*
 * Starts perfd with @arguments, which end with NULL. It is killed when the calling thread ends.
 * Reports a failure, and returns an exit status.
 */
int private_daemon_new(const char *const *arguments, struct private_daemon **ret);
void private_daemon_free(struct private_daemon *daemon);

/*
 * A path for client_new(): /proc/self/fd/N, where N is private_daemon_fd(). A child process that
 * uses the path must inherit that descriptor.
 */
const char *private_daemon_socket(const struct private_daemon *daemon);
int private_daemon_fd(const struct private_daemon *daemon);

/* Prints what the daemon has logged since the last call. */
void private_daemon_print_log(struct private_daemon *daemon);

/* Ends a daemon that has hung up, says why it did, and returns the exit status for that. */
int private_daemon_explain_loss(struct private_daemon *daemon);
