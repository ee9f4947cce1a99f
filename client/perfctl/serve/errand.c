#include "perfctl/serve/errand.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "perfctl/output/show.h"
#include "perfctl/private_daemon.h"

void errand_deinit(struct errand *errand)
{
	for (size_t i = 0; i < errand->n_words; i++)
		free(errand->words[i]);
	buffer_deinit(&errand->output);
}

void errand_add(struct errand *errand, const char *format, ...)
{
	va_list arguments;
	char *word = NULL;

	va_start(arguments, format);
	if (errand->n_words < ERRAND_WORDS_MAX)
		word = show_vtext(format, arguments);
	va_end(arguments);
	if (word)
		errand->words[errand->n_words++] = word;
	errand->failed |= !word;
}

/* Runs after fork(), when other threads may hold locks, so it makes only system calls. */
static void execute(char *const *words, int socket_fd, int output_fd, int notes_fd)
{
	sigset_t none;

	sigemptyset(&none);
	if (dup2(output_fd, STDOUT_FILENO) >= 0 && dup2(notes_fd, STDERR_FILENO) >= 0 &&
	    (socket_fd < 0 || fcntl(socket_fd, F_SETFD, 0) == 0) &&
	    prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && sigprocmask(SIG_SETMASK, &none, NULL) == 0)
		execv("/proc/self/exe", words);
	_exit(EXIT_FAILURE);
}

/* Joins the lines of stderr, without "perfctl: " and without the advice to try --help. */
static void read_notes(struct errand *errand, int fd)
{
	char text[sizeof(errand->notes) / 2] = "", *rest = text, *out = errand->notes;

	if (pread(fd, text, sizeof(text) - 1, 0) < 0)
		return;
	while (rest) {
		const char *line = strsep(&rest, "\n");

		if (*line && !skip_prefix(line, "Try 'perfctl "))
			out = stpcpy(stpcpy(out, out > errand->notes ? "; " : ""),
				     skip_prefix(line, "perfctl: ") ?: line);
	}
	safe_text(errand->notes);
}

static int read_output(struct errand *errand, int fd)
{
	struct stat st;

	if (fstat(fd, &st) < 0 || !buffer_room(&errand->output, st.st_size))
		return -errno;
	while (errand->output.size < (size_t)st.st_size) {
		size_t at = errand->output.size;
		ssize_t length = pread(fd, errand->output.bytes + at, st.st_size - at, at);

		if (length <= 0)
			return -EIO;
		errand->output.size += length;
	}
	return 0;
}

int errand_run(struct errand *errand, const struct invocation *invocation)
{
	const struct private_daemon *daemon = invocation->private_daemon;
	CLEANUP(closep) int output_fd = memfd_create("perfctl-output", MFD_CLOEXEC);
	CLEANUP(closep) int notes_fd = memfd_create("perfctl-notes", MFD_CLOEXEC);
	char *words[3 + ERRAND_WORDS_MAX + 1] = { "perfctl", "--socket",
						  (char *)invocation->socket };
	int status = 0;
	pid_t pid;

	memcpy(words + 3, errand->words, sizeof(errand->words));
	pid = errand->failed || output_fd < 0 || notes_fd < 0 ? -1 : fork();
	if (pid == 0)
		execute(words, daemon ? private_daemon_fd(daemon) : -1, output_fd, notes_fd);
	if (pid < 0 || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 ||
	    read_output(errand, output_fd) < 0) {
		snprintf(errand->notes, sizeof(errand->notes), "cannot run perfctl: %m");
		return -EIO;
	}

	read_notes(errand, notes_fd);
	if (WIFSIGNALED(status))
		snprintf(errand->notes, sizeof(errand->notes), "perfctl %s ended with signal %d",
			 errand->words[0], WTERMSIG(status));
	return status == 0 ? 0 : -EIO;
}
