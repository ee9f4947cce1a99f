/*
 * PLT stubs have no symbols. Each jumps through a GOT slot, and the relocation that fills the slot
 * says where to. Reading the stubs' code works for every linker's layout.
 */
#pragma once

#include "elf/elf_file.h"

struct plt_stub {
	uint64_t address;
	uint64_t size;
	const char *target; /* The symbol that it jumps to, or NULL. */
	uint64_t resolver;  /* Without `target`: the address of an IFUNC resolver. */
};

typedef int plt_visitor(const struct plt_stub *stub, void *context);

bool plt_is_section(const char *name);

/* Calls @visit for each stub, until that fails. Knows x86 and arm64. */
int plt_for_each_stub(struct elf_file *file, plt_visitor *visit, void *context);
