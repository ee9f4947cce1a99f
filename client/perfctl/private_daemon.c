#include "perfctl/private_daemon.h"

#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "perfctl/output/show.h"
#include "perfctl/tool.h"
#include "perfctl/complain.h"

#define SOCKET_NAME "socket"

struct private_daemon {
	pid_t pid; /* Or 0. */
	int path_fd;
	char socket[sizeof("/proc/self/fd/2147483647")];
	int log_fd;
	off_t n_log_bytes; /* How much of the log has been printed. */
};

static char *find_perfd(void)
{
	CLEANUP(freep) char *own = realpath("/proc/self/exe", NULL);
	CLEANUP(freep) char *beside = own ? show_text("%s/perfd", dirname(own)) : NULL;

	return beside && access(beside, X_OK) == 0 ? TAKE(beside) : tool_find("perfd");
}

/*
 * Returns the listening socket or a negative errno. It binds through /proc/self/fd, since @folder
 * may be too long for sun_path.
 */
static int listen_in(struct private_daemon *daemon, const char *folder)
{
	CLEANUP(closep) int folder_fd = open(folder, O_PATH | O_CLOEXEC);
	CLEANUP(closep) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int r = 0;

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" SOCKET_NAME,
		 folder_fd);
	if (folder_fd < 0 || fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return -errno;
	daemon->path_fd = open(address.sun_path, O_PATH | O_CLOEXEC);
	if (daemon->path_fd < 0 || listen(fd, SOMAXCONN) < 0)
		r = -errno;
	unlink(address.sun_path);
	snprintf(daemon->socket, sizeof(daemon->socket), "/proc/self/fd/%d", daemon->path_fd);
	return r ?: TAKE_FD(fd);
}

static int listen_privately(struct private_daemon *daemon, int *ret_fd)
{
	const char *parent = getenv("TMPDIR");
	CLEANUP(freep) char *folder = NULL;

	parent = parent && *parent ? parent : P_tmpdir;
	folder = show_text("%s/perfctl-XXXXXX", parent);
	if (!folder || !mkdtemp(folder))
		return cli_fail("cannot make a folder in %s: %s; set TMPDIR to another", parent,
				strerror(errno));
	*ret_fd = listen_in(daemon, folder);
	rmdir(folder);
	return *ret_fd < 0 ? cli_fail("cannot make a socket in %s: %s", parent, strerror(-*ret_fd))
			   : 0;
}

static void execute(const char **words, pid_t parent, int listen_fd, int log_fd)
{
	/* If perfctl runs in a systemd service, the replay must not call sd_notify() for it. */
	unsetenv("NOTIFY_SOCKET");
	if (dup2(log_fd, STDERR_FILENO) >= 0 && dup2(log_fd, STDOUT_FILENO) >= 0 &&
	    fcntl(listen_fd, F_SETFD, 0) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 &&
	    getppid() == parent)
		execv(words[0], (char **)words);
	dprintf(log_fd, "cannot run %s: %s\n", words[0], strerror(errno));
	_exit(EXIT_FAILURE);
}

static int start(struct private_daemon *daemon, const char *const *arguments)
{
	CLEANUP(freep) char *program = find_perfd();
	CLEANUP(freep) const char **words = NULL;
	CLEANUP(closep) int listen_fd = -1;
	char option[sizeof("--serve-fd=-2147483648")];
	pid_t parent = getpid(), pid;
	size_t n = 0;

	if (!program)
		return cli_fail("files are read by perfd, which is neither beside perfctl nor in "
				"the PATH; install it");
	if (listen_privately(daemon, &listen_fd) != 0)
		return EXIT_FAILURE;
	while (arguments[n])
		n++;
	words = calloc(n + 3, sizeof(*words));
	if (!words)
		return cli_fail("out of memory");
	snprintf(option, sizeof(option), "--serve-fd=%d", listen_fd);
	words[0] = program;
	words[1] = option;
	memcpy(words + 2, arguments, n * sizeof(*words));

	signal(SIGCHLD, SIG_DFL); /* If it came ignored, stop() would get no exit status. */
	daemon->log_fd = memfd_create("perfd-log", MFD_CLOEXEC);
	pid = daemon->log_fd < 0 ? -1 : fork();
	if (pid == 0)
		execute(words, parent, listen_fd, daemon->log_fd);
	if (pid < 0)
		return cli_fail("cannot run %s: %s", program, strerror(errno));
	daemon->pid = pid;
	return 0;
}

int private_daemon_new(const char *const *arguments, struct private_daemon **ret)
{
	struct private_daemon *daemon = calloc(1, sizeof(*daemon));

	if (!daemon)
		return cli_fail("out of memory");
	daemon->path_fd = daemon->log_fd = -1;
	if (start(daemon, arguments) != 0) {
		private_daemon_free(daemon);
		return EXIT_FAILURE;
	}
	*ret = daemon;
	return 0;
}

/* SIGKILL is safe, since a replay writes nothing. Returns the wait status. */
static int stop(struct private_daemon *daemon)
{
	int status = 0;

	if (daemon->pid && kill(daemon->pid, SIGKILL) == 0)
		TEMP_FAILURE_RETRY(waitpid(daemon->pid, &status, 0));
	daemon->pid = 0;
	return status;
}

void private_daemon_free(struct private_daemon *daemon)
{
	if (!daemon)
		return;
	stop(daemon);
	closep(&daemon->path_fd);
	closep(&daemon->log_fd);
	free(daemon);
}

const char *private_daemon_socket(const struct private_daemon *daemon)
{
	return daemon->socket;
}

int private_daemon_fd(const struct private_daemon *daemon)
{
	return daemon->path_fd;
}

void private_daemon_print_log(struct private_daemon *daemon)
{
	char text[4096];
	ssize_t length;

	while ((length = pread(daemon->log_fd, text, sizeof(text) - 1, daemon->n_log_bytes)) > 0) {
		text[length] = '\0';
		length = strcspn(text, "\n");
		daemon->n_log_bytes += MAX(length + (text[length] == '\n'), 1);
		text[length] = '\0';
		cli_note("%s", skip_prefix(text, "perfd: ") ?: text);
	}
}

int private_daemon_explain_loss(struct private_daemon *daemon)
{
	off_t n_before = daemon->n_log_bytes;
	int status = stop(daemon);

	private_daemon_print_log(daemon);
	if (WIFSIGNALED(status) && (WTERMSIG(status) != SIGKILL || daemon->n_log_bytes == n_before))
		return cli_fail("the perfd that read the files has ended: %s",
				strsignal(WTERMSIG(status)));
	if (daemon->n_log_bytes == n_before)
		return cli_fail("the perfd that read the files has ended");
	return EXIT_FAILURE;
}
