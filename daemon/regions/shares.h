/* Counts what each user holds of a cap, so that the one who holds most can be made to give way. */
#pragma once

#include "base/cap.h"

/* One thing's part of the cap. It is embedded in that thing, and starts as zeroes. */
struct share {
	struct holder *holder; /* NULL while it holds nothing. */
	uint64_t size;
	struct share *prev, *next;
};

struct shares {
	struct holder *holders; /* The users who hold anything. */
};

uint64_t shares_held_by(const struct shares *shares, uid_t uid);

/*
 * Whose turn it is to give way so that @uid can have @size more: the oldest share of the user who
 * would then hold most. A tie goes against @uid. Never @spared, so it is NULL if that user is @uid
 * and has no other.
 */
struct share *shares_choose_victim(const struct shares *shares, uid_t uid, uint64_t size,
				   const struct share *spared);

/*
 * Adds @size to @share and to @cap, which must have room. @uid must stay the same until
 * @share is released. Returns 0 or -ENOMEM.
 */
int shares_take(struct shares *shares, struct cap *cap, struct share *share, uid_t uid,
		uint64_t size);

void shares_release(struct shares *shares, struct cap *cap, struct share *share);
