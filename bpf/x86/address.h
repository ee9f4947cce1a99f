/* The address of an instruction's memory operand. */
#pragma once

#include "machine.h"
#include "prefixes.h"

#define ADDRESS_PREFIXES (PREFIX_ADDRESS_SIZE | PREFIX_FS | PREFIX_GS)

/* Base, index and displacement. Its shadow says only whether any of it is unknown. */
INLINE struct value address_sum(struct machine *m, const struct instruction *in)
{
	struct value base = get_word(m, in->base), index = get_word(m, in->index);

	return (struct value){ base.bits + (index.bits << (in->scale_shift & 3)) + in->displacement,
			       base.unknown | index.unknown };
}

INLINE struct value apply_prefixes(struct machine *m, __u64 prefixes, struct value address)
{
	struct value base;

	if (LIKELY(!(prefixes & ADDRESS_PREFIXES)))
		return address;
	if (prefixes & PREFIX_ADDRESS_SIZE)
		address = masked(address, size_mask(4));
	if (!(prefixes & (PREFIX_FS | PREFIX_GS)))
		return address;
	base = get_word(m, prefixes & PREFIX_FS ? FS_BASE_AT : GS_BASE_AT);
	return (struct value){ address.bits + base.bits, address.unknown | base.unknown };
}

INLINE struct value operand_address(struct machine *m, const struct instruction *in)
{
	return apply_prefixes(m, in->prefixes, address_sum(m, in));
}
