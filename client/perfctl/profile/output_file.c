#include "perfctl/profile/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "perfctl/output/show.h"

static bool is_stream(const char *path)
{
	struct stat status;

	return streq(path, "-") || streq(path, "/dev/stdout") ||
	       (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

static int adopt(struct output_file *output, int fd)
{
	CLEANUP(closep) int owned = fd;

	output->file = fd < 0 ? NULL : fdopen(fd, "w");
	if (!output->file)
		return -errno;
	TAKE_FD(owned);
	return 0;
}

static mode_t default_mode(void)
{
	mode_t mask = umask(0);

	umask(mask);
	return 0666 & ~mask;
}

static void hold_signals(struct output_file *output)
{
	sigset_t all;

	sigfillset(&all);
	output->holds_signals = sigprocmask(SIG_BLOCK, &all, &output->old_mask) == 0;
}

static int open_temporary(struct output_file *output, const char *path)
{
	CLEANUP(freep) char *pattern = NULL;
	struct stat old;
	int fd, r;

	if (stat(path, &old) < 0) {
		if (errno != ENOENT || !*path)
			return -errno;
		old.st_mode = default_mode();
	} else if (S_ISDIR(old.st_mode)) {
		return -EISDIR;
	}

	/* A symlink stays, and its target is replaced. */
	output->path = realpath(path, NULL) ?: strdup(path);
	if (output->path)
		pattern = show_text("%.*s.perfctl-XXXXXX",
				    (int)(basename(output->path) - output->path), output->path);
	hold_signals(output);
	fd = pattern ? mkostemp(pattern, O_CLOEXEC) : -1;
	if (fd < 0)
		return -errno;
	output->temporary_path = TAKE(pattern);
	r = adopt(output, fd);
	if (r == 0 && fchmod(fd, old.st_mode & 0666) < 0 && errno != EPERM)
		return -errno;
	return r;
}

int output_file_open(struct output_file *output, const char *path)
{
	if (streq(path, "-") || streq(path, "/dev/stdout"))
		return adopt(output, fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
	if (is_stream(path))
		return adopt(output, open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC));
	return open_temporary(output, path);
}

int output_file_check(const char *path)
{
	CLEANUP(output_file_deinit) struct output_file output = {};

	return is_stream(path) ? 0 : open_temporary(&output, path);
}

int output_file_commit(struct output_file *output)
{
	if (fflush(output->file) != 0 || ferror(output->file))
		return -(errno ?: EIO);
	if (output->temporary_path && fsync(fileno(output->file)) < 0)
		return -errno;
	if (fclose(TAKE(output->file)) != 0)
		return -errno;
	if (output->temporary_path && rename(output->temporary_path, output->path) < 0)
		return -errno;
	free(TAKE(output->temporary_path));
	return 0;
}

void output_file_deinit(struct output_file *output)
{
	fclosep(&output->file);
	if (output->temporary_path)
		unlink(output->temporary_path);
	free(output->temporary_path);
	free(output->path);
	if (output->holds_signals)
		sigprocmask(SIG_SETMASK, &output->old_mask, NULL);
}
