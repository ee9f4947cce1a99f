#include "perfctl/optimize/rewrite.h"

#include <fcntl.h>
#include <libgen.h>
#include <signal.h>

#include "perfctl/formats/bolt.h"
#include "perfctl/scratch.h"
#include "perfctl/tool.h"

#define ARGUMENTS_MAX (REWRITE_OPTIONS_MAX + 32)

void rewrite_deinit(struct rewrite *rewrite)
{
	free(rewrite->bolt);
	image_deinit(&rewrite->original);
}

/* BOLT gives its output the input's build id, with the last bit flipped. */
static bool is_original_of(const struct image *original, const struct image *rewritten)
{
	const char *a = original->binary->build_id, *b = rewritten->binary->build_id;
	size_t last = a && b && *a && strlen(a) == strlen(b) ? strlen(a) - 1 : 0;

	return last > 0 && strncmp(a, b, last) == 0 &&
	       (strtol(a + last, NULL, 16) ^ strtol(b + last, NULL, 16)) == 1;
}

static bool try_original(struct rewrite *rewrite, const struct image *rewritten, const char *path)
{
	if (image_open(&rewrite->original, path) == 0 &&
	    is_original_of(&rewrite->original, rewritten))
		return true;
	image_deinit(&rewrite->original);
	return false;
}

/* BOLT notes its command line without quotes, so any run of words may be the input's path. */
static bool search_command_line(struct rewrite *rewrite, const struct image *image)
{
	static const char mark[] = "command line:";
	struct bytes note = image_section(image, BOLT_INFO_SECTION);
	const char *found = note.left ? memmem(note.next, note.left, mark, strlen(mark)) : NULL;
	CLEANUP(freep)
	char *line =
		found ? strndup(found, MIN((const char *)note.next + note.left - found, PATH_MAX))
		      : NULL;
	int folder_length =
		(int)(strrchr(image->path, '/') ? strrchr(image->path, '/') - image->path : 0);

	for (const char *start = line; start && (start = strchr(start, ' '));) {
		for (const char *end = start++; *end;) {
			const char *path;

			end = strchrnul(end + 1, ' ');
			path = WORD("%.*s", (int)(end - start), start);
			if (try_original(rewrite, image, path) ||
			    try_original(rewrite, image,
					 WORD("%.*s/%s", folder_length, image->path,
					      strrchr(path, '/') ? strrchr(path, '/') + 1 : path)))
				return true;
		}
	}
	return false;
}

static int find_original(struct rewrite *rewrite, const struct image *image,
			 struct problem *problem)
{
	const char *named = rewrite->original_path;
	int r;

	if (!named && search_command_line(rewrite, image))
		return 0;
	if (!named)
		return problem_set(
			problem,
			"BOLT wrote %s, and must start again from the binary that it was "
			"given then: name that with --original",
			image->path);
	r = image_open(&rewrite->original, named);
	if (r < 0)
		return problem_set(problem, "cannot read %s: %s", named, binary_strerror(r));
	if (image->binary->build_id && !is_original_of(&rewrite->original, image))
		return problem_set(problem, "BOLT made %s from another build than %s", image->path,
				   named);
	return 0;
}

/* Called through a symlink, as Debian installs it, BOLT does not find the library for -hugify. */
static int find_bolt(struct rewrite *rewrite, const char *chosen, struct problem *problem)
{
	CLEANUP(freep) char *name = tool_find_llvm("llvm-bolt", "bolt", 0, chosen, problem);
	CLEANUP(freep) char *path = name ? tool_find(name) : NULL;

	rewrite->bolt = path ? realpath(path, NULL) : NULL;
	return rewrite->bolt ? 0 : -ENOENT;
}

int rewrite_prepare(struct rewrite *rewrite, struct exporter *exporter)
{
	const struct image *image = &exporter->data.image;
	struct problem *problem = &exporter->data.problem;
	int r = 0;

	if (image_has_section(image, ".go.buildinfo"))
		return problem_set(
			problem,
			"BOLT would break %s, which is a Go program: write a profile for "
			"Go's compiler instead, with --format go",
			image->path);
	if (image_has_section(image, "__ksymtab"))
		return problem_set(
			problem,
			"%s is a kernel, which needs BOLT within its own build: export a "
			"profile for that instead",
			image->path);
	if (format_bolt.check(image, problem) != FIT)
		return -EINVAL;

	if (bolt_has_rewritten(image))
		r = find_original(rewrite, image, problem);
	else if (rewrite->original_path)
		r = problem_set(problem, "--original is for a binary that BOLT wrote, unlike %s",
				image->path);
	if (r == 0 && rewrite->original.binary &&
	    format_bolt.check(&rewrite->original, problem) != FIT)
		return -EINVAL;
	if (r < 0)
		return r;

	return find_bolt(rewrite, exporter->data.options.tool, problem);
}

