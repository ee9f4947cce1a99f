#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "fixtures.h"

static int try_to_reach_out(const int inputs[2], int output, void *state)
{
	int *other_fd = state;
	char byte;

	return (open("/etc/passwd", O_RDONLY) < 0) + (socket(AF_UNIX, SOCK_STREAM, 0) < 0) +
	       (pread(*other_fd, &byte, 1, 0) < 0) + (pread(inputs[0], &byte, 1, 0) == 1);
}

static int die(const int inputs[2], int output, void *state)
{
	*(int *)state = 1;
	return syscall(SYS_exit_group, 9);
}

static void test_a_parser_has_its_input_and_nothing_else(void **state)
{
	CLEANUP(closep) int input = file_with("a", 1), other = file_with("b", 1);
	struct reader_call call = { .reply_fd = -1 };

	assert_int_equal(reader_sandbox(&call, (int[]){ input, -1 }, try_to_reach_out, &other,
					sizeof(other)),
			 4);
	closep(&call.reply_fd);
}

static void test_a_parser_that_dies_leaves_no_result(void **state)
{
	struct reader_call call = { .reply_fd = -1 };
	int result = 0;

	assert_int_equal(reader_sandbox(&call, (int[]){ -1, -1 }, die, &result, sizeof(result)),
			 -EBADMSG);
	assert_int_equal(result, 0);
	closep(&call.reply_fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_parser_has_its_input_and_nothing_else),
		cmocka_unit_test(test_a_parser_that_dies_leaves_no_result),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
