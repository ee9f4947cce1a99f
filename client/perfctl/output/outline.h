/* Turns a reply of /v1/stacks into rows for view_stacks. */
#pragma once

#include "perfctl/field.h"

/* Frames with less of the tree's samples are left out, unless the user says otherwise. */
#define OUTLINE_MIN_SHARE 0.01

/*
 * Adds `frames` to @reply: the nodes with at least @min_share of the tree's samples, each with its
 * function as `label`, and the lines that lead to it as `indent`. Returns how many nodes it left
 * out, or -ENOMEM.
 */
ssize_t outline_add_frames(json_object *reply, double min_share);
