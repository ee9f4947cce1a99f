/*
 * Profiles under one cap: those of always-on sampling, or those of one recording.
 *
 * A profile holds what one user's processes did in one binary, wherever they had mapped it. Anyone
 * can forge a build id, so profiles of different users never mix.
 */
#pragma once

#include "profiles/row_table.h"
#include "symbols/elf/modules.h"

/* Whose samples they are. */
struct account_key {
	uid_t uid;
	uint32_t root_only; /* Of this user's processes that are setuid or undumpable. */
};

struct losses {
	uint64_t n_samples;
	uint64_t n_branches;
};

struct account {
	struct account_key key;
	struct profile_store *store;
	struct profile *profiles;
	uint64_t n_bytes;
	struct losses dropped; /* Also from profiles that are gone. */
	UT_hash_handle hh;
};

enum profile_kind {
	PROFILE_FILE,
	PROFILE_JIT,	 /* The samples of one JIT function of one program. */
	PROFILE_OTHER,	 /* Those of the kernel, the vDSO or unknown memory, without addresses. */
	PROFILE_PENDING, /* Of one mapping, until it is known which file that is. */
};

/* It has no padding. Only one of the last three is set. */
struct profile_key {
	uint8_t kind;
	uint8_t unused[2];
	struct build_id build_id;
	struct file_key file;
	uint64_t other; /* A hash of names, or a pending profile's code. */
};

struct profile {
	struct row_table rows;
	struct account *account;
	uint64_t n_samples; /* These three include what was dropped. */
	uint64_t n_branches;
	uint64_t cpu_ns;
	struct losses dropped;
	uint64_t updated_ns;

	uint64_t id;
	struct profile_key key;
	bool is_program;	     /* It was a process's executable, not just a library. */
	struct code *code;	     /* While it is pending, */
	struct profile *prev, *next; /* it is on the store's list. */
	UT_hash_handle hh;
	const char *function; /* A JIT function's name, or NULL. */
	char path[];	      /* As first seen. For a JIT function, its program's. */
};

struct profile_store {
	struct cap *cap; /* In bytes. */
	bool live;
	uint64_t seed;
	uint64_t last_id;
	struct account *accounts;
	struct profile *pending;
};

void profile_store_init(struct profile_store *store, struct cap *cap, bool live);
void profile_store_deinit(struct profile_store *store);

/* Files the pending profiles whose readers have answered. */
void profile_store_settle(struct profile_store *store);

/*
 * Gets back under the cap, by dropping the coldest rows of whoever holds the most. Until it is
 * called, accounts and profiles stay where they are.
 */
void profile_store_thin(struct profile_store *store, uint64_t time_ns);

struct account_key account_key_of(const struct process *process);

/* These find or make what they return, which is NULL without memory. */
struct account *profile_store_account(struct profile_store *store, struct account_key key);
struct profile *account_file_profile(struct account *account, struct code *code);
struct profile *account_named_profile(struct account *account, enum profile_kind kind,
				      const char *path, const char *function);

void account_free_if_empty(struct account *account);

void profile_free(struct profile *profile);
size_t profile_bytes(const struct profile *profile);

/* Notes that @profile's table, which had @old_bytes, has changed its size. */
void profile_resized(struct profile *profile, size_t old_bytes);

void profile_note_dropped(struct profile *profile, const struct profile_row *row);

static inline void profile_add_row(struct profile *profile, struct profile_row row)
{
	size_t old_bytes = row_table_bytes(&profile->rows);

	if (!row_table_add(&profile->rows, row))
		profile_note_dropped(profile, &row);
	if (row_table_bytes(&profile->rows) != old_bytes)
		profile_resized(profile, old_bytes);
}

/* @profile may be NULL. */
void profile_add_sample(struct profile *profile, uint32_t offset, uint64_t count, uint64_t cpu_ns,
			uint64_t time_ns);

#define FOR_EACH_ACCOUNT(store, account) \
	for (struct account *account = (store)->accounts; account; account = account->hh.next)
#define FOR_EACH_PROFILE(account, profile) \
	for (struct profile *profile = (account)->profiles; profile; profile = profile->hh.next)
