#include "perfctl/complain.h"

#include "perfctl/output/show.h"

void cli_vnote(const char *format, va_list arguments)
{
	fflush(stdout);
	fputs("perfctl: ", stderr);
	safe_vprint_line(stderr, format, arguments);
}

int cli_fail(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	cli_vnote(format, arguments);
	va_end(arguments);
	return EXIT_FAILURE;
}

void cli_note(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	cli_vnote(format, arguments);
	va_end(arguments);
}
