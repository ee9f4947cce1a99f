/* Finds what the interpreter must know of the running x86-64 kernel in order to follow its code. */
#pragma once

#include "util.h"
#include "x86/calibration.h"

/* The parts of the loaded program that take part. See bpf/x86/kernel_memory.h. */
struct kernel_probes {
	int find_symbol_fd;
	int measure_interrupt_fd;
	struct symbol_query *query;
	struct kernel_calibration *calibration;
};

/*
 * Fills in the calibration, and allows the kernel's windows. If they cannot be shown to be safe and
 * right, it leaves them off, logs why, and has each sample of the kernel carry the reason.
 */
void kernel_windows_prepare(const struct machine_settings *settings,
			    const struct kernel_probes *probes);
