/* What the `bolt` format and `perfctl optimize` both know of BOLT. */
#pragma once

#include "perfctl/binary/image.h"

#define BOLT_PASSES \
	"-reorder-blocks=ext-tsp", "-reorder-functions=cdsort", "-split-functions", \
		"-split-all-cold", "-split-eh"

/*
 * These turn a branch that is often mispredicted into conditional moves. The pass compares a
 * fraction with its bias threshold, which is in percent, and so by default converts next to nothing
 * (CMOVConversion.cpp). A branch that is missed often enough goes both ways anyway.
 */
#define BOLT_CMOV_PASS "-cmov-conversion"
#define BOLT_CMOV_ANY_BIAS "-cmov-conversion-bias-threshold=-1"

#define BOLT_INFO_SECTION ".note.bolt_info"

static inline bool bolt_has_rewritten(const struct image *image)
{
	return image_has_section(image, BOLT_INFO_SECTION);
}

/* Whether @image has the table of --enable-bat, which maps its addresses to the original's. */
static inline bool bolt_can_translate(const struct image *image)
{
	return image_has_section(image, ".note.bolt_bat");
}
