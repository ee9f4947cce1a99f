/* Counts what each user holds of a cap, so that the one who holds most can be made to give way. */
#pragma once

#include "base/cap.h"

/* One thing's part of the cap. It is embedded in that thing, and starts as zeroes. */
struct holding {
	struct holder *holder; /* NULL while it holds nothing. */
	uint64_t size;
	struct holding *prev, *next;
};

struct holdings {
	struct holder *holders; /* The users who hold anything. */
};

uint64_t holdings_held_by(const struct holdings *holdings, uid_t uid);

/*
 * Whose turn it is to give way so that @uid can have @size more: the oldest holding of the user who
 * would then hold most. A tie goes against @uid. Never @spared, so it is NULL if that user is @uid
 * and has no other.
 */
struct holding *holdings_choose_victim(const struct holdings *holdings, uid_t uid, uint64_t size,
				       const struct holding *spared);

/*
 * Adds @size to @holding and to @cap, which must have room. @uid must stay the same until
 * @holding is released. Returns 0 or -ENOMEM.
 */
int holdings_take(struct holdings *holdings, struct cap *cap, struct holding *holding, uid_t uid,
		  uint64_t size);

void holdings_release(struct holdings *holdings, struct cap *cap, struct holding *holding);
