#include "api/listener.h"

#include <fcntl.h>
#include <grp.h>
#include <libgen.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "base/log.h"
#include "protocol.h"

#define LOCK_SUFFIX ".lock"
#define LOCK_PATH_SIZE (sizeof(((struct sockaddr_un *)NULL)->sun_path) + sizeof(LOCK_SUFFIX))

static const char *lock_path(const struct listener *listener, char path[LOCK_PATH_SIZE])
{
	snprintf(path, LOCK_PATH_SIZE, "%s" LOCK_SUFFIX, listener->address.sun_path);
	return path;
}

void listener_deinit(struct listener *listener)
{
	char path[LOCK_PATH_SIZE];

	if (listener->owns_file)
		unlink(listener->address.sun_path);
	if (listener->lock_fd >= 0)
		unlink(lock_path(listener, path));
	closep(&listener->fd);
	closep(&listener->lock_fd);
}

static int refuse_second(const struct listener *listener)
{
	return log_failure(
		-EADDRINUSE,
		"another perfd is already running on %s; stop it, or give this one a --socket",
		listener->address.sun_path);
}

/* A perfd that is still starting does not answer yet, so its socket alone would look stale. */
static int take_lock(struct listener *listener)
{
	const char *socket_path = listener->address.sun_path;
	char path[LOCK_PATH_SIZE];
	CLEANUP(closep) int fd = -1;

	if (mkdir(dirname((char *)lock_path(listener, path)), 0755) == 0)
		chmod(path, 0755);

	fd = open(lock_path(listener, path), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (fd < 0)
		return log_failure(-errno, "cannot make a socket at %s: %m; %s", socket_path,
				   errno == EACCES ? "run perfd as root, or choose a --socket"
						   : "choose another --socket");
	if (flock(fd, LOCK_EX | LOCK_NB) < 0)
		return refuse_second(listener);
	listener->lock_fd = TAKE_FD(fd);
	return 0;
}

static int remove_stale_socket(const struct listener *listener)
{
	CLEANUP(closep) int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	const char *path = listener->address.sun_path;
	struct stat st;

	if (lstat(path, &st) < 0)
		return 0;
	if (!S_ISSOCK(st.st_mode))
		return log_failure(-EEXIST,
				   "%s exists and is not a socket; choose another --socket", path);
	if (connect(probe, (const struct sockaddr *)&listener->address,
		    sizeof(listener->address)) == 0 ||
	    errno == EAGAIN)
		return refuse_second(listener);
	if (errno != ECONNREFUSED || unlink(path) < 0)
		return log_failure(-errno, "cannot replace %s: %m", path);
	return 0;
}

int listener_inherit(struct listener *listener, int fd)
{
	socklen_t size = sizeof(listener->address);

	if (sd_is_socket_unix(fd, SOCK_STREAM, true, NULL, 0) <= 0)
		return log_failure(-EINVAL,
				   "descriptor %d is not a listening Unix stream; under systemd, "
				   "perfd.socket needs ListenStream= with a path",
				   fd);
	listener->fd = fd;
	fcntl(fd, F_SETFD, FD_CLOEXEC);
	getsockname(fd, (struct sockaddr *)&listener->address, &size);
	return 0;
}

int listener_claim(struct listener *listener, const char *path)
{
	struct sockaddr_un *address = &listener->address;

	if (sd_listen_fds(true) > 0)
		return listener_inherit(listener, SD_LISTEN_FDS_START);

	path = path ?: PERFD_DEFAULT_SOCKET;
	if (!*path || strlen(path) >= sizeof(address->sun_path))
		return log_failure(-ENAMETOOLONG, "the socket's path must have 1 to %zu bytes: %s",
				   sizeof(address->sun_path) - 1, path);
	address->sun_family = AF_UNIX;
	memcpy(address->sun_path, path, strlen(path));
	return take_lock(listener) ?: remove_stale_socket(listener);
}

int listener_open(struct listener *listener)
{
	const char *path = listener->address.sun_path;
	const struct group *group;
	mode_t mask;

	if (listener->fd >= 0)
		return 0;

	listener->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	mask = umask(0117);
	listener->owns_file =
		listener->fd >= 0 && bind(listener->fd, (const struct sockaddr *)&listener->address,
					  sizeof(listener->address)) == 0;
	umask(mask);

	group = listener->owns_file && geteuid() == 0 ? getgrnam(PERFD_GROUP) : NULL;
	if (group && lchown(path, -1, group->gr_gid) < 0)
		log_warning("cannot give %s to the group " PERFD_GROUP ": %m", path);

	if (!listener->owns_file || listen(listener->fd, SOMAXCONN) < 0)
		return log_failure(-errno, "cannot listen on %s: %m", path);
	return 0;
}
