#include "perfctl/times.h"

#include <ctype.h>
#include <math.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "duration.h"

#define S_PER_DAY 86400
#define TEXT_MAX 128
#define YEAR_10000_MS INT64_C(253402300800000)
#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define ZONE_FOLDER "/usr/share/zoneinfo"

/* A date and time as the user wrote them, before a time zone is applied. */
struct reading {
	struct tm tm;
	int milliseconds;
	int weekday; /* Or -1. */
	bool has_date, has_clock;
	bool has_offset;
	long offset_s;		  /* East of UTC. */
	const char *abbreviation; /* Such as CEST, or NULL. */
};

PRINTF(2) static int refuse(struct time_error *error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(error->text, sizeof(error->text), format, arguments);
	va_end(arguments);
	return -EINVAL;
}

static int refuse_spelling(struct time_error *error)
{
	return refuse(error, "is not a time; write it like '2027-01-02 03:00', '03:00', "
			     "'yesterday', '-10m', '10 min ago' or '@1798838400'; "
			     "the units are " DURATION_UNITS);
}

/* Moves @text past the character @c, if that comes next. */
static bool take(const char **text, char c)
{
	bool found = tolower((unsigned char)**text) == c;

	*text += found;
	return found;
}

static bool take_word(const char **text, const char *word)
{
	size_t length = strlen(word);
	bool found = strspn(*text, LETTERS) == length && strncasecmp(*text, word, length) == 0;

	*text += found ? length : 0;
	return found;
}

static bool take_number(const char **text, size_t min_digits, size_t max_digits, int *ret)
{
	size_t length = MIN(strspn(*text, DIGITS), max_digits);

	if (length < min_digits)
		return false;
	for (*ret = 0; length > 0; length--)
		*ret = *ret * 10 + *(*text)++ - '0';
	return true;
}

/* What follows a decimal point, or 0 without one. */
static double take_fraction(const char **text)
{
	double fraction = 0;

	if (**text != '.' || !isdigit((unsigned char)(*text)[1]))
		return 0;
	for (double scale = 0.1; isdigit((unsigned char)*++*text); scale /= 10)
		fraction += (**text - '0') * scale;
	return fraction;
}

static void skip_separators(const char **text)
{
	*text += strspn(*text, " ,");
}

/* "now", "@1798838400", "-10m", "10 min ago" and their like. NAN for any other spelling. */
static double read_relative_ms(const char *text, int64_t now_ms)
{
	double origin_ms = *text == '@' ? 0 : now_ms, sign = 0, length_ms;

	if (take_word(&text, "now") && !*text)
		return origin_ms;
	take(&text, ' ');
	if (take(&text, '-'))
		sign = -1;
	else if (take(&text, '+') || take(&text, '@'))
		sign = 1;
	take(&text, ' ');
	length_ms = duration_take_ms(&text, false);
	if (sign == 0 && take_word(&text, "ago"))
		sign = -1;
	else if (sign == 0 && take_word(&text, "left"))
		sign = 1;
	return *text || sign == 0 ? NAN : origin_ms + sign * length_ms;
}

/* Moves past the name of a weekday (%a) or of a month (%b), short or long. */
static bool take_name(const char **text, const char *format, struct tm *tm)
{
	struct tm named = *tm;
	const char *rest = strptime(*text, format, &named);

	if (!rest || isalpha((unsigned char)*rest))
		return false;
	*tm = named;
	*text = rest;
	skip_separators(text);
	return true;
}

static bool take_day_word(const char **text, struct tm *tm)
{
	static const char *const words[] = { "yesterday", "today", "tomorrow" };

	for (int i = 0; i < (int)ARRAY_SIZE(words); i++) {
		if (!take_word(text, words[i]))
			continue;
		tm->tm_mday += i - 1;
		timegm(tm);
		return true;
	}
	return false;
}

