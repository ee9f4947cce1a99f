/* The events that perfd_counters_open() knows by name, which `perfctl events` lists. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

struct named_event {
	const char *name;
	uint32_t type;
	uint64_t config;
	const char *description;
};

/* Ends with a NULL name. */
extern const struct named_event perfd_named_events[];

/* Sets the type, config and exclusions that @text asks for, such as "r00c0:uk". 0 or -EINVAL. */
int perfd_event_parse(const char *text, struct perf_event_attr *attr);

/* Says why an event has no value, given what perfd_counters_error() returned for it. */
const char *perfd_event_refusal(int error);
