#include "process/cgroup.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "reader/target.h"

#define FILEID_KERNFS 0xfe /* include/linux/exportfs.h */

void cgroups_init(struct cgroups *cgroups)
{
	static const char *const mounts[] = { "/sys/fs/cgroup", "/sys/fs/cgroup/unified" };

	*cgroups = (struct cgroups){ .mount_fd = -1 };
	for (size_t i = 0; i < ARRAY_SIZE(mounts) && cgroups->mount_fd < 0; i++) {
		struct statfs fs;

		if (statfs(mounts[i], &fs) < 0 || fs.f_type != CGROUP2_SUPER_MAGIC)
			continue;
		cgroups->mount_path = mounts[i];
		cgroups->mount_fd = open(mounts[i], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	}
}

void cgroups_deinit(struct cgroups *cgroups)
{
	closep(&cgroups->mount_fd);
}

/* A cgroup's id is also its directory's file handle. */
static char *find_path(const struct cgroups *cgroups, uint64_t id)
{
	union {
		struct file_handle handle;
		char bytes[sizeof(struct file_handle) + sizeof(id)];
	} key = { .handle = { .handle_bytes = sizeof(id), .handle_type = FILEID_KERNFS } };
	CLEANUP(closep) int fd = -1;
	char path[PATH_MAX];
	const char *below;

	if (cgroups->mount_fd < 0)
		return NULL;
	memcpy(key.bytes + sizeof(key.handle), &id, sizeof(id));
	fd = open_by_handle_at(cgroups->mount_fd, &key.handle, O_PATH | O_CLOEXEC);
	if (fd < 0 || !path_of_fd(fd, path))
		return NULL;

	below = skip_prefix(path, cgroups->mount_path);
	return below ? strdup(*below ? below : "/") : NULL;
}

static char *find_unit(const char *path)
{
	CLEANUP(freep) char *copy = strdup(path);
	char *slash;

	while (copy && (slash = strrchr(copy, '/'))) {
		if (fnmatch("*.service", slash + 1, 0) == 0 ||
		    fnmatch("*.scope", slash + 1, 0) == 0)
			return strdup(slash + 1);
		*slash = '\0';
	}
	return NULL;
}

struct cgroup *cgroups_get(struct cgroups *cgroups, uint64_t id)
{
	struct cgroup *cgroup;

	HASH_FIND(hh, cgroups->by_id, &id, sizeof(id), cgroup);
	if (!cgroup) {
		cgroup = calloc(1, sizeof(*cgroup));
		if (!cgroup)
			return NULL;
		cgroup->id = id;
		HASH_ADD(hh, cgroups->by_id, id, sizeof(id), cgroup);
		if (!HASH_ADDED(cgroup)) {
			free(cgroup);
			return NULL;
		}
		cgroup->path = find_path(cgroups, id);
		cgroup->unit = cgroup->path ? find_unit(cgroup->path) : NULL;
	}
	cgroup->n_refs++;
	return cgroup;
}

void cgroups_put(struct cgroups *cgroups, struct cgroup *cgroup)
{
	if (!cgroup || --cgroup->n_refs > 0)
		return;
	HASH_DEL(cgroups->by_id, cgroup);
	free(cgroup->path);
	free(cgroup->unit);
	free(cgroup);
}
