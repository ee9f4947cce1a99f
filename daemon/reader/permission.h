/* What a user may read, for readers that open files with more rights than the user has. */
#pragma once

#include "util.h"

/*
 * Whether @user may read the file @fd, and search each folder between @root and it, whatever links
 * led there. It goes by modes, and by the groups that this machine lists for the user. UID_UNKNOWN
 * stands for anyone.
 */
bool user_may_read(uid_t user, int root, int fd);
