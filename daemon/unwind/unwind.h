/*
 * The unwinder: from a thread's registers and a copy of its stack to the calls that led there.
 *
 * The problem. Distributions build without frame pointers, so only each file's .eh_frame says where
 * a function keeps its return address. A process may be gone before anyone has read that.
 *
 * The data. BPF copies the live part of the stack into the ring, beside the sample. Each file's
 * rules (rule.h) are made in the sandbox when its code is first met, and the sample waits for them.
 * Code without a table, as a JIT's, is followed by the returns that the sample's window has run,
 * and beyond those by its frame pointer.
 *
 * The invariants.
 *  - No frame is invented. Each caller is read where a rule says that it is, and lies in code.
 *  - A stack that stops short says why.
 *  - The stack's bytes go no further than here.
 *
 * Unwinding in BPF, from tables in its maps, copies less. It was rejected because it loses every
 * sample until the tables are there, and they take hundreds of megabytes of kernel memory.
 */
#pragma once

#include "source/sink.h"
#include "unwind/call_stack.h"
#include "unwind/rule.h"

/* Sets @ret to the rule at @address. Returns false if no code is known to lie there. */
typedef bool rule_finder(uint64_t address, struct rule *ret, void *context);

/* Unwinds the `user_stack` of @sample. */
void unwind(const struct sample *sample, rule_finder *find, void *context, struct call_stack *ret);
