/* Loads the hardware program, without its options and with them. No guest has a PMU to run it. */
#include "x86/calibration.h"

#include "hardware.skel.h"

int main(void)
{
	for (int form = 0; form < 2; form++) {
		struct hardware_bpf *program = hardware_bpf__open();

		if (!program)
			return 1;
		program->rodata->takes_stacks = form;
		program->rodata->takes_branches = true;
		program->rodata->copy_code = form;
		program->rodata->kernel_branches = form;
		if (hardware_bpf__load(program) < 0)
			return 1;
		hardware_bpf__destroy(program);
	}
	return 0;
}
