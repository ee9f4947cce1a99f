/* The text of source lines. A large function asks for thousands, so each file is read once. */
#pragma once

#include "perfctl/binary/source_lines.h"

struct source_texts {
	struct source_file *files;
	size_t n_files, capacity;
	size_t n_bytes;
};

void source_texts_deinit(struct source_texts *texts);

/*
 * Returns the text of @line without its indentation, to be freed; or NULL. @line's strings must
 * last as long as @texts.
 */
char *source_texts_find(struct source_texts *texts, const struct source_line *line);

/* How far @line is indented, where a tab takes four columns; 0 if that is unknown. */
int source_texts_indent(struct source_texts *texts, const struct source_line *line);
