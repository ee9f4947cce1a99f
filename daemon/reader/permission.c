#include "reader/permission.h"

#include <grp.h>
#include <pwd.h>

#include "reader/target.h"

#define GROUPS_MAX 256

static bool is_member(uid_t user, gid_t group)
{
	const struct passwd *entry = getpwuid(user);
	gid_t groups[GROUPS_MAX];
	int n = GROUPS_MAX;

	if (!entry)
		return false;
	getgrouplist(entry->pw_name, entry->pw_gid, groups, &n);
	for (int i = 0; i < MIN(n, GROUPS_MAX); i++)
		if (groups[i] == group)
			return true;
	return false;
}

/* @right is S_IROTH or S_IXOTH. */
static bool grants(const struct stat *st, uid_t user, mode_t right)
{
	return st->st_mode & right || st->st_uid == user ||
	       (user != UID_UNKNOWN && st->st_mode & right << 3 && is_member(user, st->st_gid));
}

bool user_may_read(uid_t user, int root, int fd)
{
	char root_path[PATH_MAX], path[PATH_MAX], *below, *slash;
	struct stat st;

	if (user == 0)
		return true;
	if (fstat(fd, &st) < 0 || !grants(&st, user, S_IROTH) || !path_of_fd(root, root_path) ||
	    !path_of_fd(fd, path))
		return false;

	below = (char *)skip_prefix(path, root_path[1] ? root_path : "");
	while (below && (slash = strrchr(below, '/')) && slash > below) {
		CLEANUP(closep) int folder = -1;

		*slash = '\0';
		folder = path_open_below(root, below, false, &st);
		if (folder < 0 || !grants(&st, user, S_IXOTH))
			return false;
	}
	return below;
}
