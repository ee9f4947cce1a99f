/*
 * A jitdump's function as the daemon keeps it: in the text of a perf map's entry, so that it is
 * compressed, shared with forked children and freed just as those are.
 *
 * The text is numbers, each a varint of its value plus 1 so that none holds a NUL, and then the
 * name.
 */
#pragma once

#include "base/buffer.h"
#include "base/bytes.h"
#include "unwind/rule.h"

struct dump_entry {
	uint64_t time_ns;
	uint64_t address;
	uint64_t size;
	uint64_t old_address; /* Not 0 for a move, which has no name or rules of its own. */
	uint64_t position;    /* In the file. */
	struct bytes rules;   /* As dump_entry_add_rule() has made them. */
	const char *name;
};

/* @distance is from the rule before, or from the function's start. */
void dump_entry_add_rule(struct buffer *rules, uint64_t distance, struct rule rule);

/* Appends the text, without a NUL. */
void dump_entry_encode(const struct dump_entry *entry, struct buffer *out);

/* Trusts nothing in @text, which @ret then points into. */
bool dump_entry_decode(const char *text, struct dump_entry *ret);

/* Returns false if the entry has no rule for the code at @offset from its start. */
bool dump_entry_find_rule(const struct dump_entry *entry, uint64_t offset, struct rule *ret);