/* Without a year, "Jan 02", as the journal prints it, is the latest such day up to today. */
static bool take_named_date(const char **text, struct tm *tm)
{
	struct tm named = *tm;
	const char *rest = *text;
	bool day_leads = take_number(&rest, 1, 2, &named.tm_mday) && take(&rest, ' ');

	if (!take_name(&rest, "%b", &named) ||
	    !(day_leads || take_number(&rest, 1, 2, &named.tm_mday)))
		return false;
	skip_separators(&rest);
	if (take_number(&rest, 4, 4, &named.tm_year))
		named.tm_year -= 1900;
	else if (named.tm_mon * 32 + named.tm_mday > tm->tm_mon * 32 + tm->tm_mday)
		named.tm_year--;
	*tm = named;
	*text = rest;
	return true;
}

/* 2027-01-02, 27-01-02, 2027/01/02 or 20270102. Returns 1 if it took one, 0 if not, or -EINVAL. */
static int take_numbered_date(const char **text, struct tm *tm, struct time_error *error)
{
	size_t n_digits = strspn(*text, DIGITS);
	bool is_packed = n_digits == 8 || n_digits == 12 || n_digits == 14;
	char separator = (*text)[n_digits];
	const char *rest = *text;
	int year, month, day;

	if (!is_packed && (!separator || !strchr("-/.", separator)))
		return 0;
	if (!take_number(&rest, 1, 4, &year) || !(is_packed || take(&rest, separator)) ||
	    !take_number(&rest, 1, 2, &month) || !(is_packed || take(&rest, separator)) ||
	    !take_number(&rest, 1, is_packed ? 2 : 4, &day))
		return 0;
	if (n_digits < 4 && (n_digits != 2 || separator != '-' || day > 99))
		return refuse(error, "is ambiguous, since countries put day and month in different "
				     "orders; write the year first, like 2027-01-02");
	if (n_digits == 2)
		year += year < 69 ? 2000 : 1900;
	*tm = (struct tm){ .tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day };
	*text = rest;
	return 1;
}

static bool take_clock(const char **text, struct reading *reading)
{
	size_t n_digits = strspn(*text, DIGITS);
	bool is_packed = reading->has_date && (n_digits == 4 || n_digits == 6), has_minutes;
	struct tm *tm = &reading->tm;
	const char *rest = *text;

	if (!take_number(&rest, 1, 2, &tm->tm_hour))
		return false;
	has_minutes = is_packed || take(&rest, ':');
	if (has_minutes && !take_number(&rest, 2, 2, &tm->tm_min))
		return false;
	if (is_packed ? n_digits == 6 : take(&rest, ':')) {
		if (!take_number(&rest, 2, 2, &tm->tm_sec))
			return false;
		reading->milliseconds = take_fraction(&rest) * MS_PER_S + 1e-6;
	}

	take(&rest, ' ');
	if (tm->tm_hour <= 12 && take_word(&rest, "am"))
		tm->tm_hour %= 12;
	else if (tm->tm_hour <= 12 && take_word(&rest, "pm"))
		tm->tm_hour = tm->tm_hour % 12 + 12;
	else if (!has_minutes)
		return false;
	*text = rest;
	return true;
}

/* "Z", "UTC", "+02:00", "-0500" or "CEST". */
static bool take_zone(const char **text, struct reading *reading)
{
	int hours, minutes = 0, sign;

	reading->has_offset =
		take_word(text, "Z") || take_word(text, "UTC") || take_word(text, "GMT");
	if (!reading->has_offset && **text && !(*text)[strspn(*text, LETTERS)]) {
		reading->abbreviation = EXCHANGE(*text, "");
		return true;
	}
	if (**text != '+' && **text != '-')
		return true;
	sign = *(*text)++ == '-' ? -1 : 1;
	if (!take_number(text, 1, 2, &hours))
		return false;
	take(text, ':');
	take_number(text, 2, 2, &minutes);
	reading->has_offset = true;
	reading->offset_s = sign * (hours * 3600L + minutes * 60L);
	return hours < 24 && minutes < 60;
}

