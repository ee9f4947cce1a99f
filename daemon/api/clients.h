/* Accepts connections, within the limits on clients in all and for each user. */
#pragma once

#include <sys/socket.h>
#include <systemd/sd-event.h>

#include "base/cap.h"
#include "base/hash.h"

#define REFUSED_KEPT 16

struct clients {
	struct cap *caps;
	void (*accepted)(void *context, int fd); /* Takes @fd, and calls clients_enter() for it. */
	void *context;

	sd_event_source *listener;
	int spare_fd; /* Given up to accept and refuse a client when descriptors have run out. */
	struct user *users;

	/*
	 * Refused connections, oldest first. They stay open for a moment, since a client whose
	 * write fails on a closed socket does not read the 503.
	 */
	int refused[REFUSED_KEPT];
	size_t n_refused;
	sd_event_source *refused_timer;
};

/* The caller has set `caps`, `accepted`, `context`, and `spare_fd` to -1. It keeps @listen_fd. */
int clients_init(struct clients *clients, sd_event *event, int listen_fd);
void clients_deinit(struct clients *clients);

/* Counts a connection of @uid. Returns 0 or -ENOMEM. */
int clients_enter(struct clients *clients, uid_t uid);
void clients_leave(struct clients *clients, uid_t uid);

int socket_peer(int fd, struct ucred *ret);

/* Whether @gid was among the peer's supplementary groups when it connected. */
bool socket_peer_is_in_group(int fd, gid_t gid);
