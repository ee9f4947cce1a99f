#include "perfctl/word.h"

#include <stdarg.h>

#include "base/shell.h"

const char *word_format(struct word *word, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(word->text, sizeof(word->text), format, arguments);
	va_end(arguments);
	return word->text;
}

char *shell_words(const char *const *words)
{
	CLEANUP(freep) char *text = NULL;
	size_t size;
	FILE *file = open_memstream(&text, &size);

	if (!file)
		return NULL;
	for (; *words; words++)
		shell_put_word(file, *words);
	return fclose(file) == 0 && text ? strdup(text + strspn(text, " ")) : NULL;
}