/* @today has the date for a text that gives none. */
static int read_text(const char *text, struct tm today, struct reading *reading,
		     struct time_error *error)
{
	struct tm weekday = { .tm_wday = -1 };
	int r = 1;

	take_name(&text, "%a", &weekday);
	*reading = (struct reading){
		.tm = { .tm_year = today.tm_year,
			.tm_mon = today.tm_mon,
			.tm_mday = today.tm_mday },
		.weekday = weekday.tm_wday,
	};
	if (!take_day_word(&text, &reading->tm) && !take_named_date(&text, &reading->tm))
		r = take_numbered_date(&text, &reading->tm, error);
	if (r < 0)
		return r;
	reading->has_date = r > 0;

	skip_separators(&text);
	if (reading->has_date && *text && isdigit((unsigned char)text[1]))
		take(&text, 't');
	reading->has_clock = take_clock(&text, reading);
	if (!(reading->has_date || reading->has_clock) || !take_zone(&text, reading) || *text)
		return refuse_spelling(error);
	return 0;
}

/* Refuses a date or time that does not exist. Sets @ret to @reading taken as UTC. */
static int check_reading(const struct reading *reading, time_t *ret, struct time_error *error)
{
	const struct tm *given = &reading->tm;
	struct tm tm = *given;
	char name[32];

	if (tm.tm_hour > 23 || tm.tm_min > 59 || tm.tm_sec > 59)
		return refuse(error, "is impossible: a day runs from 00:00:00 to 23:59:59");
	if (tm.tm_mon < 0 || tm.tm_mon > 11)
		return refuse(error, "is impossible: there is no month %d", tm.tm_mon + 1);
	*ret = timegm(&tm);
	if (tm.tm_mday != given->tm_mday) {
		strftime(name, sizeof(name), "%B %Y", given);
		return refuse(error, "is impossible: %s has no day %d", name, given->tm_mday);
	}
	if (reading->weekday >= 0 && reading->weekday != tm.tm_wday) {
		strftime(name, sizeof(name), "%F is a %A", &tm);
		return refuse(error, "is impossible: %s", name);
	}
	return 0;
}

static struct tm local_time(time_t moment)
{
	struct tm tm = { .tm_zone = "" };

	localtime_r(&moment, &tm);
	return tm;
}

/*
 * Converts local time by trying the UTC offsets of the day before and the day after, so that a time
 * that came twice, or never, is refused. mktime() would silently pick one, and its tm_isdst does
 * not cover a zone that changes its standard time.
 */
static int find_local(const struct reading *reading, time_t as_utc, time_t *ret,
		      struct time_error *error)
{
	struct tm sides[2] = { local_time(as_utc - S_PER_DAY), local_time(as_utc + S_PER_DAY) };
	char offsets[2][16];
	bool holds[2];

	for (int i = 0; i < 2; i++) {
		struct tm then = local_time(as_utc - sides[i].tm_gmtoff);

		holds[i] = then.tm_gmtoff == sides[i].tm_gmtoff &&
			   strcasecmp(reading->abbreviation ?: then.tm_zone, then.tm_zone) == 0;
		strftime(offsets[i], sizeof(offsets[i]), "%z", &sides[i]);
	}
	/* A day starts at its first moment, also where the clocks change at midnight. */
	*ret = as_utc - sides[holds[1] && !holds[0]].tm_gmtoff;
	if (!holds[0] && !holds[1] && reading->abbreviation)
		return refuse(error,
			      "names a zone other than the local one, which was %s then; write "
			      "UTC, an offset like +02:00 or a place like Europe/Berlin",
			      sides[0].tm_zone);
	if (!reading->has_clock || sides[0].tm_gmtoff == sides[1].tm_gmtoff || holds[0] != holds[1])
		return 0;
	if (holds[0])
		return refuse(error,
			      "is ambiguous: it came twice, as the clocks went back from %s to %s; "
			      "add %s for the first or %s for the second",
			      sides[0].tm_zone, sides[1].tm_zone, offsets[0], offsets[1]);
	return refuse(error, "is impossible: the clocks skipped it, going forward from %s to %s",
		      sides[0].tm_zone, sides[1].tm_zone);
}

