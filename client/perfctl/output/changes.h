/* Prints a reply of /v1/diff. */
#pragma once

#include "perfctl/field.h"

/* Returns an exit status. */
int changes_print(json_object *reply);
