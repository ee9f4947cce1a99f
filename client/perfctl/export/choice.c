#include "perfctl/export/choice.h"

#define LEADS_MAX 256

/* A file with this many times the samples of the program is the one that the user cares about. */
#define DOMINANCE 10

void leads_deinit(struct leads *leads)
{
	image_deinit(&leads->program);
	texts_deinit(&leads->paths);
}

void leads_add_path(struct leads *leads, const char *path)
{
	if (leads->paths.known.n < LEADS_MAX && !streq(path, "/"))
		texts_add(&leads->paths, path);
}

/* Keeps paths, since open descriptors would keep the process's mounts busy. */
void leads_add_process(struct leads *leads, pid_t pid)
{
	static const char *const links[] = { "root", "exe" };
	struct stat own, other;

	for (size_t i = 0; i < ARRAY_SIZE(links); i++) {
		char target[PATH_MAX] = "";

		if (readlink(WORD("/proc/%d/%s", pid, links[i]), target, sizeof(target) - 1) > 0)
			leads_add_path(leads, target);
	}
	if (stat("/proc/self/ns/mnt", &own) == 0 &&
	    stat(WORD("/proc/%d/ns/mnt", pid), &other) == 0 && own.st_ino != other.st_ino)
		leads_add_path(leads, WORD("/proc/%d/root", pid));
}

void leads_add_processes(struct leads *leads, const char *pids)
{
	for (char *rest = (char *)pids; rest && *rest; rest += *rest != '\0') {
		pid_t pid = (pid_t)strtol(rest, &rest, 10);

		if (!leads->program.binary)
			image_open(&leads->program, WORD("/proc/%d/exe", pid));
		leads_add_process(leads, pid);
	}
}

bool is_launcher(const char *path)
{
	static const char *const names[] = {
		"bash",	   "busybox", "cargo",	 "chroot",  "chrt",   "cmake", "coreutils", "ctest",
		"dash",	   "env",     "find",	 "gmake",   "make",   "nice",  "ninja",	    "nohup",
		"nsenter", "numactl", "runuser", "setpriv", "setsid", "sh",    "su",	    "sudo",
		"taskset", "time",    "timeout", "unshare", "xargs",  "zsh",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (streq(basename(path), names[i]))
			return true;
	return false;
}

bool is_runtime_library(const char *path)
{
	static const char *const prefixes[] = { "ld-",	      "ld64.", "libc.",	     "libc-",
						"libm.",      "libm-", "libpthread", "libgcc_s.",
						"libstdc++.", "libc++" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (skip_prefix(basename(path), prefixes[i]))
			return true;
	return false;
}

static bool try_path(const struct table *table, const struct object *object, const char *path,
		     struct image *ret)
{
	if (image_open(ret, path) == 0 && object_is_image(table, object, ret))
		return true;
	image_deinit(ret);
	return false;
}

static bool locate(const struct profile_data *data, const struct binary_total *binary,
		   const struct leads *leads, struct image *ret)
{
	const struct table *table = profile_data_table(data);
	const char *path = binary->path ?: "";

	if (try_path(table, binary->object, path, ret))
		return true;
	for (size_t id = 1; id < leads->paths.buffer.size;) {
		const char *lead = texts_get(&leads->paths, id);

		if (try_path(table, binary->object, lead, ret) ||
		    try_path(table, binary->object, WORD("%s/%s", lead, path), ret))
			return true;
		id += strlen(lead) + 1;
	}
	return false;
}

struct contenders {
	const struct binary_total *own;	    /* The leads' program. */
	const struct binary_total *program; /* The busiest program, library and runtime library. */
	const struct binary_total *library;
	const struct binary_total *runtime;
};

static uint64_t samples_of(const struct binary_total *binary)
{
	return binary ? binary->n_samples : 0;
}

static bool dominates(const struct binary_total *a, const struct binary_total *b)
{
	return a && (!b || a->n_samples > DOMINANCE * b->n_samples);
}

static struct contenders find_contenders(const struct profile_data *data, const struct image *own)
{
	CLEANUP(freep) char *perfctl = realpath("/proc/self/exe", NULL);
	struct contenders found = {};

	for (uint32_t i = 1; i < data->binaries.set.n; i++) {
		const struct binary_total *binary = binaries_get(&data->binaries, i), **best;

		if (binary->kind != BINARY_FILE)
			continue;
		if (own->binary && object_is_image(profile_data_table(data), binary->object, own))
			found.own = binary;

		/* Between fork() and exec(), a recorded command runs perfctl's code. */
		if (streq(binary->path ?: "", perfctl ?: ""))
			continue;
		if (is_runtime_library(binary->path ?: ""))
			best = &found.runtime;
		else
			best = binary->is_program ? &found.program : &found.library;
		if (binary->n_samples > samples_of(*best))
			*best = binary;
	}
	return found;
}

static enum fitness fitness_of(const struct format *format, const struct image *image)
{
	if (!image->binary)
		return UNFIT;
	return format->check ? format->check(image, &(struct problem){}) : FIT;
}

int choose_binary(struct profile_data *data, const struct format *format, struct leads *leads)
{
	struct contenders found = find_contenders(data, &leads->program);
	const struct binary_total *chosen =
		dominates(found.program, found.own) ? found.program : found.own;
	CLEANUP(image_deinit) struct image library = {};

	if (chosen && chosen == found.own)
		data->image = EXCHANGE(leads->program, (struct image){});
	else if (chosen)
		locate(data, chosen, leads, &data->image);

	if (!chosen && !found.library)
		found.library = found.runtime;
	if (dominates(found.library, chosen)) {
		locate(data, found.library, leads, &library);
		if (samples_of(chosen) == 0 ||
		    fitness_of(format, &library) <= fitness_of(format, &data->image)) {
			library = EXCHANGE(data->image, library);
			chosen = found.library;
		}
	}

	if (!chosen)
		return -ENODATA;
	if (!data->image.binary)
		return problem_set(
			&data->problem,
			"cannot find %s as it was when it ran; name a copy with --binary",
			chosen->path ?: "the program");
	return 0;
}
