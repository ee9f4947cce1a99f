#include "perf_records.h"
#include "source/classify.h"

/* The words are LLVM's assembly of the text. */
struct instruction {
	uint32_t word;
	enum branch_type type;
	const char *text;
};

static void check(const char *architecture, const struct instruction *instructions, size_t n)
{
	classifier *classify = classifier_for(architecture);

	for (const struct instruction *i = instructions; i < instructions + n; i++) {
		if (classify((const uint8_t *)&i->word, 4) != i->type)
			fail_msg("%s has the wrong type", i->text);
		assert_int_equal(classify((const uint8_t *)&i->word, 3), BRANCH_UNKNOWN);
	}
}

static void test_power(void **state)
{
	static const struct instruction instructions[] = {
		{ 0x48000008, BRANCH_UNCOND, "b .+8" },
		{ 0x4bfffff9, BRANCH_CALL, "bl .-8" },
		{ 0x41820008, BRANCH_COND, "beq .+8" },
		{ 0x4200fff8, BRANCH_COND, "bdnz .-8" },
		{ 0x40820009, BRANCH_COND_CALL, "bnel .+8" },
		{ 0x429f0005, BRANCH_CALL, "bcl 20,31,.+4" },
		{ 0x4e800020, BRANCH_RET, "blr" },
		{ 0x4d820020, BRANCH_COND_RET, "beqlr" },
		{ 0x4e800021, BRANCH_IND_CALL, "blrl" },
		{ 0x4e800420, BRANCH_IND, "bctr" },
		{ 0x4e800421, BRANCH_IND_CALL, "bctrl" },
		{ 0x4d820420, BRANCH_COND, "beqctr" },
		{ 0x4d820421, BRANCH_COND_CALL, "beqctrl" },
		{ 0x44000002, BRANCH_SYSCALL, "sc" },
		{ 0x4c000024, BRANCH_ERET, "rfid" },
		{ 0x4c00012c, BRANCH_UNKNOWN, "isync" },
		{ 0x60000000, BRANCH_UNKNOWN, "nop" },
		{ 0x7c0802a6, BRANCH_UNKNOWN, "mflr 0" },
	};

	check("ppc64le", instructions, ARRAY_SIZE(instructions));
}

static void test_arm64(void **state)
{
	static const struct instruction instructions[] = {
		{ 0x14000002, BRANCH_UNCOND, "b .+8" },
		{ 0x97fffffe, BRANCH_CALL, "bl .-8" },
		{ 0x54000041, BRANCH_COND, "b.ne .+8" },
		{ 0xb4000041, BRANCH_COND, "cbz x1, .+8" },
		{ 0x371fffc2, BRANCH_COND, "tbnz w2, 3, .-8" },
		{ 0xd61f0200, BRANCH_IND, "br x16" },
		{ 0xd71f0822, BRANCH_IND, "braa x1, x2" },
		{ 0xd63f0100, BRANCH_IND_CALL, "blr x8" },
		{ 0xd63f091f, BRANCH_IND_CALL, "blraaz x8" },
		{ 0xd65f03c0, BRANCH_RET, "ret" },
		{ 0xd65f0bff, BRANCH_RET, "retaa" },
		{ 0xd69f03e0, BRANCH_ERET, "eret" },
		{ 0xd4000001, BRANCH_SYSCALL, "svc 0" },
		{ 0xd4200020, BRANCH_UNKNOWN, "brk 1" },
		{ 0xd503201f, BRANCH_UNKNOWN, "nop" },
		{ 0x8b020020, BRANCH_UNKNOWN, "add x0, x1, x2" },
	};

	check("aarch64", instructions, ARRAY_SIZE(instructions));
}

static void test_an_interrupted_instruction_did_not_branch(void **state)
{
	const struct branch into_kernel = { .from = 0x1000, .to = 0xffffffff81000000 };

	assert_int_equal(type_towards(BRANCH_CALL, &into_kernel), BRANCH_UNKNOWN);
	assert_int_equal(type_towards(BRANCH_SYSCALL, &into_kernel), BRANCH_SYSCALL);
	assert_null(classifier_for("s390x"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_power),
		cmocka_unit_test(test_arm64),
		cmocka_unit_test(test_an_interrupted_instruction_did_not_branch),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
