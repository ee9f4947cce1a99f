/* Mounts a FUSE file system on argv[1] that never answers, then executes the rest of argv. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mount.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	int fd = open("/dev/fuse", O_RDWR);
	char options[128];

	snprintf(options, sizeof(options), "fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other",
		 fd);
	if (argc < 3 || fd < 0 || mount("hanging", argv[1], "fuse", 0, options) < 0) {
		perror("cannot mount");
		return 1;
	}
	execv(argv[2], argv + 2);
	return 1;
}
