#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>

#include <cmocka.h>

#include "perfctl/binary/source_texts.h"

struct source {
	int fd;
	char name[16];
	struct source_texts texts;
};

static void source_init(struct source *source, const char *text)
{
	*source = (struct source){ .fd = memfd_create("source", MFD_CLOEXEC) };
	assert_int_equal(write(source->fd, text, strlen(text)), strlen(text));
	snprintf(source->name, sizeof(source->name), "%d", source->fd);
}

static void source_deinit(struct source *source)
{
	source_texts_deinit(&source->texts);
	closep(&source->fd);
}

static void assert_line(struct source *source, int number, const char *expected)
{
	const struct source_line line = { source->name, "/proc/self/fd", number };
	CLEANUP(freep) char *text = source_texts_find(&source->texts, &line);

	assert_string_equal(text ?: "(none)", expected ?: "(none)");
}

static void test_lines_lose_their_indentation_and_ends(void **state)
{
	CLEANUP(source_deinit) struct source source;

	source_init(&source, "\t  int\tx;\r\n\nlast");
	assert_line(&source, 0, NULL);
	assert_line(&source, 1, "int x;");
	assert_line(&source, 2, "");
	assert_line(&source, 3, "last");
	assert_line(&source, 4, NULL);
}

static void test_a_file_is_read_once(void **state)
{
	CLEANUP(source_deinit) struct source source;

	source_init(&source, "one\ntwo\n");
	assert_line(&source, 2, "two");
	closep(&source.fd);
	assert_line(&source, 1, "one");
	assert_line(&source, 3, NULL);
}

static void test_a_file_past_the_limit_has_no_text(void **state)
{
	CLEANUP(source_deinit) struct source source;

	source_init(&source, "one\n");
	assert_int_equal(ftruncate(source.fd, 1 << 30), 0);
	assert_line(&source, 1, NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_lines_lose_their_indentation_and_ends),
		cmocka_unit_test(test_a_file_is_read_once),
		cmocka_unit_test(test_a_file_past_the_limit_has_no_text),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
