/* perfctl's commands. Each is defined in a file of its own, and listed in main.c. */
#pragma once

#include "perfctl/verb.h"

extern const struct verb verb_annotate __attribute__((weak));
extern const struct verb verb_branches __attribute__((weak));
extern const struct verb verb_events __attribute__((weak));
extern const struct verb verb_export __attribute__((weak));
extern const struct verb verb_functions __attribute__((weak));
extern const struct verb verb_map __attribute__((weak));
extern const struct verb verb_markers __attribute__((weak));
extern const struct verb verb_proxy __attribute__((weak));
extern const struct verb verb_query __attribute__((weak));
extern const struct verb verb_record __attribute__((weak));
extern const struct verb verb_regions __attribute__((weak));
extern const struct verb verb_status __attribute__((weak));
extern const struct verb verb_top __attribute__((weak));
extern const struct verb verb_web __attribute__((weak));
