#include "profile/container.h"

#include "util.h"

#define FULL_ID_DIGITS 64

/* The id is a whole folder's name, or the end of one such as "docker-ID.scope". */
const char *container_of_cgroup(const char *cgroup, char id[CONTAINER_ID_SIZE])
{
	const char *found = NULL;

	for (const char *at = cgroup; at && (at = strpbrk(at, "/-:"));) {
		bool is_monitor = at - cgroup >= 6 && skip_prefix(at - 6, "conmon-");

		if (strspn(++at, "0123456789abcdef") == FULL_ID_DIGITS && !is_monitor &&
		    strchr("./", at[FULL_ID_DIGITS]))
			found = at;
	}
	if (found)
		snprintf(id, CONTAINER_ID_SIZE, "%.12s", found);
	return found ? id : NULL;
}