static int read_calendar(const char *text, int64_t now_ms, double *ret_ms, struct time_error *error)
{
	time_t moment = now_ms / MS_PER_S;
	struct reading reading;
	struct tm today;
	int r;

	tzset();
	r = read_text(text, local_time(moment), &reading, error);

	/* At the text's own UTC offset, "today" may be another date. */
	if (r == 0 && reading.has_offset)
		r = read_text(text, *gmtime_r(&(time_t){ moment + reading.offset_s }, &today),
			      &reading, error);
	r = r ?: check_reading(&reading, &moment, error);
	if (r == 0 && reading.has_offset)
		moment -= reading.offset_s;
	else if (r == 0)
		r = find_local(&reading, moment, &moment, error);
	if (r == 0)
		*ret_ms = (double)moment * MS_PER_S + reading.milliseconds;
	return r;
}

/* Like read_calendar(), in the time zone @place, such as Europe/Berlin. */
static int read_calendar_in(const char *place, const char *text, int64_t now_ms, double *ret_ms,
			    struct time_error *error)
{
	const char *zone = getenv("TZ");
	CLEANUP(freep) char *own = zone ? strdup(zone) : NULL;
	char path[PATH_MAX];
	struct stat st;
	int r;

	/* The C library silently treats an unknown zone as UTC. */
	snprintf(path, sizeof(path), "%s/%s", getenv("TZDIR") ?: ZONE_FOLDER, place);
	if (stat(path, &st) < 0 || !S_ISREG(st.st_mode))
		return refuse(error, "names an unknown time zone; 'timedatectl list-timezones' "
				     "lists them");
	if ((zone && !own) || setenv("TZ", place, true) < 0)
		return refuse(error, "cannot be read: out of memory");
	r = read_calendar(text, now_ms, ret_ms, error);
	if (own)
		setenv("TZ", own, true);
	else
		unsetenv("TZ");
	tzset();
	return r;
}

/* Copies @text with one space between its words, and none around them. */
static bool collapse_spaces(const char *text, char out[TEXT_MAX])
{
	size_t length = 0;

	for (; *text && length < TEXT_MAX - 1; text++)
		if (!isspace((unsigned char)*text))
			out[length++] = *text;
		else if (length > 0 && text[1] && !isspace((unsigned char)text[1]))
			out[length++] = ' ';
	out[length] = '\0';
	return !*text;
}

int time_parse(const char *text, int64_t now_ms, int64_t *ret_ms, struct time_error *error)
{
	char words[TEXT_MAX] = "", *last;
	const char *rest = words;
	double ms;
	int r = 0;

	if (!collapse_spaces(text, words))
		return refuse_spelling(error);
	if (!isnan(duration_take_ms(&rest, true)) && !*rest)
		return refuse(error, "is a length of time; write '-%s' or '%s ago'", words, words);

	ms = read_relative_ms(words, now_ms);
	last = strrchr(words, ' ');
	if (isnan(ms) && last && isalpha((unsigned char)last[1]) && strchr(last, '/')) {
		*last = '\0';
		r = read_calendar_in(last + 1, words, now_ms, &ms, error);
	} else if (isnan(ms)) {
		r = read_calendar(words, now_ms, &ms, error);
	}
	if (r < 0)
		return r;
	if (ms < 0)
		return refuse(error, "is before 1970");
	if (ms >= YEAR_10000_MS)
		return refuse(error, "is after the year 9999%s",
			      *words == '@' ? "; @ takes seconds, not milliseconds" : "");
	*ret_ms = llround(ms);
	return 0;
}
