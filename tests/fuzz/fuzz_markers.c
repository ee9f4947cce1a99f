/* An ELF file, as `perfctl markers` reads it: its notes, symbols, marker names and code. */
#include <sys/mman.h>

#include "perfctl/instrument/marked_report.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(closep) int fd = memfd_create("binary", MFD_CLOEXEC);
	CLEANUP(binary_freep) struct binary *binary = NULL;
	CLEANUP(marked_code_deinit) struct marked_code marked = {};

	if (write(fd, data, size) != (ssize_t)size || binary_open_fd(TAKE_FD(fd), &binary) < 0 ||
	    marked_code_find(&marked, binary) < 0)
		return 0;

	for (size_t i = 0; i < marked.n_regions; i++) {
		CLEANUP(json_object_putp) json_object *row = json_object_new_object();

		marked_report_region(&(struct marked_report){ .binary = binary },
				     &marked.regions[i], row);
	}
	return 0;
}
