/* The text that perfctl takes from the network, the times that users type, and the names that it
 * shows on a terminal. */
#include <assert.h>
#include <locale.h>

#include "perfctl/serve/admit.h"
#include "perfctl/output/show.h"
#include "perfctl/times.h"
#include "protocol.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const patterns[] = { PERFD_PATH_STATUS, PERFD_PATH_FUNCTIONS, NULL };
	CLEANUP(freep) char *text = strndup((const char *)data, size);
	int width = (int)(size % 40), shown;
	char id[ADMIT_ID_SIZE];
	int64_t ms;

	if (!text)
		return 0;
	admit_host(text, NULL);
	admit_token(text, "abcd");
	admit_bearer(text, "abcd");
	if (time_parse(text, INT64_C(1798838400000), &ms, &(struct time_error){}) == 0)
		assert(ms >= 0);
	if (admit_path(text, patterns, id))
		assert(strspn(id, "0123456789") == strlen(id));

	setlocale(LC_CTYPE, "C.UTF-8");
	shown = show_width(show_fit(show_abbreviate(safe_text(text)), width));
	assert(shown <= width);
	assert(!strchr(text, '\x1b') && !strstr(text, "\xc2\x9b"));
	return 0;
}
