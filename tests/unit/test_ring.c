#include <sys/mman.h>

#include "perf_records.h"
#include "source/live/ring.h"
#include "source/sideband.h"

static uint64_t spare[RECORD_SIZE_MAX / sizeof(uint64_t)];

static void open_ring(struct ring *ring, struct sink *sink, size_t bytes_before_end)
{
	size_t size = getpagesize();
	int fd = memfd_create("ring", MFD_CLOEXEC);

	assert_int_equal(ftruncate(fd, 2 * size), 0);
	assert_int_equal(ring_init(ring, fd, size), 0);
	ring->owner = sink;
	ring->control->data_head = ring->tail = ring->head = size - bytes_before_end;
}

static void write_mapping(struct ring *ring, uint64_t time_ns, const char *path)
{
	struct blob blob = {};

	add_mmap(&blob, time_ns, 7, 0x1000, path);
	for (size_t i = 0; i < blob.size; i++)
		((uint8_t *)ring->data)[ring->control->data_head++ % ring->size] = blob.bytes[i];
}

static void deliver(struct ring *ring, const struct perf_event_header *record, uint64_t time_ns)
{
	struct sideband event;

	assert_int_equal(sideband_decode(record, time_ns, &event), 0);
	sideband_deliver(&event, ring->owner);
}

static void merge(struct ring *rings, size_t n, uint64_t until_ns)
{
	struct ring *pointers[8];

	for (size_t i = 0; i < n; i++) {
		pointers[i] = &rings[i];
		ring_look(&rings[i]);
	}
	rings_merge(pointers, n, until_ns, spare, deliver);
}

static void test_rings_merge_by_time_and_keep_what_is_later(void **state)
{
	struct transcript seen = {};
	struct sink sink = transcript_sink(&seen);
	struct ring rings[4];

	for (size_t i = 0; i < ARRAY_SIZE(rings); i++)
		open_ring(&rings[i], &sink, 2048);
	write_mapping(&rings[0], 30, "c");
	write_mapping(&rings[0], 60, "f");
	write_mapping(&rings[2], 20, "b");
	write_mapping(&rings[3], 10, "a");
	write_mapping(&rings[3], 40, "d");

	merge(rings, ARRAY_SIZE(rings), 45);
	assert_string_equal(seen.text, "map(7:a)@10 map(7:b)@20 map(7:c)@30 map(7:d)@40 ");

	/* Written after the rings were looked at, yet earlier than what was left in another. */
	write_mapping(&rings[1], 50, "e");
	seen.text[0] = '\0';
	merge(rings, ARRAY_SIZE(rings), 100);
	assert_string_equal(seen.text, "map(7:e)@50 map(7:f)@60 ");

	for (size_t i = 0; i < ARRAY_SIZE(rings); i++) {
		assert_int_equal(rings[i].control->data_tail, rings[i].control->data_head);
		ring_deinit(&rings[i]);
	}
}

static void test_a_record_may_wrap_anywhere(void **state)
{
	for (size_t before_end = 0; before_end <= 128; before_end += 8) {
		struct transcript seen = {};
		struct sink sink = transcript_sink(&seen);
		struct ring ring;

		open_ring(&ring, &sink, before_end);
		write_mapping(&ring, 10, "/usr/lib/libwrapped.so");
		merge(&ring, 1, 100);
		assert_string_equal(seen.text, "map(7:/usr/lib/libwrapped.so)@10 ");
		ring_deinit(&ring);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_rings_merge_by_time_and_keep_what_is_later),
		cmocka_unit_test(test_a_record_may_wrap_anywhere),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
