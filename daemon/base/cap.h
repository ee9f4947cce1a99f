/* Limits on whatever other processes can make perfd hold. docs/limits.md gives each one's rule. */
#pragma once

#include "util.h"

enum cap_id {
	CAP_PROCESSES,
	CAP_EXITED_PROCESSES,
	CAP_MAPPINGS,
	CAP_EDGES,
	CAP_HISTORY_BYTES,
	CAP_DISK_BYTES,
	CAP_QUERY_BYTES,
	CAP_WAITING_BYTES,
	CAP_SYMBOL_BYTES,
	CAP_STRIPPED_FILES,
	CAP_MAP_BYTES,
	CAP_MAPS_PER_PROCESS,
	CAP_REGION_FILES,
	CAP_REGION_BYTES,
	CAP_REGION_IMAGES_PER_PROCESS,
	CAP_RECORDING_BYTES,
	CAP_RECORDINGS,
	CAP_RECORDINGS_PER_USER,
	CAP_RECORDING_HZ,
	CAP_METRIC_COMMS,
	CAP_READERS,
	CAP_CLIENTS,
	CAP_CLIENTS_PER_USER,
	CAP_REQUEST_BYTES,
	CAP_REPLY_BYTES,
	CAP_OPEN_FILES,
	N_CAPS,
};

struct cap {
	uint64_t limit;
	uint64_t used;	      /* For a limit on each user or process: the most that one has used. */
	uint64_t reached;     /* How often something was refused or dropped for it. */
	struct share *shares; /* By user, of what was taken with cap_take_for(). */
};

const char *cap_name(enum cap_id id);

/* The limit on a machine with @n_cpus, unless the configuration gives one. */
uint64_t cap_default(enum cap_id id, bool replay, unsigned int n_cpus);

/* The least that the configuration may give, or 0 if the limit is fixed. */
uint64_t cap_minimum(enum cap_id id);

/* Takes @n from @cap if they fit, and counts the refusal if not. */
static inline bool cap_take(struct cap *cap, uint64_t n)
{
	if (cap->used + n > cap->limit) {
		cap->reached++;
		return false;
	}
	cap->used += n;
	return true;
}

/*
 * For a cap that refuses newcomers, so that one user cannot shut the others out: a user may hold
 * three quarters of what the others leave. Root and UID_UNKNOWN may take it all.
 */
uint64_t cap_room_for(const struct cap *cap, uid_t uid);

/* Takes @n if cap_room_for() allows it, and counts the refusal if not. */
bool cap_take_for(struct cap *cap, uid_t uid, uint64_t n);

/* Takes @n, even past the limit. */
void cap_charge(struct cap *cap, uid_t uid, uint64_t n);

/* Gives back what either of those took. */
void cap_refund(struct cap *cap, uid_t uid, uint64_t n);

/* For a limit on each user or process: whether one of them may have @n. */
static inline bool cap_allows(struct cap *cap, uint64_t n)
{
	if (n > cap->limit) {
		cap->reached++;
		return false;
	}
	cap->used = MAX(cap->used, n);
	return true;
}
