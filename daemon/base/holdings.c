#include "base/holdings.h"

#include <utlist.h>

struct holder {
	uid_t uid;
	uint64_t size;
	struct holding *holdings; /* Oldest first. */
	struct holder *prev, *next;
};

static struct holder *find_holder(const struct holdings *holdings, uid_t uid)
{
	struct holder *holder;

	DL_SEARCH_SCALAR(holdings->holders, holder, uid, uid);
	return holder;
}

uint64_t holdings_held_by(const struct holdings *holdings, uid_t uid)
{
	const struct holder *holder = find_holder(holdings, uid);

	return holder ? holder->size : 0;
}

struct holding *holdings_choose_victim(const struct holdings *holdings, uid_t uid, uint64_t size,
				       const struct holding *spared)
{
	const struct holder *largest = find_holder(holdings, uid), *holder;
	uint64_t most = (largest ? largest->size : 0) + size;

	DL_FOREACH (holdings->holders, holder) {
		if (holder->size > most) {
			largest = holder;
			most = holder->size;
		}
	}
	if (!largest)
		return NULL;
	return largest->holdings == spared ? spared->next : largest->holdings;
}

int holdings_take(struct holdings *holdings, struct cap *cap, struct holding *holding, uid_t uid,
		  uint64_t size)
{
	struct holder *holder = find_holder(holdings, uid);

	if (!holder) {
		holder = calloc(1, sizeof(*holder));
		if (!holder)
			return -ENOMEM;
		holder->uid = uid;
		DL_APPEND(holdings->holders, holder);
	}
	if (!holding->holder) {
		holding->holder = holder;
		DL_APPEND(holder->holdings, holding);
	}
	holding->size += size;
	holding->holder->size += size;
	cap->used += size;
	return 0;
}

void holdings_release(struct holdings *holdings, struct cap *cap, struct holding *holding)
{
	struct holder *holder = TAKE(holding->holder);

	if (!holder)
		return;
	DL_DELETE(holder->holdings, holding);
	holder->size -= holding->size;
	cap->used -= EXCHANGE(holding->size, 0);
	if (!holder->holdings) {
		DL_DELETE(holdings->holders, holder);
		free(holder);
	}
}
