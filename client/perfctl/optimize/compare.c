#include "perfctl/optimize/compare.h"

#include <fcntl.h>
#include <math.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "perfctl/record/command.h"
#include "perfctl/word.h"

struct run {
	double wall_ns;
	double cpu_ns;
	int status;
};

static int write_text(const char *path, const char *text)
{
	CLEANUP(closep) int fd = open(path, O_WRONLY | O_CLOEXEC);

	return fd < 0 || write(fd, text, strlen(text)) < 0 ? -errno : 0;
}

/* A user without privileges gets a user namespace too, and keeps their ids in it. */
static int enter_namespace(void)
{
	const char *users = WORD("%u %u 1", geteuid(), geteuid());
	const char *groups = WORD("%u %u 1", getegid(), getegid());

	if (unshare(CLONE_NEWNS) == 0)
		return 0;
	if (unshare(CLONE_NEWUSER | CLONE_NEWNS) < 0)
		return -errno;
	return write_text("/proc/self/uid_map", users) ?: write_text("/proc/self/setgroups", "deny")
						       ?: write_text("/proc/self/gid_map", groups);
}

static int bind_over_binary(const char *version, const char *binary)
{
	int r = enter_namespace();

	if (r == 0 && (mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0 ||
		       mount(version, binary, NULL, MS_BIND, NULL) < 0))
		return -errno;
	return r;
}

/* Runs in the child, and returns only on failure. Without @arguments it only tries the mount. */
static int execute(const struct comparison *comparison, const char *version, char **arguments)
{
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	int r = comparison->uses_mounts ? bind_over_binary(version, comparison->binary) : 0;

	if (r < 0)
		return r;
	if (!arguments)
		_exit(0);

	/* If stdin is a file, each run reads it from its start. */
	if (isatty(STDIN_FILENO) || lseek(STDIN_FILENO, 0, SEEK_SET) < 0)
		dup2(null, STDIN_FILENO);
	dup2(null, STDOUT_FILENO);
	dup2(null, STDERR_FILENO);
	if (comparison->uses_mounts)
		execvp(arguments[0], arguments);
	else
		execv(version, arguments);
	return -errno;
}

static double timeval_ns(struct timeval time)
{
	return (double)(time.tv_sec * NS_PER_S + time.tv_usec * NS_PER_US);
}

static int run_once(const struct comparison *comparison, const char *version, char **arguments,
		    struct run *ret)
{
	CLEANUP(closep) int reader = -1, writer = -1;
	uint64_t start_ns = now_ns(CLOCK_MONOTONIC);
	struct rusage usage;
	int ends[2], r = 0;
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return -errno;
	reader = ends[0];
	writer = ends[1];
	pid = fork();
	if (pid == 0)
		_exit(write(writer, &(int){ execute(comparison, version, arguments) },
			    sizeof(int)) < 0);
	closep(&writer);
	if (pid < 0 || read(reader, &r, sizeof(r)) < 0 || wait4(pid, &ret->status, 0, &usage) < 0)
		return -errno;

	ret->wall_ns = (double)(now_ns(CLOCK_MONOTONIC) - start_ns);
	ret->cpu_ns = MAX(timeval_ns(usage.ru_utime) + timeval_ns(usage.ru_stime), 1);
	return r;
}

int comparison_prepare(struct comparison *comparison, struct problem *problem)
{
	int r;

	signal(SIGCHLD, SIG_DFL);
	comparison->uses_mounts = true;
	r = run_once(comparison, comparison->binary, NULL, &(struct run){});
	comparison->uses_mounts = r == 0;
	if (r == 0 || comparison->is_run_directly)
		return 0;
	return problem_set(problem,
			   "--compare needs a mount namespace, unless the command starts with the "
			   "binary itself, and cannot make one: %s",
			   strerror(-r));
}

static const char *describe_end(int status, struct word *word)
{
	if (WIFSIGNALED(status))
		return word_format(word, "SIG%s", sigabbrev_np(WTERMSIG(status)) ?: "NAL");
	return word_format(word, "status %d", WEXITSTATUS(status));
}

int comparison_add_round(struct comparison *comparison, const char *new_version,
			 struct problem *problem)
{
	const char *versions[] = { comparison->binary, new_version };
	unsigned int round = comparison->n_rounds;
	struct run runs[2] = {};

	/* The second to run finds the caches warm, so the order alternates. */
	for (unsigned int i = 0; i < 2; i++) {
		unsigned int which = (round + i) % 2;
		int r = run_once(comparison, versions[which], comparison->arguments, &runs[which]);

		if (r < 0)
			return problem_set(problem, "cannot run %s again: %s",
					   comparison->arguments[0], strerror(-r));
	}
	if (shell_status(runs[0].status) != comparison->exit_status)
		return problem_set(
			problem,
			"the command ends with %s when it is run again, unlike the first "
			"time; --compare needs one that can be repeated",
			describe_end(runs[0].status, &(struct word){}));
	if (runs[0].status != runs[1].status)
		return problem_set(
			problem,
			"the command ends with %s when it uses %s, and with %s otherwise: "
			"do not use that copy",
			describe_end(runs[1].status, &(struct word){}), new_version,
			describe_end(runs[0].status, &(struct word){}));

	comparison->wall_logs[round] = log(runs[0].wall_ns / runs[1].wall_ns);
	comparison->cpu_logs[round] = log(runs[0].cpu_ns / runs[1].cpu_ns);
	comparison->old_wall_ns += runs[0].wall_ns;
	comparison->new_wall_ns += runs[1].wall_ns;
	comparison->n_rounds++;
	return 0;
}

/* The 97.5th percentile of Student's t. From 5 degrees on, this fit is within 0.2% of it. */
static double student(size_t degrees)
{
	static const double exact[] = { NAN, 12.706, 4.303, 3.182, 2.776 };

	return degrees < ARRAY_SIZE(exact) ? exact[degrees]
					   : 1.96 + 2.376 / ((double)degrees - 1.12);
}

struct ratio ratio_from_logs(const double *logs, size_t n)
{
	double mean = 0, squares = 0, margin;

	for (size_t i = 0; i < n; i++)
		mean += logs[i] / (double)n;
	for (size_t i = 0; i < n; i++)
		squares += (logs[i] - mean) * (logs[i] - mean);
	margin = student(n - 1) * sqrt(squares / (double)(n - 1) / (double)n);
	return (struct ratio){ exp(mean), exp(mean - margin), exp(mean + margin) };
}
