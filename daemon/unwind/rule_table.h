/*
 * The rule at each offset of one file, and the bounds of the functions that have rules.
 *
 * A prologue or an epilogue changes the rule at every instruction, and most are alike. So each
 * distinct sequence of close changes, here called a run, is kept once, and the file's offsets lead
 * to runs. That takes about one byte for each change of rule.
 *
 * A table is written in the sandbox, and comes to the daemon at the end of a file.
 */
#pragma once

#include "base/cap.h"
#include "base/set.h"
#include "unwind/rule.h"
#include "unwind/steps.h"

#define RULE_RUN_MAX_BYTES 32

struct rule_table;

/*
 * Reads the table at the end of @fd, and cuts it off that file. Trusts nothing in it. Returns 0,
 * -EBADMSG, -ENOMEM, or -ENOSPC at @payer's share of @cap.
 */
int rule_table_take(int fd, struct cap *cap, uid_t payer, struct rule_table **ret);
void rule_table_free(struct rule_table *table);
DEFINE_CLEANUP(struct rule_table *, rule_table_free)

/* @table may be NULL. */
struct rule rule_table_find(const struct rule_table *table, uint64_t offset);

/*
 * Sets @ret_start and @ret_end to the function at @offset and returns true, or else to the gap
 * between functions. @table may be NULL.
 */
bool rule_table_find_function(const struct rule_table *table, uint64_t offset, uint64_t *ret_start,
			      uint64_t *ret_end);

struct rule_writer {
	struct set rules;
	struct set known_runs;
	struct buffer runs;
	struct buffer run_starts;
	struct step_writer steps;
	struct step_writer functions;

	/* The run in the making: a rule's number, and then pairs of a distance and a number. */
	uint8_t run[RULE_RUN_MAX_BYTES];
	size_t run_size;
	uint32_t run_offset;

	uint64_t last_offset;
	uint32_t last_rule;
};

void rule_writer_deinit(struct rule_writer *writer);

/* @rule holds from @offset up to the next one's. Offsets that do not ascend are ignored. */
void rule_writer_add(struct rule_writer *writer, uint64_t offset, struct rule rule);

/* Call it before adding that function's rules. */
void rule_writer_add_function(struct rule_writer *writer, uint64_t offset, uint32_t size);

/* Appends the table to @fd. */
int rule_writer_finish(struct rule_writer *writer, int fd);
