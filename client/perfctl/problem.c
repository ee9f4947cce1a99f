#include "perfctl/problem.h"

#include <stdarg.h>

int problem_set(struct problem *problem, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(problem->text, sizeof(problem->text), format, arguments);
	va_end(arguments);
	return -EINVAL;
}

const char *problem_text(const struct problem *problem, int error)
{
	return problem->text[0] ? problem->text : strerror(-error);
}
