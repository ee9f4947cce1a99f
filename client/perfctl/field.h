/*
 * Reads the fields of a JSON reply. A path is a key, or several joined by dots. Every function
 * takes a NULL object, and treats a field of the wrong type as a missing one.
 */
#pragma once

#include <json-c/json.h>

#include "util.h"

DEFINE_CLEANUP(json_object *, json_object_put)

/* NULL if it is missing or null. An empty path gives @object itself. */
json_object *field_get(json_object *object, const char *path);
json_object *field_object(json_object *object, const char *path);
const char *field_string(json_object *object, const char *path);

/* NAN if it is missing or null. That survives arithmetic, and is shown as a dash. */
double field_number(json_object *object, const char *path);

/* A number or a hexadecimal string, exactly. 0 if it is missing. */
uint64_t field_u64(json_object *object, const char *path);

bool field_bool(json_object *object, const char *path);

/* The length of the array at @path, and its items. */
size_t field_length(json_object *object, const char *path);
json_object *field_item(json_object *object, const char *path, size_t index);
