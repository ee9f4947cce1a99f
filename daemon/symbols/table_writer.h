/* Writes the file that symbol_table_load() reads. Where symbols overlap, the last added wins. */
#pragma once

#include "symbols/symbol_table.h"

struct table_writer;

struct table_writer *table_writer_new(int fd);
void table_writer_free(struct table_writer *writer);
DEFINE_CLEANUP(struct table_writer *, table_writer_free)

/* @start + @size must not wrap, @size must not be 0, and @name must hold no NUL. */
int table_writer_add(struct table_writer *writer, uint64_t start, uint32_t size, const char *name,
		     size_t length);

/*
 * In place of table_writer_add(), for symbols that are disjoint already: add all names, and then
 * put the symbols in order. table_writer_add_name() returns the name's id, or a negative errno.
 */
int64_t table_writer_add_name(struct table_writer *writer, const char *name, size_t length);
int table_writer_put(struct table_writer *writer, const struct symbol *symbol);

int table_writer_finish(struct table_writer *writer);
