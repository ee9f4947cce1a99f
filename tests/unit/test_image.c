#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "perfctl/binary/image.h"

/* A segment may end with a call that never returns. */
static void test_a_return_address_at_a_segments_end_has_an_address(void **state)
{
	CLEANUP(image_deinit) struct image image = {};
	const struct elf_segment *segment;

	assert_int_equal(image_open(&image, "/proc/self/exe"), 0);
	segment = &image_layout(&image)->segments[0];
	assert_int_equal(image_address(&image, segment->offset), segment->address);
	assert_int_equal(image_address(&image, segment->offset + segment->size),
			 segment->address + segment->size);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_return_address_at_a_segments_end_has_an_address),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
