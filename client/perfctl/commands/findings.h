/* Prints what stands out in a selection. */
#pragma once

#include "perfctl/field.h"

/* @reply is of /v1/findings. */
void findings_print(json_object *reply);
