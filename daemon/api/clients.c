#include "api/clients.h"

#include <fcntl.h>

#include "protocol.h"

/* So that other users cannot lock root out. */
#define RESERVED_FOR_ROOT 64

#define ACCEPTS_PER_WAKE 32
#define REFUSED_KEPT_US (2 * 1000 * 1000)

struct user {
	uid_t uid;
	unsigned int n_clients;
	UT_hash_handle hh;
};

int socket_peer(int fd, struct ucred *ret)
{
	socklen_t size = sizeof(*ret);

	return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, ret, &size) < 0 ? -errno : 0;
}

bool socket_peer_is_in_group(int fd, gid_t gid)
{
	CLEANUP(freep) gid_t *groups = NULL;
	socklen_t size = 0;

	/* With a size of 0 the call fails, and sets `size` to what it needs. */
	getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);
	groups = malloc(size + 1);
	if (!groups || getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size) < 0)
		return false;
	for (size_t i = 0; i < size / sizeof(*groups); i++)
		if (groups[i] == gid)
			return true;
	return false;
}

static struct user *find_user(const struct clients *clients, uid_t uid)
{
	struct user *user;

	HASH_FIND(hh, clients->users, &uid, sizeof(uid), user);
	return user;
}

int clients_enter(struct clients *clients, uid_t uid)
{
	struct user *user = find_user(clients, uid);

	if (!user) {
		user = calloc(1, sizeof(*user));
		if (!user)
			return -ENOMEM;
		user->uid = uid;
		HASH_ADD(hh, clients->users, uid, sizeof(uid), user);
		if (!HASH_ADDED(user)) {
			free(user);
			return -ENOMEM;
		}
	}
	user->n_clients++;
	clients->caps[CAP_CLIENTS].used++;
	return 0;
}

void clients_leave(struct clients *clients, uid_t uid)
{
	struct user *user = find_user(clients, uid);

	clients->caps[CAP_CLIENTS].used--;
	if (--user->n_clients == 0) {
		HASH_DEL(clients->users, user);
		free(user);
	}
}

/* Closes the @n oldest of the refused connections. */
static void close_refused(struct clients *clients, size_t n)
{
	for (size_t i = 0; i < n; i++) {
		/* Closing with the request unread would reset the connection. */
		recv(clients->refused[i], (char[4096]){}, 4096, MSG_DONTWAIT);
		close(clients->refused[i]);
	}
	clients->n_refused -= n;
	memmove(clients->refused, clients->refused + n, clients->n_refused * sizeof(int));
}

static int take_spare(struct clients *clients)
{
	if (clients->spare_fd < 0)
		clients->spare_fd =
			fcntl(sd_event_source_get_io_fd(clients->listener), F_DUPFD_CLOEXEC, 0);
	return clients->spare_fd < 0 ? -errno : 0;
}

static int on_refused_timer(sd_event_source *source, uint64_t time_us, void *context)
{
	struct clients *clients = context;

	close_refused(clients, clients->n_refused);
	take_spare(clients);
	return 0;
}

static void refuse(struct clients *clients, int fd, enum cap_id id)
{
	char body[160], text[320];
	int body_length = snprintf(body, sizeof(body),
				   "{\"error\":{\"code\":\"" PERFD_ERROR_BUSY
				   "\",\"message\":\"perfd is at its limit on %s\"}}\n",
				   cap_name(id));
	int length = snprintf(text, sizeof(text),
			      "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\n"
			      "Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%s",
			      body_length, body);

	send(fd, text, length, MSG_NOSIGNAL);
	shutdown(fd, SHUT_WR);

	if (clients->n_refused == REFUSED_KEPT)
		close_refused(clients, 1);
	clients->refused[clients->n_refused++] = fd;
	sd_event_source_set_time_relative(clients->refused_timer, REFUSED_KEPT_US);
	sd_event_source_set_enabled(clients->refused_timer, SD_EVENT_ONESHOT);
}

static void admit(struct clients *clients, int fd)
{
	struct cap *all = &clients->caps[CAP_CLIENTS];
	struct ucred peer = { .uid = -1 };
	const struct user *user;

	socket_peer(fd, &peer);
	user = find_user(clients, peer.uid);
	if (all->used + (peer.uid == 0 ? 0 : RESERVED_FOR_ROOT) >= all->limit) {
		all->reached++;
		refuse(clients, fd, CAP_CLIENTS);
	} else if (!cap_allows(&clients->caps[CAP_CLIENTS_PER_USER],
			       user ? user->n_clients + 1 : 1)) {
		refuse(clients, fd, CAP_CLIENTS_PER_USER);
	} else {
		clients->accepted(clients->context, fd);
	}
}

static int accept_one(int listen_fd)
{
	return accept4(listen_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
}

/* A connection that could not be accepted would wake the loop for ever. */
static void refuse_for_want_of_descriptors(struct clients *clients, int listen_fd)
{
	int fd;

	if (clients->spare_fd < 0 && clients->n_refused > 0)
		close_refused(clients, 1);
	closep(&clients->spare_fd);
	fd = accept_one(listen_fd);
	if (fd >= 0) {
		clients->caps[CAP_OPEN_FILES].reached++;
		refuse(clients, fd, CAP_OPEN_FILES);
	}
	take_spare(clients);
}

static int on_connection(sd_event_source *source, int listen_fd, uint32_t events, void *context)
{
	for (int i = 0; i < ACCEPTS_PER_WAKE; i++) {
		int fd = accept_one(listen_fd);

		if (fd < 0 && (errno == EMFILE || errno == ENFILE))
			refuse_for_want_of_descriptors(context, listen_fd);
		if (fd < 0)
			break;
		admit(context, fd);
	}
	return 0;
}

int clients_init(struct clients *clients, sd_event *event, int listen_fd)
{
	int r;

	if (fcntl(listen_fd, F_SETFL, O_NONBLOCK) < 0)
		return -errno;
	r = sd_event_add_io(event, &clients->listener, listen_fd, EPOLLIN, on_connection, clients);
	if (r >= 0)
		r = sd_event_add_time(event, &clients->refused_timer, CLOCK_MONOTONIC, UINT64_MAX,
				      0, on_refused_timer, clients);
	if (r >= 0)
		r = take_spare(clients);

	/* If even `spare_fd` cannot be opened, this rate limit keeps the loop from spinning. */
	return r < 0 ? r : sd_event_source_set_ratelimit(clients->listener, 10000, 1000);
}

void clients_deinit(struct clients *clients)
{
	clients->listener = sd_event_source_disable_unref(clients->listener);
	clients->refused_timer = sd_event_source_disable_unref(clients->refused_timer);
	close_refused(clients, clients->n_refused);
	closep(&clients->spare_fd);
}
