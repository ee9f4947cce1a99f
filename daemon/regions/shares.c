#include "regions/shares.h"

#include <utlist.h>

struct holder {
	uid_t uid;
	uint64_t size;
	struct share *shares; /* Oldest first. */
	struct holder *prev, *next;
};

static struct holder *find_holder(const struct shares *shares, uid_t uid)
{
	struct holder *holder;

	DL_SEARCH_SCALAR(shares->holders, holder, uid, uid);
	return holder;
}

uint64_t shares_held_by(const struct shares *shares, uid_t uid)
{
	const struct holder *holder = find_holder(shares, uid);

	return holder ? holder->size : 0;
}

struct share *shares_choose_victim(const struct shares *shares, uid_t uid, uint64_t size,
				   const struct share *spared)
{
	const struct holder *largest = find_holder(shares, uid), *holder;
	uint64_t most = (largest ? largest->size : 0) + size;

	DL_FOREACH (shares->holders, holder) {
		if (holder->size > most) {
			largest = holder;
			most = holder->size;
		}
	}
	if (!largest)
		return NULL;
	return largest->shares == spared ? spared->next : largest->shares;
}

int shares_take(struct shares *shares, struct cap *cap, struct share *share, uid_t uid,
		uint64_t size)
{
	struct holder *holder = find_holder(shares, uid);

	if (!holder) {
		holder = calloc(1, sizeof(*holder));
		if (!holder)
			return -ENOMEM;
		holder->uid = uid;
		DL_APPEND(shares->holders, holder);
	}
	if (!share->holder) {
		share->holder = holder;
		DL_APPEND(holder->shares, share);
	}
	share->size += size;
	share->holder->size += size;
	cap->used += size;
	return 0;
}

void shares_release(struct shares *shares, struct cap *cap, struct share *share)
{
	struct holder *holder = TAKE(share->holder);

	if (!holder)
		return;
	DL_DELETE(holder->shares, share);
	holder->size -= share->size;
	cap->used -= EXCHANGE(share->size, 0);
	if (!holder->shares) {
		DL_DELETE(shares->holders, holder);
		free(holder);
	}
}
