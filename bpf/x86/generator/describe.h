/* Turns what Zydis knows about an instruction into a form. */
#pragma once

#include <Zydis/Zydis.h>

#include "x86/form.h"

/*
 * Gives the form of the instruction at @bytes, or one of OP_NONE if it is invalid or some effect of
 * it is beyond a form. An 8-bit displacement in @bytes must be 1. TRAIT_LOCKABLE and the traits
 * about masks are as Zydis accepts them.
 */
struct form describe(const uint8_t *bytes, size_t size);
