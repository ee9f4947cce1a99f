#include "perfctl/profile/helper.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "perfctl/output/show.h"
#include "perfctl/tool.h"

#define OLDEST_LLVM 14
#define TESTED_LLVM "19"
#define REPORTED_BYTES 600
#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-./=,:@"

int scratch_init(struct scratch *scratch)
{
	CLEANUP(closep) int fd = memfd_create("perfctl", 0);

	scratch->file = fd < 0 ? NULL : fdopen(fd, "w+");
	if (!scratch->file)
		return -errno;
	snprintf(scratch->path, sizeof(scratch->path), "/proc/self/fd/%d", TAKE_FD(fd));
	return 0;
}

void scratch_deinit(struct scratch *scratch)
{
	fclosep(&scratch->file);
	scratch->file = NULL;
}

int scratch_copy(struct scratch *scratch, FILE *out)
{
	char chunk[1 << 16];
	size_t n;

	rewind(scratch->file);
	while ((n = fread(chunk, 1, sizeof(chunk), scratch->file)) > 0)
		if (fwrite(chunk, 1, n, out) != n)
			return -errno;
	return ferror(scratch->file) ? -EIO : 0;
}

static bool is_installed(const char *name)
{
	CLEANUP(freep) char *path = name ? tool_find(name) : NULL;

	return path && access(path, X_OK) == 0;
}

char *helper_find_llvm(const char *name, const char *package, int version, const char *chosen,
		       struct problem *problem)
{
	CLEANUP(freep) char *found = chosen ? strdup(chosen) : show_text("%s-%d", name, version);

	if (!chosen && !is_installed(found))
		free(EXCHANGE(found, tool_newest_llvm(name, OLDEST_LLVM)));
	if (is_installed(found))
		return TAKE(found);

	if (chosen)
		problem_set(problem, "cannot run %s, which --tool names", chosen);
	else
		problem_set(problem,
			    "%s is not on the PATH. Install it, as with 'sudo apt install %s-%s', "
			    "or name it with --tool",
			    name, package, TESTED_LLVM);
	return NULL;
}

/* Returns its wait status, or a negative errno. */
static int spawn_and_wait(const char *const *arguments, int log_fd)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none;
	int error, status;
	pid_t pid;

	sigemptyset(&none);
	signal(SIGCHLD, SIG_DFL);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&actions);
	error = posix_spawn_file_actions_adddup2(&actions, log_fd, STDOUT_FILENO)
			?: posix_spawn_file_actions_adddup2(&actions, log_fd, STDERR_FILENO)
			?: posix_spawnp(&pid, arguments[0], &actions, &attributes,
					(char *const *)arguments, environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	if (error)
		return -error;
	return waitpid(pid, &status, 0) < 0 ? -errno : status;
}

/* From the first error on, or else the end; in one line. */
static const char *last_words(char *log)
{
	char *start = strcasestr(log, "error");

	if (!start)
		start = log + MAX(strlen(log), REPORTED_BYTES) - REPORTED_BYTES;
	while (start > log && start[-1] != '\n')
		start--;
	for (char *at = start; (at = strchr(at, '\n'));)
		*at = at[1] ? ' ' : '\0';
	return start;
}

int helper_run(const char *const *arguments, char **ret_log, struct problem *problem)
{
	CLEANUP(scratch_deinit) struct scratch output = {};
	CLEANUP(freep) char *log = NULL;
	size_t capacity = 0;
	int status = fflush(NULL) != 0 ? -errno : scratch_init(&output);

	status = status ?: spawn_and_wait(arguments, fileno(output.file));
	if (status < 0)
		return problem_set(problem, "cannot run %s: %s", arguments[0], strerror(-status));

	rewind(output.file);
	if (getdelim(&log, &capacity, '\0', output.file) < 0)
		free(EXCHANGE(log, strdup("")));
	if (!log)
		return -ENOMEM;
	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGINT)
		return -EINTR;
	if (WIFSIGNALED(status))
		return problem_set(problem, "%s ended with SIG%s. %.*s", arguments[0],
				   sigabbrev_np(WTERMSIG(status)) ?: "NAL", REPORTED_BYTES,
				   last_words(log));
	if (status != 0)
		return problem_set(problem, "%s failed: %.*s", arguments[0], REPORTED_BYTES,
				   last_words(log));
	if (ret_log)
		*ret_log = TAKE(log);
	return 0;
}

static void write_quoted(FILE *file, const char *word)
{
	bool is_plain = *word && word[strspn(word, PLAIN_CHARACTERS)] == '\0';

	fputs(is_plain ? "" : "'", file);
	for (; *word; word++)
		if (*word == '\'')
			fputs("'\\''", file);
		else
			fputc(*word, file);
	fputs(is_plain ? "" : "'", file);
}

char *shell_words(const char *const *words)
{
	char *text = NULL;
	size_t size;
	FILE *file = open_memstream(&text, &size);

	if (!file)
		return NULL;
	for (size_t i = 0; words[i]; i++) {
		fputs(i > 0 ? " " : "", file);
		write_quoted(file, words[i]);
	}
	fclose(file);
	return text;
}

const char *word_format(struct word *word, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(word->text, sizeof(word->text), format, arguments);
	va_end(arguments);
	return word->text;
}
