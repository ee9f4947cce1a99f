/* load_module FILE: the guests have no insmod. A module that is loaded already is no failure. */
#include <err.h>
#include <fcntl.h>
#include <sys/syscall.h>

#include "util.h"

int main(int argc, char **argv)
{
	CLEANUP(closep) int fd = argc == 2 ? open(argv[1], O_RDONLY | O_CLOEXEC) : -1;

	if (fd < 0 || (syscall(SYS_finit_module, fd, "", 0) < 0 && errno != EEXIST))
		err(EXIT_FAILURE, "cannot load the module");
	return EXIT_SUCCESS;
}
