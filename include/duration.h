/*
 * Reads lengths of time as systemd.time(7) spells them: "90", "1.5h", "2 days", "1h30m". It is all
 * inline, so that libperfd can use it without exporting a name.
 */
#pragma once

#include <math.h>

#include "util.h"

/* For the message that refuses a duration. */
#define DURATION_UNITS "ms, s, m, h, d, w, M (months) or y"

/* Takes a unit, in any letter case but for M, a month, and m, a minute. NAN if there is none. */
static inline double duration_take_unit_ms(const char **text)
{
	static const struct {
		const char *names[6];
		double ms;
	} units[] = {
		{ { "us", "usec" }, 0.001 },
		{ { "ms", "msec" }, 1 },
		{ { "s", "sec", "secs", "second", "seconds" }, MS_PER_S },
		{ { "m", "min", "mins", "minute", "minutes" }, MS_PER_MINUTE },
		{ { "h", "hr", "hrs", "hour", "hours" }, MS_PER_HOUR },
		{ { "d", "day", "days" }, MS_PER_DAY },
		{ { "w", "week", "weeks" }, 7.0 * MS_PER_DAY },
		{ { "month", "months" }, 365.25 / 12 * MS_PER_DAY },
		{ { "y", "year", "years" }, 365.25 * MS_PER_DAY },
	};
	size_t length = strspn(*text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");
	bool is_month = length == 1 && **text == 'M';
	const char *word = is_month ? "month" : *text;
	size_t word_length = is_month ? strlen(word) : length;

	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		for (const char *const *name = units[i].names; *name; name++) {
			if (strlen(*name) != word_length ||
			    strncasecmp(word, *name, word_length) != 0)
				continue;
			*text += length;
			return units[i].ms;
		}
	}
	return NAN;
}

/* Takes digits, with or without a point. strtod() would also take "1e3", and heed the locale. */
static inline double duration_take_number(const char **text)
{
	double digits = 0, scale = 1;

	for (; **text >= '0' && **text <= '9'; ++*text)
		digits = digits * 10 + (**text - '0');
	if (**text == '.' && (*text)[1] >= '0' && (*text)[1] <= '9') {
		for (++*text; **text >= '0' && **text <= '9'; ++*text) {
			digits = digits * 10 + (**text - '0');
			scale *= 10;
		}
	}
	return digits / scale;
}

/*
 * Moves @text past a duration. A number without a unit is seconds, unless @needs_unit. NAN if there
 * is none.
 */
static inline double duration_take_ms(const char **text, bool needs_unit)
{
	const char *start = *text;
	double sum_ms = 0;

	for (;;) {
		const char *before = *text;
		double number = duration_take_number(text), unit_ms;

		if (*text == before)
			return *text == start ? NAN : sum_ms;
		*text += **text == ' ';
		unit_ms = duration_take_unit_ms(text);
		if (isnan(unit_ms) && **text == '.')
			return NAN;
		sum_ms += number * (isnan(unit_ms) && !needs_unit ? MS_PER_S : unit_ms);
		*text += **text == ' ';
	}
}

/* Parses the whole of @text, to the nearest millisecond. Returns 0, -EINVAL or -ERANGE. */
static inline int duration_parse(const char *text, int64_t min_ms, int64_t max_ms, int64_t *ret_ms)
{
	double ms = duration_take_ms(&text, false) + 0.5;

	if (isnan(ms) || *text)
		return -EINVAL;
	if (ms < (double)min_ms || ms >= (double)max_ms + 1)
		return -ERANGE;
	*ret_ms = (int64_t)ms;
	return 0;
}
