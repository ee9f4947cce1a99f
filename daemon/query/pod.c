#include "query/pod.h"

/* A static pod's uid is a hash, without dashes. */
#define STATIC_UID_LENGTH 32

/*
 * The kubelet's cgroupfs driver makes /kubepods/burstable/podUID. Its systemd driver makes
 * kubepods-burstable-podUID.slice, with underscores for the uid's dashes.
 */
const char *pod_of_cgroup(const char *cgroup, char uid[POD_UID_SIZE])
{
	const char *at = cgroup ? strstr(cgroup, "kubepods") : NULL, *found = NULL;

	while (at && (at = strpbrk(at, "/-"))) {
		const char *text = skip_prefix(++at, "pod") ?: "";
		size_t length = strspn(text, "0123456789abcdef-_");

		if ((length != STATIC_UID_LENGTH && length != POD_UID_SIZE - 1) ||
		    !strchr("./", text[length]))
			continue;
		for (size_t i = 0; i < length; i++)
			uid[i] = text[i] == '_' ? '-' : text[i];
		uid[length] = '\0';
		found = uid;
	}
	return found;
}
