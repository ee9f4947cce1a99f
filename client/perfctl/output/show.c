#include "perfctl/output/show.h"

#include <math.h>
#include <pwd.h>
#include <sys/ioctl.h>
#include <unistr.h>
#include <wchar.h>

#define PARAGRAPH_WIDTH 80

PRINTF(2) static struct shown show(double value, const char *format, ...)
{
	struct shown shown = { "-" };
	va_list arguments;

	va_start(arguments, format);
	if (isfinite(value))
		vsnprintf(shown.text, sizeof(shown.text), format, arguments);
	va_end(arguments);
	return shown;
}

/* Three significant digits, in the first of @units that leaves at most three before the point. */
static struct shown show_scaled(double value, double step, const char *const *units)
{
	bool scaled = false;

	for (; fabs(value) >= 999.5 && units[1]; units++) {
		value /= step;
		scaled = true;
	}
	if (fabs(value) >= 99.95 || (!scaled && value == floor(value)))
		return show(value, "%.0f%s", value, *units);
	return show(value, "%.*f%s", fabs(value) >= 9.995 ? 1 : 2, value, *units);
}

struct shown show_number(double value)
{
	return show(value, "%.0f", value);
}

struct shown show_count(double count)
{
	static const char *const units[] = { "", "k", "M", "G", "T", "P", "E", NULL };

	return count < 99999.5 ? show_number(count) : show_scaled(count, 1000, units);
}

struct shown show_counted(double count, const char *one, const char *many)
{
	struct shown number = show_count(count);

	return show(0, "%s %s", number.text, streq(number.text, "1") ? one : many);
}

struct shown show_samples(double count)
{
	return show_counted(count, "sample", "samples");
}

struct shown show_percent(double part, double whole)
{
	double percent = whole != 0 ? 100 * part / whole : NAN;

	return show(percent, "%.*f%%", percent >= 99.95 ? 0 : 1, percent);
}

struct shown show_points(double change)
{
	return fabs(change) < 0.0005 ? show(0, "0.0") : show(change, "%+.1f", 100 * change);
}

struct shown show_duration(double ns)
{
	static const char *const units[] = { "ns", "us", "ms", "s", NULL };
	double s = floor(ns / 1e9);

	if (s >= 86400)
		return show(s, "%.0fd%02.0fh", floor(s / 86400), floor(fmod(s, 86400) / 3600));
	if (s >= 3600)
		return show(s, "%.0fh%02.0fm", floor(s / 3600), floor(fmod(s, 3600) / 60));
	if (s >= 60)
		return show(s, "%.0fm%02.0fs", floor(s / 60), fmod(s, 60));
	return ns == 0 ? show(ns, "0s") : show_scaled(ns, 1000, units);
}

struct shown show_bytes(double bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", NULL };

	return show_scaled(bytes, 1024, units);
}

struct shown show_time(int64_t ms)
{
	struct shown shown = { "-" };
	struct tm tm;

	if (localtime_r(&(time_t){ ms / MS_PER_S }, &tm))
		strftime(shown.text, sizeof(shown.text), "%F %T", &tm);
	return shown;
}

struct shown show_range(int64_t since_ms, int64_t until_ms)
{
	struct shown since = show_time(since_ms), until = show_time(until_ms);
	size_t date_length = strcspn(since.text, " ") + 1;
	bool is_one_day = strncmp(since.text, until.text, date_length) == 0;

	return show(0, "%s to %s", since.text, until.text + (is_one_day ? date_length : 0));
}

struct shown show_user(uid_t uid)
{
	const struct passwd *user = getpwuid(uid);

	return user ? show(0, "%.40s (uid %u)", user->pw_name, uid) : show(0, "uid %u", uid);
}

char *show_vtext(const char *format, va_list arguments)
{
	char *text;

	return vasprintf(&text, format, arguments) < 0 ? NULL : text;
}

char *show_text(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	text = show_vtext(format, arguments);
	va_end(arguments);
	return text;
}

int show_terminal_width(void)
{
	struct winsize size;

	return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0 ? 0 : size.ws_col;
}

/* Returns the length of the character at @text. Its width is -1 if the locale cannot show it. */
static size_t next_character(const char *text, int *ret_width)
{
	mbstate_t state = { 0 };
	wchar_t c;
	size_t length = mbrtowc(&c, text, strnlen(text, MB_CUR_MAX), &state);

	*ret_width = length <= MB_CUR_MAX ? wcwidth(c) : -1;
	return *ret_width < 0 ? 1 : length;
}

