/*
 * Reads .eh_frame, as the Linux Standard Base and DWARF 5's section 6.4 define it. It is untrusted.
 *
 * libdw answers for one address at a time, by running a function's program from its start. That
 * takes many times as long for a whole file.
 */
#pragma once

#include "base/bytes.h"
#include "unwind/rule.h"

struct eh_frame {
	struct bytes content;
	uint64_t address; /* Of its first byte, as linked. */
};

/* One function, or one part of a function that the compiler has split. */
struct eh_function {
	uint64_t start;
	uint32_t size;
	uint32_t position; /* Of its entry in the section. */
};

/* Where .eh_frame lies, by the .eh_frame_hdr that is linked at @address; or 0. */
uint64_t eh_frame_locate(struct bytes header, uint64_t address);

/* Lists its functions by address, up to any damage. The caller frees @ret. Returns 0 or -ENOMEM. */
int eh_frame_list(const struct eh_frame *section, struct eh_function **ret, size_t *ret_n);

typedef void rule_visitor(uint64_t address, struct rule rule, void *context);

/* Calls @visit for the start of @function, and for each later address at which its rule may change.
 */
void eh_frame_run(const struct eh_frame *section, const struct eh_function *function,
		  rule_visitor *visit, void *context);
