#include "perfctl/tool.h"

#include <signal.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "perfctl/output/show.h"
#include "perfctl/scratch.h"

/* 13 is the first whose llvm-mca writes JSON. */
#define LLVM_VERSION_MIN 13
#define LLVM_VERSION_MAX 40
#define TESTED_LLVM "19"

/* How much of a failed program's output is shown. */
#define REPORTED_BYTES 600

char *tool_find(const char *name)
{
	const char *folders = getenv("PATH") ?: "/bin:/usr/bin";

	if (strchr(name, '/'))
		return strdup(name);
	for (;;) {
		int length = strcspn(folders, ":");
		CLEANUP(freep)
		char *path = show_text("%.*s%s%s", length, folders, length ? "/" : "", name);
		struct stat status;

		if (path && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
		    access(path, X_OK) == 0)
			return TAKE(path);
		if (!folders[length])
			return NULL;
		folders += length + 1;
	}
}

char *tool_newest_llvm(const char *name)
{
	for (int version = LLVM_VERSION_MAX; version >= LLVM_VERSION_MIN; version--) {
		CLEANUP(freep) char *versioned = show_text("%s-%d", name, version);
		CLEANUP(freep) char *path = versioned ? tool_find(versioned) : NULL;

		if (path)
			return TAKE(versioned);
	}
	return strdup(name);
}

static bool is_installed(const char *name)
{
	CLEANUP(freep) char *path = name ? tool_find(name) : NULL;

	return path && access(path, X_OK) == 0;
}

char *tool_find_llvm(const char *name, const char *package, int version, const char *chosen,
		     struct problem *problem)
{
	CLEANUP(freep) char *found = chosen ? strdup(chosen) : show_text("%s-%d", name, version);

	if (!chosen && !is_installed(found))
		free(EXCHANGE(found, tool_newest_llvm(name)));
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

/* Joins the lines of @log from the first with "error" in it, or else its last lines. */
static const char *error_excerpt(char *log)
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

int tool_run(const char *const *arguments, struct problem *problem)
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
				   error_excerpt(log));
	if (status != 0)
		return problem_set(problem, "%s failed: %.*s", arguments[0], REPORTED_BYTES,
				   error_excerpt(log));
	return 0;
}
