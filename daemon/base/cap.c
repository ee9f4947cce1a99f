#include "base/cap.h"

#include "protocol.h"

#define MIB (UINT64_C(1) << 20)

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
