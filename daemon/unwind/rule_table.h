/*
 * The rule at each offset of one file, in under 3 bytes for each change of rule.
 *
 * A table is written in the sandbox and comes to the daemon at the end of a file: the distinct
 * rules, an index of groups of rows, the rows as varints, and a trailer with their sizes.
 */
#pragma once

#include "base/buffer.h"
#include "base/cap.h"
#include "base/set.h"
#include "unwind/rule.h"

struct rule_table;

/*
 * Reads the table at the end of @fd, and cuts it off that file. Trusts nothing in it. Returns 0,
 * -EBADMSG, -ENOMEM, or -ENOSPC at @cap.
 */
int rule_table_take(int fd, struct cap *cap, struct rule_table **ret);
void rule_table_free(struct rule_table *table);
DEFINE_CLEANUP(struct rule_table *, rule_table_free)

/* @table may be NULL. */
struct rule rule_table_find(const struct rule_table *table, uint64_t offset);

struct rule_writer {
	struct set rules;
	struct buffer groups;
	struct buffer rows;
	uint64_t n_rows;
	uint64_t last_offset;
	uint32_t last_rule;
};

void rule_writer_deinit(struct rule_writer *writer);

/* @rule holds from @offset up to the next one's. Offsets that do not ascend are ignored. */
void rule_writer_add(struct rule_writer *writer, uint64_t offset, struct rule rule);

/* Appends the table to @fd. */
int rule_writer_finish(struct rule_writer *writer, int fd);
