/* In the transcripts, "a,b*2/10" is the branch from a, followed by that from b, twice, in 10
 * cycles. */
#include "perf_records.h"
#include "source/digest.h"

#define CYCLES(n) ((n) << 4)
#define WRONG_PATH (1 << 24)

static const struct branch loop[] = { { 0xa, 1, CYCLES(5) }, { 0xb, 2, 0 } };

static void send(const struct sink *sink, uint64_t time_ns, pid_t pid,
		 const struct branch *branches, size_t n)
{
	const struct sample sample = {
		.time_ns = time_ns, .pid = pid, .cpu_ns = 100, .branches = branches, .n_branches = n
	};

	sink->sample(sink->context, &sample);
}

static struct digest *start(struct transcript *seen, struct sink *ret)
{
	struct sink target = transcript_sink(seen);
	struct digest *digest;

	assert_int_equal(digest_new(&target, &digest), 0);
	*ret = digest_sink(digest);
	send(ret, 0, 1, NULL, 0);
	assert_string_equal(seen->text, "sample(1)@0 ");
	seen->text[0] = '\0';
	return digest;
}

static void test_equal_branches_add_up_within_a_process_and_a_second(void **state)
{
	struct transcript seen = {};
	struct sink sink;
	CLEANUP(digest_freep) struct digest *digest = start(&seen, &sink);

	send(&sink, 1, 8, loop, 1);
	send(&sink, 2, 7, loop, 2);
	send(&sink, 3, 7, loop, 2);
	sink.batch_end(sink.context, 3);
	assert_string_equal(seen.text, "");

	send(&sink, NS_PER_S, 7, loop, 2);
	assert_string_equal(seen.text, "sample(8:a,0*1/5)@3 sample(7*2:b,0*2/0:a,b*2/10)@3 end@3");
	assert_int_equal(seen.last_sample.cpu_ns, 200);
}

static void test_sums_go_before_their_process_changes(void **state)
{
	struct transcript seen = {};
	struct sink sink;
	CLEANUP(digest_freep) struct digest *digest = start(&seen, &sink);

	send(&sink, 1, 7, loop, 1);
	send(&sink, 2, 8, loop, 1);
	sink.mapping(sink.context, &(struct mapping_event){ .time_ns = 3, .pid = 7, .path = "/a" });
	sink.task(sink.context, &(struct task_event){ TASK_LEADER_EXIT, 4, 8, 0, NULL });
	send(&sink, 5, 7, loop, 1);
	digest_flush(digest);
	assert_string_equal(seen.text, "sample(7:a,0*1/5)@3 map(7:/a)@3 sample(8:a,0*1/5)@4 "
				       "exit(8)@4 sample(7:a,0*1/5)@5 end@5");
}

static void test_a_wrong_path_is_no_successor_and_a_gap_hides_one(void **state)
{
	const struct branch stack[] = {
		{ 0xa, 1, 0 }, { 0xb, 1, WRONG_PATH }, { 0xc, 1, 0 }, { 0, 0, 0 }, { 0xd, 1, 0 }
	};
	struct transcript seen = {};
	struct sink sink;
	CLEANUP(digest_freep) struct digest *digest = start(&seen, &sink);

	send(&sink, 1, 7, stack, ARRAY_SIZE(stack));
	digest_flush(digest);
	assert_string_equal(seen.text, "sample(7:d,0*1/0:0,d*1/0:c,0*1/0:b,c*1/0:a,c*1/0)@1 end@1");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_equal_branches_add_up_within_a_process_and_a_second),
		cmocka_unit_test(test_sums_go_before_their_process_changes),
		cmocka_unit_test(test_a_wrong_path_is_no_successor_and_a_gap_hides_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
