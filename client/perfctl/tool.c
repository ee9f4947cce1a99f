#include "perfctl/tool.h"

#include <sys/stat.h>

#include "perfctl/output/show.h"

#define LLVM_VERSION_MAX 40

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

char *tool_newest_llvm(const char *name, int oldest_version)
{
	for (int version = LLVM_VERSION_MAX; version >= oldest_version; version--) {
		CLEANUP(freep) char *versioned = show_text("%s-%d", name, version);
		CLEANUP(freep) char *path = versioned ? tool_find(versioned) : NULL;

		if (path)
			return TAKE(versioned);
	}
	return strdup(name);
}
