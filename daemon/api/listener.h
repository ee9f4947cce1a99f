/* The listening socket: systemd's if it passed one, else perfd's own. */
#pragma once

#include <sys/un.h>

#include "util.h"

struct listener {
	int fd;
	int lock_fd;
	bool owns_file;
	struct sockaddr_un address;
};

#define LISTENER_INIT ((struct listener){ .fd = -1, .lock_fd = -1 })

/*
 * listener_claim() takes systemd's socket if there is one. Otherwise it locks @path, or the default
 * if that is NULL, and fails if another perfd has it. Clients cannot connect before
 * listener_open(). Both log their failures.
 */
int listener_claim(struct listener *listener, const char *path);
int listener_open(struct listener *listener);

/* Takes over the listening socket @fd, in place of a path. It logs its failure. */
int listener_inherit(struct listener *listener, int fd);

void listener_deinit(struct listener *listener);
