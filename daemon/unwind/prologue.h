/*
 * Rules for x86-64 code that has neither a table nor a frame pointer, as LLVM's JIT makes it.
 *
 * Such a function pushes registers and lowers the stack pointer once, and undoes just that before
 * it leaves. Code of any other shape gets no rules.
 */
#pragma once

#include "unwind/eh_frame.h"

/* Calls @visit with offsets in @code. Returns false, without having done so, for other code. */
bool prologue_run(struct bytes code, rule_visitor *visit, void *context);
