#include "profile/frame_name.h"

#include <unictype.h>
#include <unistr.h>

char *frame_name(const struct label *label)
{
	const char *module = label->module ?: "[unknown]";
	char *text;
	int r;

	if (!label->name)
		r = asprintf(&text, module[0] == '[' ? "%s" : "[%s]", module);
	else if (label->is_shared)
		r = asprintf(&text, "%s@%#x", label->name, label->offset);
	else
		r = asprintf(&text, "%s", label->name);
	return r < 0 ? NULL : frame_name_clean(text);
}

char *frame_name_clean(char *text)
{
	for (uint8_t *at = (uint8_t *)text; *at;) {
		ucs4_t c = *at;
		int length = c < 0x80 ? 1 : u8_strmbtouc(&c, at);

		if (length < 0 || uc_is_cntrl(c) || (c >= 0x80 && uc_is_property_bidi_control(c)))
			memset(at, '?', MAX(length, 1));
		at += MAX(length, 1);
	}
	return text;
}
