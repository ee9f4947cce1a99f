/*
 * Reads .eh_frame, as the Linux Standard Base and DWARF 5's section 6.4 define it. It is untrusted.
 *
 * libdw answers for one address at a time, by running a function's program from its start. That
 * takes many times as long for a whole file.
 */
#pragma once

#include "base/bytes.h"
#include "unwind/rule.h"

struct eh_section {
	struct bytes content;
	uint64_t address; /* Of its first byte, as linked. */
};

/* One function, or one part of a function that the compiler has split. */
struct eh_function {
	uint64_t start;
	uint32_t size;
	uint32_t position; /* Of its entry in the section. */
};

struct eh_frame;

/* Where .eh_frame lies, by its .eh_frame_hdr; or 0. */
uint64_t eh_frame_locate(struct eh_section header);

/* @header is the section's .eh_frame_hdr, which saves sorting; or is empty. NULL without memory. */
struct eh_frame *eh_frame_new(struct eh_section section, struct eh_section header);
void eh_frame_free(struct eh_frame *frame);
DEFINE_CLEANUP(struct eh_frame *, eh_frame_free)

/* Gives the functions by address, and returns false after the last. It skips damaged ones. */
bool eh_frame_next(struct eh_frame *frame, struct eh_function *ret);

typedef void rule_visitor(uint64_t address, struct rule rule, void *context);

/*
 * For the function that eh_frame_next() has just given, which must be x86-64 code: calls @visit for
 * its start, and for each later address at which its rule may change.
 */
void eh_frame_run(const struct eh_frame *frame, rule_visitor *visit, void *context);
