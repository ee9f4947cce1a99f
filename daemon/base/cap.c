#include "base/cap.h"

#include "base/hash.h"
#include "protocol.h"

#define MIB (UINT64_C(1) << 20)

struct share {
	uid_t uid;
	uint64_t used; /* Never 0. */
	UT_hash_handle hh;
};

static const struct {
	const char *name;
	uint64_t limit;
	uint64_t minimum;
	uint64_t per_cpu; /* The default is at least this much for each CPU. */
	uint64_t replay;  /* The default for a replay, which is expected to be exact. */
} definitions[N_CAPS] = {
	[CAP_PROCESSES] = { "processes", 65536, 16, .replay = 1 << 20 },
	[CAP_EXITED_PROCESSES] = { "exited_processes", 10240, 1, .replay = 1 << 20 },
	[CAP_MAPPINGS] = { "mappings", 1 << 20, 64, .replay = 1 << 24 },
	[CAP_EDGES] = { "edges", 65536, 256, .per_cpu = 8192, .replay = 1 << 23 },
	[CAP_HISTORY_BYTES] = { "history_bytes", 64 * MIB, 65536, .per_cpu = 4 * MIB,
				.replay = 16384 * MIB },
	[CAP_DISK_BYTES] = { "disk_bytes", 1024 * MIB, MIB },
	[CAP_QUERY_BYTES] = { "query_bytes", 512 * MIB, MIB, .replay = 16384 * MIB },
	[CAP_WAITING_BYTES] = { "waiting_bytes", 64 * MIB, MIB },
	[CAP_SYMBOL_BYTES] = { "symbol_bytes", 128 * MIB, 4096, .replay = 1024 * MIB },
	[CAP_STRIPPED_FILES] = { "stripped_files", 4096 },
	[CAP_MAP_BYTES] = { "map_bytes", 256 * MIB, 4096 },
	[CAP_MAPS_PER_PROCESS] = { "maps_per_process", 32 },
	[CAP_REGION_FILES] = { "region_files", 1024, 1 },
	[CAP_REGION_BYTES] = { "region_bytes", 64 * MIB, 4096 },
	[CAP_REGION_IMAGES_PER_PROCESS] = { "region_images_per_process", 32 },
	[CAP_RECORDING_BYTES] = { "recording_bytes", 64 * MIB, 4096 },
	[CAP_RECORDINGS] = { "recordings", 16, 1 },
	[CAP_RECORDINGS_PER_USER] = { "recordings_per_user", 4, 1 },
	[CAP_RECORDING_HZ] = { "recording_hz", 4999, 1 },
	[CAP_METRIC_COMMS] = { "metric_comms", 100, 1 },
	[CAP_READERS] = { "readers", 16 },
	[CAP_CLIENTS] = { "clients", 1024 },
	[CAP_CLIENTS_PER_USER] = { "clients_per_user", 256, 1 },
	[CAP_REQUEST_BYTES] = { "request_bytes", PERFD_UPLOAD_MAX_BYTES, 1024 },
	[CAP_REPLY_BYTES] = { "reply_bytes", 128 * MIB, MIB, .replay = 16384 * MIB },
	[CAP_OPEN_FILES] = { "open_files" }, /* RLIMIT_NOFILE */
};

const char *cap_name(enum cap_id id)
{
	return definitions[id].name;
}

uint64_t cap_default(enum cap_id id, bool replay, unsigned int n_cpus)
{
	if (replay && definitions[id].replay)
		return definitions[id].replay;
	return MAX(definitions[id].limit, definitions[id].per_cpu * n_cpus);
}

uint64_t cap_minimum(enum cap_id id)
{
	return definitions[id].minimum;
}

static bool has_share(uid_t uid)
{
	return uid != 0 && uid != UID_UNKNOWN;
}

static struct share *find_share(const struct cap *cap, uid_t uid)
{
	struct share *share;

	HASH_FIND(hh, cap->shares, &uid, sizeof(uid), share);
	return share;
}

uint64_t cap_room_for(const struct cap *cap, uid_t uid)
{
	const struct share *share = find_share(cap, uid);
	uint64_t unused = cap->limit - MIN(cap->limit, cap->used);
	uint64_t for_others = (unused + (share ? share->used : 0)) / 4;

	return has_share(uid) ? unused - MIN(unused, for_others) : unused;
}

bool cap_take_for(struct cap *cap, uid_t uid, uint64_t n)
{
	if (n > cap_room_for(cap, uid)) {
		cap->reached++;
		return false;
	}
	cap_charge(cap, uid, n);
	return true;
}

/* Without memory for a new share, @n counts only in the total. */
void cap_charge(struct cap *cap, uid_t uid, uint64_t n)
{
	struct share *share = find_share(cap, uid);

	cap->used += n;
	if (share) {
		share->used += n;
	} else if (n > 0 && has_share(uid) && (share = malloc(sizeof(*share)))) {
		*share = (struct share){ uid, n };
		HASH_ADD(hh, cap->shares, uid, sizeof(uid), share);
		if (!HASH_ADDED(share))
			free(share);
	}
}

void cap_refund(struct cap *cap, uid_t uid, uint64_t n)
{
	struct share *share = find_share(cap, uid);

	cap->used -= n;
	if (!share)
		return;
	share->used -= MIN(share->used, n);
	if (share->used == 0) {
		HASH_DEL(cap->shares, share);
		free(share);
	}
}