int rewrite_check_output(const char *path)
{
	CLEANUP(freep) char *target = strdup(path);
	struct stat status;

	if (!target)
		return -ENOMEM;
	if (stat(target, &status) == 0 && !S_ISREG(status.st_mode))
		return S_ISDIR(status.st_mode) ? -EISDIR : -ENOTSUP;
	return eaccess(dirname(target), W_OK | X_OK) < 0 ? -errno : 0;
}

static int write_program(int fd, struct scratch *content, const char *target, mode_t mode)
{
	CLEANUP(fclosep) FILE *file = fdopen(fd, "w");
	struct stat old;
	int r = file ? scratch_copy(content, file) : -errno;

	if (lstat(target, &old) == 0 && S_ISREG(old.st_mode)) {
		mode = old.st_mode | (old.st_mode & 0444) >> 2;
		if (fchown(fd, old.st_uid, old.st_gid) < 0 && errno != EPERM)
			r = r ?: -errno;
	}
	if (r == 0 && (fflush(file) != 0 || fchmod(fd, mode & 0777) < 0 || fsync(fd) < 0))
		r = -errno;
	return r;
}

/*
 * Like a linker, this puts a new file in the place of an old one. Writing into a library that is in
 * use would crash its processes. A symbolic link is replaced too, since another user may have
 * planted it.
 */
static int install(struct scratch *content, const char *target, mode_t mode)
{
	sigset_t all, old_mask;
	struct word temporary;
	int fd, r;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &old_mask);
	word_format(&temporary, "%s.XXXXXX", target);
	fd = mkostemp(temporary.text, O_CLOEXEC);
	r = fd < 0 ? -errno : write_program(fd, content, target, mode);
	if (r == 0 && rename(temporary.text, target) < 0)
		r = -errno;
	if (r < 0 && fd >= 0)
		unlink(temporary.text);
	sigprocmask(SIG_SETMASK, &old_mask, NULL);
	return r;
}

/* Has BOLT translate the profile of a binary that it wrote into @fdata, which fits the original. */
static int translate(const struct rewrite *rewrite, struct exporter *exporter,
		     const struct scratch *fdata)
{
	CLEANUP(scratch_deinit) struct scratch text = {};
	int r = scratch_init(&text) ?: exporter_write(exporter, text.file);

	return r
		       ?: tool_run((const char *[]){ rewrite->bolt, exporter->data.image.path,
						     "-pa", "-p", text.path, "--aggregate-only",
						     "-o", fdata->path, NULL },
				   &exporter->data.problem);
}

static int run_bolt(const struct rewrite *rewrite, const struct image *input,
		    const char *const *profile, const struct scratch *output, bool keeps_debug_info,
		    struct profile_data *data)
{
	const char *arguments[ARGUMENTS_MAX] = { rewrite->bolt, input->path,   "-o",
						 output->path,	"-enable-bat", BOLT_PASSES };
	size_t n = 0;

	while (arguments[n])
		n++;
	if (keeps_debug_info)
		arguments[n++] = "-update-debug-sections";
	if (data->options.estimates_misses) {
		arguments[n++] = BOLT_CMOV_PASS;
		arguments[n++] = BOLT_CMOV_ANY_BIAS;
	}
	while (*profile)
		arguments[n++] = *profile++;
	for (const char *const *option = rewrite->options; *option; option++)
		arguments[n++] = *option;
	return tool_run(arguments, &data->problem);
}

int rewrite_run(struct rewrite *rewrite, struct exporter *exporter, const char *path)
{
	const struct image *input =
		rewrite->original.binary ? &rewrite->original : &exporter->data.image;
	struct problem *problem = &exporter->data.problem;
	CLEANUP(scratch_deinit) struct scratch profile = {};
	CLEANUP(scratch_deinit) struct scratch output = {};
	const char *const direct[] = { "-pa", "-p", profile.path, NULL };
	const char *const translated[] = { "-data", profile.path, NULL };
	const char *const *source = rewrite->original.binary ? translated : direct;
	bool has_debug_info = image_has_section(input, ".debug_info");
	int r = scratch_init(&profile) ?: scratch_init(&output);

	if (r == 0 && rewrite->original.binary)
		r = translate(rewrite, exporter, &profile);
	else if (r == 0)
		r = exporter_write(exporter, profile.file);
	if (r < 0)
		return r;

	r = run_bolt(rewrite, input, source, &output, has_debug_info, &exporter->data);
	if (r < 0 && r != -EINTR && has_debug_info) {
		rewrite->lost_debug_info = true;
		r = run_bolt(rewrite, input, source, &output, false, &exporter->data);
	}
	if (r < 0)
		return r;
	r = install(&output, path, input->stat.st_mode);
	return r < 0 ? problem_set(problem, "cannot write %s: %s", path, strerror(-r)) : 0;
}
