/* perfctl's commands. Each is defined in a file of its own, and listed in main.c. */
#pragma once

#include "perfctl/verb.h"

extern const struct verb verb_annotate;
extern const struct verb verb_branches;
extern const struct verb verb_diff;
extern const struct verb verb_events;
extern const struct verb verb_export;
extern const struct verb verb_findings;
extern const struct verb verb_flame;
extern const struct verb verb_functions;
extern const struct verb verb_map;
extern const struct verb verb_markers;
extern const struct verb verb_optimize;
extern const struct verb verb_proxy;
extern const struct verb verb_query;
extern const struct verb verb_record;
extern const struct verb verb_regions;
extern const struct verb verb_stacks;
extern const struct verb verb_status;
extern const struct verb verb_symbols;
extern const struct verb verb_top;
extern const struct verb verb_web;
