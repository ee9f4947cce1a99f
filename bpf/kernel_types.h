/*
 * The few kernel fields that the programs read. CO-RE finds their offsets at load time; a dumped
 * vmlinux.h would tie the build to one kernel and one compiler.
 */
#pragma once

#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct mm_struct {
	void *pgd;
};

struct task_struct {
	struct task_struct *group_leader;
	struct mm_struct *mm;
	__u64 start_boottime;
};

#pragma clang attribute pop
