/* Keeps a store within its cap. Whoever holds the most gives up the quarter that says least. */
#include "profiles/store.h"

/* Without this, the high counts of last month's builds would keep today's out for ever. */
#define IDLE_NS (24 * 3600 * NS_PER_S)

#define N_LEVELS 256

/* A sample comes with some 30 branches, so its row counts more slowly than theirs. */
#define SAMPLE_WEIGHT 8

/* Rows below `level` go, and of those at it one in 1 / `share`. */
struct cut {
	unsigned int level;
	double share;
	double owed;
	struct profile *profile;
};

/* Four levels for each power of two. */
static unsigned int level_of(const struct profile_row *row)
{
	uint64_t count = row_count(row) * (row_type(row) == ROW_TYPE_SAMPLE ? SAMPLE_WEIGHT : 1);
	unsigned int log = 63 - __builtin_clzll(count);

	return 4 * log + (count << 2 >> log & 3);
}

static struct cut choose_cut(const struct account *account)
{
	double bytes[N_LEVELS] = {}, wanted = 0;
	unsigned int level = 0;

	FOR_EACH_PROFILE (account, profile) {
		double row_bytes = (double)profile_bytes(profile) / MAX(profile->rows.n_rows, 1);

		FOR_EACH_ROW (&profile->rows, row)
			bytes[level_of(row)] += row_bytes;
		wanted += row_bytes * profile->rows.n_rows / 4;
	}
	while (level < N_LEVELS - 1 && bytes[level] < wanted)
		wanted -= bytes[level++];

	/* The first is owed already, so that even a lone row goes. */
	return (struct cut){ level, bytes[level] > 0 ? wanted / bytes[level] : 1, 1, NULL };
}

static bool survives(const struct profile_row *row, void *context)
{
	struct cut *cut = context;
	unsigned int level = level_of(row);

	if (level > cut->level)
		return true;
	if (level == cut->level) {
		cut->owed += cut->share;
		if (cut->owed < 1)
			return true;
		cut->owed--;
	}
	profile_note_dropped(cut->profile, row);
	return false;
}

static void drop_profile(struct profile *profile)
{
	FOR_EACH_ROW (&profile->rows, row)
		profile_note_dropped(profile, row);
	profile_free(profile);
}

static void drop_cold_rows(struct account *account)
{
	struct cut cut = choose_cut(account);
	struct profile *next;

	HASH_ITER (hh, account->profiles, cut.profile, next) {
		size_t old_bytes = row_table_bytes(&cut.profile->rows);
		int r = row_table_filter(&cut.profile->rows, survives, &cut);

		profile_resized(cut.profile, old_bytes);
		if (r < 0 || cut.profile->rows.n_rows == 0)
			drop_profile(cut.profile);
	}
}

static bool drop_idlest_profile(struct account *account, uint64_t time_ns)
{
	struct profile *idlest = account->profiles;

	FOR_EACH_PROFILE (account, profile)
		if (profile->updated_ns < idlest->updated_ns)
			idlest = profile;
	if (!idlest || idlest->updated_ns + IDLE_NS > time_ns)
		return false;
	drop_profile(idlest);
	return true;
}

void profile_store_thin(struct profile_store *store, uint64_t time_ns)
{
	while (store->cap->used > store->cap->limit && store->accounts) {
		struct account *largest = store->accounts;

		FOR_EACH_ACCOUNT (store, account)
			if (account->n_bytes > largest->n_bytes)
				largest = account;
		if (!store->live || !drop_idlest_profile(largest, time_ns))
			drop_cold_rows(largest);
		account_free_if_empty(largest);
	}
}
