#include "regions/beacon_name.h"

#include <ctype.h>

#define MEMFD "/memfd:"

/* Returns what follows the number, or NULL if @text does not start with one. */
static const char *take_number(const char *text, uint64_t *ret)
{
	char *end;

	if (!text || !isxdigit((unsigned char)*text))
		return NULL;
	*ret = strtoull(text, &end, 16);
	return end;
}

static const char *take_field(const char *text, uint64_t *ret)
{
	text = take_number(text, ret);
	return text ? skip_prefix(text, ":") : NULL;
}

bool beacon_name_parse(const char *path, struct beacon_name *ret)
{
	*ret = (struct beacon_name){};
	if (take_number(skip_prefix(path, MEMFD BEACON_REGIONS), &ret->id))
		return true;
	path = take_field(skip_prefix(path, MEMFD BEACON_TOTALS), &ret->id);
	ret->text = take_field(path, &ret->first_word);
	return ret->text;
}

size_t beacon_name_words(const struct beacon_name *name, uint64_t ret[BEACON_MAX_WORDS])
{
	const char *text = name->text;
	size_t n_words = 0;
	uint64_t number;

	for (;
	     n_words + BEACON_MAX_ZEROS <= BEACON_MAX_WORDS && (text = take_number(text, &number));
	     text++) {
		if (*text == ',') {
			ret[n_words++] = number;
		} else if (*text == 'z' && number <= BEACON_MAX_ZEROS) {
			memset(ret + n_words, 0, number * sizeof(*ret));
			n_words += number;
		} else {
			break;
		}
	}
	return n_words;
}
