/* Describes a marked region in JSON: its code, and what was predicted and measured for it. */
#pragma once

#include "perfctl/output/document.h"
#include "perfctl/instrument/marked_code.h"
#include "perfctl/instrument/marked_profile.h"

struct marked_report {
	const struct binary *binary;
	const struct marked_profile *profile; /* Or NULL. */
	bool predicts;
	const char *cpu;
};

/* Fills in @row. Reports a failure, and returns an exit status. */
int marked_report_region(const struct marked_report *report, const struct marked_region *region,
			 json_object *row);