int show_width(const char *text)
{
	int total = 0, width;

	while (*text) {
		text += next_character(text, &width);
		total += abs(width);
	}
	return total;
}

char *show_fit(char *text, int width)
{
	int total = show_width(text), position = 0;
	int tail = (width - 1) * 2 / 5, head = width - 1 - tail;
	bool cut = width <= 0;
	char *out = text;

	for (const char *in = text; *in;) {
		int columns;
		size_t length = next_character(in, &columns);
		bool in_tail = cut && position >= total - tail;

		position += abs(columns);
		if (total > width && position > head && !in_tail) {
			if (!EXCHANGE(cut, true))
				*out++ = '~';
		} else if (columns < 0) {
			*out++ = '?';
		} else {
			out = (char *)memmove(out, in, length) + length;
		}
		in += length;
	}
	*out = '\0';
	return text;
}

static int bracket_step(char c)
{
	return (c == '<' || c == '(') - (c == '>' || c == ')');
}

char *show_abbreviate(char *name)
{
	char *out = name;
	int depth = 0;

	/* Brackets that do not pair up are those of an operator, and are left alone. */
	for (const char *in = name; *in && depth >= 0; in++)
		depth += bracket_step(*in);
	if (depth != 0 || !strstr(name, "::"))
		return name;

	for (const char *in = name; *in; in++) {
		int before = EXCHANGE(depth, depth + bracket_step(*in));

		if (before == 0 || depth == 0)
			*out++ = *in;
	}
	*out = '\0';
	return name;
}

void show_paragraph(const char *label, int indent, const char *format, ...)
{
	int limit = MIN(show_terminal_width() ?: PARAGRAPH_WIDTH, PARAGRAPH_WIDTH), column = indent;
	char *text, *rest;
	va_list arguments;

	va_start(arguments, format);
	text = show_vtext(format, arguments);
	va_end(arguments);

	printf("%-*s", indent, label);
	for (rest = text ? safe_text(text) : NULL; rest;) {
		const char *word = strsep(&rest, " ");
		int width = show_width(word);

		if (column > indent && column + 1 + width > limit)
			column = printf("\n%*s", indent, "") - 1;
		else if (word != text)
			column += printf(" ");
		fputs(word, stdout);
		column += width;
	}
	putchar('\n');
	free(text);
}

static bool is_unsafe(ucs4_t c)
{
	return c < 0x20 || (c >= 0x7f && c <= 0x9f) || (c >= 0x2028 && c <= 0x202e) ||
	       (c >= 0x2066 && c <= 0x2069);
}

char *safe_text(char *text)
{
	const char *end = text + strlen(text);
	char *out = text;

	/* Most text is printable ASCII throughout, which needs no decoding. */
	while (*out >= ' ' && *out <= '~')
		out++;
	for (const char *in = out; in < end;) {
		ucs4_t c;
		int length = u8_mbtoucr(&c, (const uint8_t *)in, end - in);

		if (length < 0 || is_unsafe(c))
			*out++ = '?';
		else
			out = (char *)memmove(out, in, length) + length;
		in += MAX(length, 1);
	}
	*out = '\0';
	return text;
}

void safe_vprint_line(FILE *file, const char *format, va_list arguments)
{
	CLEANUP(freep) char *line = show_vtext(format, arguments);

	fprintf(file, "%s\n", line ? safe_text(line) : "(out of memory)");
}

void safe_print_line(FILE *file, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	safe_vprint_line(file, format, arguments);
	va_end(arguments);
}

void safe_print_json(FILE *file, const char *json)
{
	const char *end = json + strlen(json), *unwritten = json;

	for (const char *in = json; in < end;) {
		ucs4_t c;
		int length = u8_mbtouc(&c, (const uint8_t *)in, end - in);

		/* Valid JSON has raw line feeds only between values. */
		if (c == 0xfffd || (is_unsafe(c) && c != '\n')) {
			fwrite(unwritten, 1, in - unwritten, file);
			fprintf(file, "\\u%04x", c);
			unwritten = in + length;
		}
		in += length;
	}
	fputs(unwritten, file);
	if (end == json || end[-1] != '\n')
		fputc('\n', file);
}
