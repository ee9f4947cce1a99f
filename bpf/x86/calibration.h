/* What the daemon and the BPF program tell each other before sampling starts. */
#pragma once

#include <linux/types.h>

/* Set by the daemon before it loads the program. */
struct machine_settings {
	__u64 ram_end;	      /* The first physical address above RAM. */
	__u64 encryption_bit; /* In page-table entries, on AMD; or 0. */
	__s64 dr7_offset;     /* From a CPU's run queue to its copy of debug register 7. */
	__u32 window_instructions;
	__u8 missing_features;
	__u8 has_direct_loads; /* Whether the kernel has bpf_rdonly_cast(). */
	__u8 padding[2];
};

/* Found by the program, in the daemon's own page tables. */
struct calibration {
	__u64 direct_map; /* Where the kernel maps physical address 0. */
	__u32 top_shift;  /* Of the address bits that index the first table: 39 or 48. */
	__u32 encrypted;
};

enum calibration_result {
	CALIBRATION_FAILED,
	CALIBRATION_NO_RUN_QUEUE,
	CALIBRATION_DONE,
};
