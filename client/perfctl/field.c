#include "perfctl/field.h"

#include <math.h>

json_object *field_get(json_object *object, const char *path)
{
	while (object && *path) {
		size_t length = strcspn(path, ".");
		char key[64];

		if (length >= sizeof(key))
			return NULL;
		*(char *)mempcpy(key, path, length) = '\0';
		if (!json_object_object_get_ex(object, key, &object))
			return NULL;
		path += length + (path[length] == '.');
	}
	return object;
}

static json_object *field_of_type(json_object *object, const char *path, json_type type)
{
	json_object *field = field_get(object, path);

	return json_object_is_type(field, type) ? field : NULL;
}

json_object *field_object(json_object *object, const char *path)
{
	return field_of_type(object, path, json_type_object);
}

const char *field_string(json_object *object, const char *path)
{
	return json_object_get_string(field_of_type(object, path, json_type_string));
}

double field_number(json_object *object, const char *path)
{
	json_object *field = field_get(object, path);
	json_type type = json_object_get_type(field);

	return type == json_type_int || type == json_type_double ? json_object_get_double(field)
								 : NAN;
}

uint64_t field_u64(json_object *object, const char *path)
{
	json_object *field = field_get(object, path);

	if (json_object_is_type(field, json_type_string))
		return strtoull(json_object_get_string(field), NULL, 16);
	return json_object_is_type(field, json_type_int) ? json_object_get_uint64(field) : 0;
}

bool field_bool(json_object *object, const char *path)
{
	return json_object_get_boolean(field_of_type(object, path, json_type_boolean));
}

size_t field_length(json_object *object, const char *path)
{
	json_object *array = field_of_type(object, path, json_type_array);

	return array ? json_object_array_length(array) : 0;
}

json_object *field_item(json_object *object, const char *path, size_t index)
{
	json_object *array = field_of_type(object, path, json_type_array);

	return array ? json_object_array_get_idx(array, index) : NULL;
}
