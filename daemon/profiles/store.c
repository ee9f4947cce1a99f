#include "profiles/store.h"

#include <sys/random.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

_Static_assert(sizeof(struct profile_key) == 56, "has implicit padding");

void profile_store_init(struct profile_store *store, struct cap *cap, bool live)
{
	*store = (struct profile_store){ .cap = cap, .live = live };
	if (getrandom(&store->seed, sizeof(store->seed), GRND_INSECURE) < 0)
		store->seed = now_ns(CLOCK_MONOTONIC);
}

static void charge(struct account *account, int64_t n_bytes)
{
	account->n_bytes += n_bytes;
	account->store->cap->used += n_bytes;
}

size_t profile_bytes(const struct profile *profile)
{
	return sizeof(*profile) + strlen(profile->path) + strlen(profile->function ?: "") +
	       row_table_bytes(&profile->rows);
}

void profile_resized(struct profile *profile, size_t old_bytes)
{
	charge(profile->account, (int64_t)row_table_bytes(&profile->rows) - (int64_t)old_bytes);
}

void profile_free(struct profile *profile)
{
	struct account *account = profile->account;

	charge(account, -(int64_t)profile_bytes(profile));
	HASH_DEL(account->profiles, profile);
	if (profile->code)
		DL_DELETE(account->store->pending, profile);
	code_unref(profile->code);
	row_table_deinit(&profile->rows);
	free(profile);
}

/* With the hash table that its first profile brings. */
static int64_t account_bytes(void)
{
	return sizeof(struct account) + sizeof(UT_hash_table) +
	       HASH_INITIAL_NUM_BUCKETS * sizeof(UT_hash_bucket);
}

void account_free_if_empty(struct account *account)
{
	if (account->profiles)
		return;
	charge(account, -account_bytes());
	HASH_DEL(account->store->accounts, account);
	free(account);
}

void profile_store_deinit(struct profile_store *store)
{
	struct account *account, *next_account;
	struct profile *profile, *next;

	HASH_ITER (hh, store->accounts, account, next_account) {
		HASH_ITER (hh, account->profiles, profile, next)
			profile_free(profile);
		account_free_if_empty(account);
	}
}

/*
 * Any user can make a process undumpable. Were its samples filed with root's own, that user could
 * steer the optimization of root's programs by forging a build id.
 */
struct account_key account_key_of(const struct process *process)
{
	if (!process->table->live)
		return (struct account_key){ .uid = UID_UNKNOWN, .root_only = true };
	if (process->owner != 0 && process->owner != UID_UNKNOWN)
		return (struct account_key){ .uid = process->owner };
	return (struct account_key){ .uid = process->uid, .root_only = process->uid != 0 };
}

struct account *profile_store_account(struct profile_store *store, struct account_key key)
{
	struct account *account;

	HASH_FIND(hh, store->accounts, &key, sizeof(key), account);
	if (account)
		return account;

	account = malloc(sizeof(*account));
	if (!account)
		return NULL;
	*account = (struct account){ .key = key, .store = store };
	HASH_ADD(hh, store->accounts, key, sizeof(key), account);
	if (HASH_ADDED(account))
		charge(account, account_bytes());
	else
		free(TAKE(account));
	return account;
}

static struct profile *find_or_add(struct account *account, const struct profile_key *key,
				   const char *path, const char *function)
{
	struct profile_store *store = account->store;
	struct profile *profile;
	char *end;

	HASH_FIND(hh, account->profiles, key, sizeof(*key), profile);
	if (profile)
		return profile;

	profile = calloc(1, sizeof(*profile) + strlen(path) + strlen(function ?: "") + 2);
	if (!profile)
		return NULL;
	profile->account = account;
	profile->key = *key;
	profile->id = ++store->last_id;
	profile->rows.seed = XXH64(&profile->id, sizeof(profile->id), store->seed);
	end = stpcpy(profile->path, path) + 1;
	if (function)
		profile->function = memcpy(end, function, strlen(function) + 1);

	HASH_ADD(hh, account->profiles, key, sizeof(*key), profile);
	if (HASH_ADDED(profile))
		charge(account, profile_bytes(profile));
	else
		free(TAKE(profile));
	return profile;
}

static uint64_t hash_text(const char *text, uint64_t seed)
{
	return XXH64(text, strlen(text), seed);
}

struct profile *account_named_profile(struct account *account, enum profile_kind kind,
				      const char *path, const char *function)
{
	struct profile_key key = {
		.kind = kind,
		.other = hash_text(function ?: "", hash_text(path, account->store->seed)),
	};

	return find_or_add(account, &key, path, function);
}

static struct profile_key identify(const struct profile_store *store, const struct code *code)
{
	const struct module *module = store->live ? code->module : NULL;
	const struct build_id *id = module ? &module->build_id : &code->build_id;
	struct profile_key key = { .kind = PROFILE_FILE };

	if (id->size > 0) {
		key.build_id.size = id->size;
		memcpy(key.build_id.bytes, id->bytes, id->size);
	} else if (module && module->state == MODULE_LOADED) {
		key.file = module->key;
	} else if (store->live && code_is_loading(code)) {
		key.kind = PROFILE_PENDING;
		key.other = (uintptr_t)code;
	} else {
		key.other = hash_text(code->path, store->seed);
	}
	return key;
}

struct profile *account_file_profile(struct account *account, struct code *code)
{
	struct profile_key key = identify(account->store, code);
	struct profile *profile = find_or_add(account, &key, code->path, NULL);

	if (profile && key.kind == PROFILE_PENDING && !profile->code) {
		profile->code = code_ref(code);
		DL_APPEND(account->store->pending, profile);
	}
	return profile;
}

static void losses_add_row(struct losses *losses, const struct profile_row *row)
{
	if (row_type(row) == ROW_TYPE_SAMPLE)
		losses->n_samples += row_count(row);
	else
		losses->n_branches += row_count(row);
}

void profile_note_dropped(struct profile *profile, const struct profile_row *row)
{
	losses_add_row(&profile->dropped, row);
	losses_add_row(&profile->account->dropped, row);
	profile->account->store->cap->reached++;
}

void profile_add_sample(struct profile *profile, uint32_t offset, uint64_t count, uint64_t cpu_ns,
			uint64_t time_ns)
{
	if (!profile)
		return;
	profile->n_samples += count;
	profile->cpu_ns += cpu_ns;
	profile->updated_ns = time_ns;
	profile_add_row(profile, row_make(offset, 0, 0, ROW_TYPE_SAMPLE, false, count));
}

static void merge(struct profile *profile, const struct profile *other)
{
	profile->n_samples += other->n_samples;
	profile->n_branches += other->n_branches;
	profile->cpu_ns += other->cpu_ns;
	profile->dropped.n_samples += other->dropped.n_samples;
	profile->dropped.n_branches += other->dropped.n_branches;
	profile->updated_ns = MAX(profile->updated_ns, other->updated_ns);
	profile->is_program |= other->is_program;
	FOR_EACH_ROW (&other->rows, row)
		profile_add_row(profile, *row);
}

void profile_store_settle(struct profile_store *store)
{
	struct profile *pending, *next;

	DL_FOREACH_SAFE (store->pending, pending, next) {
		struct profile *profile = account_file_profile(pending->account, pending->code);

		if (profile && profile != pending) {
			merge(profile, pending);
			profile_free(pending);
		}
	}
}
