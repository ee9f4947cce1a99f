/* Turns numbers and untrusted names into text for a terminal. */
#pragma once

#include <stdarg.h>

#include "util.h"

/* Returned by value, so that `show_count(n).text` can be passed straight to a function. */
struct shown {
	char text[64];
};

/* Each of these shows NAN, a value that was not measured, as a dash. */
struct shown show_number(double value);		      /* 1234567 */
struct shown show_count(double count);		      /* 99999, 123k, 1.23M */
struct shown show_percent(double part, double whole); /* 12.3%, or a dash if @whole is 0 */
struct shown show_points(double change);	      /* +1.2 for a share that has grown by 0.012 */
struct shown show_duration(double ns);		      /* 12ns, 1.23ms, 12.3s, 5m12s, 3d04h */
struct shown show_bytes(double bytes);		      /* 512B, 1.50MiB */

/* A count with the words that follow it: "1 sample was" or "2 samples were". */
struct shown show_counted(double count, const char *one, const char *many);
struct shown show_samples(double count); /* 1 sample, 123k samples */

/* These take milliseconds since 1970, and give local time, as --since reads it. */
struct shown show_time(int64_t ms);			     /* 2027-01-02 03:00:00 */
struct shown show_range(int64_t since_ms, int64_t until_ms); /* 2027-01-02 03:00:00 to 03:10:00 */

struct shown show_user(uid_t uid); /* root (uid 0) */

/* Like asprintf(), but returns the text, or NULL. */
char *show_text(const char *format, ...) PRINTF(1);
char *show_vtext(const char *format, va_list arguments);

/* The width of the terminal on stdout, or 0 if there is none. */
int show_terminal_width(void);

/* How many columns @text takes, with one for each byte that the locale cannot show. */
int show_width(const char *text);

/*
 * Makes @text fit in @width columns, in place, by putting '~' for its middle: both ends of a name
 * matter. What the locale cannot show becomes '?'.
 */
char *show_fit(char *text, int width);

/* Empties the brackets of a C++ or Rust name, in place: `a::b<c>::d(e)` becomes `a::b<>::d()`. */
char *show_abbreviate(char *name);

/* Prints safe text, in lines that fit a terminal, after a @label padded to @indent columns. */
void show_paragraph(const char *label, int indent, const char *format, ...) PRINTF(3);

/*
 * Replaces with '?' whatever could steer a terminal or disguise a line: C0 and C1 controls,
 * direction overrides and bytes that are not UTF-8. Works in place, and returns @text.
 */
char *safe_text(char *text);

/* Like fprintf(), but the whole result is made safe, and a newline follows it. */
void safe_print_line(FILE *file, const char *format, ...) PRINTF(2);
void safe_vprint_line(FILE *file, const char *format, va_list arguments);

/* Prints JSON text and ends the line. Unsafe characters become escapes, so values are unchanged. */
void safe_print_json(FILE *file, const char *json);
