#include "base/log.h"

#include <inttypes.h>
#include <stdarg.h>
#include <sys/stat.h>

static int log_level = LOG_INFO;

void log_set_level(int level)
{
	log_level = level;
}

/* See JOURNAL_STREAM in systemd.exec(5). */
static bool stderr_is_journal(void)
{
	const char *stream = getenv("JOURNAL_STREAM");
	char ours[48];
	struct stat st;

	if (!stream || fstat(STDERR_FILENO, &st) < 0)
		return false;
	snprintf(ours, sizeof(ours), "%ju:%ju", (uintmax_t)st.st_dev, (uintmax_t)st.st_ino);
	return streq(stream, ours);
}

void log_message(int level, const char *format, ...)
{
	char text[2048];
	va_list arguments;

	if (level > log_level)
		return;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);

	for (char *c = text; *c; c++)
		if ((unsigned char)*c < ' ' || *c == 0x7f)
			*c = '?';

	if (stderr_is_journal())
		fprintf(stderr, "<%d>%s\n", level, text);
	else
		fprintf(stderr, "perfd: %s\n", text);
}
