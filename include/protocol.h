/* The names that the daemon and its clients share. docs/api.md describes them. */
#pragma once

#define PERFD_DEFAULT_SOCKET "/run/perfd/perfd.sock"
#define PERFD_GROUP "perfd"

/* A star stands for a pid or an id. */
#define PERFD_PATH_STATUS "/v1/status"
#define PERFD_PATH_HISTORY "/v1/history"
#define PERFD_PATH_GROUPS "/v1/groups"
#define PERFD_PATH_PROCESSES "/v1/processes"
#define PERFD_PATH_PROCESS "/v1/processes/*"
#define PERFD_PATH_PROCESS_HISTORY "/v1/processes/*/history"
#define PERFD_PATH_FUNCTIONS "/v1/functions"
#define PERFD_PATH_PROCESS_FUNCTIONS "/v1/processes/*/functions"
#define PERFD_PATH_STACKS "/v1/stacks"
#define PERFD_PATH_PROCESS_STACKS "/v1/processes/*/stacks"
#define PERFD_PATH_BRANCHES "/v1/branches"
#define PERFD_PATH_PROCESS_BRANCHES "/v1/processes/*/branches"
#define PERFD_PATH_CALLS "/v1/calls"
#define PERFD_PATH_PROCESS_CALLS "/v1/processes/*/calls"
#define PERFD_PATH_CODE "/v1/code"
#define PERFD_PATH_PROCESS_CODE "/v1/processes/*/code"
#define PERFD_PATH_FINDINGS "/v1/findings"
#define PERFD_PATH_PROCESS_FINDINGS "/v1/processes/*/findings"
#define PERFD_PATH_DIFF "/v1/diff"
#define PERFD_PATH_SYMBOLS "/v1/symbols"
#define PERFD_PATH_MAPS "/v1/processes/*/maps"
#define PERFD_PATH_REGIONS "/v1/processes/*/regions"
#define PERFD_PATH_EXPORT "/v1/export"
#define PERFD_PATH_PROFILES "/v1/profiles"
#define PERFD_PATH_PROFILE "/v1/profiles/*"
#define PERFD_PATH_RECORDINGS "/v1/recordings"
#define PERFD_PATH_RECORDING "/v1/recordings/*"
#define PERFD_PATH_RECORDING_STOP "/v1/recordings/*/stop"
#define PERFD_PATH_METRICS "/metrics"
#define PERFD_PATH_PPROF "/debug/pprof/profile"

#define PERFD_LIMIT_MAX 10000
#define PERFD_NODES_MAX 1000000
#define PERFD_WINDOW_MAX_S 3600
#define PERFD_UPLOAD_MAX_BYTES (256 << 20)

#define PERFD_ERROR_BAD_MAP "bad_map"
#define PERFD_ERROR_BAD_REQUEST "bad_request"
#define PERFD_ERROR_BUSY "busy"
#define PERFD_ERROR_FORBIDDEN "forbidden"
#define PERFD_ERROR_INTERNAL "internal"
#define PERFD_ERROR_METHOD "method_not_allowed"
#define PERFD_ERROR_NO_FUNCTION "no_such_function"
#define PERFD_ERROR_NO_MAP "no_such_map"
#define PERFD_ERROR_NO_PROCESS "no_such_process"
#define PERFD_ERROR_NO_PROFILE "no_such_profile"
#define PERFD_ERROR_NO_RECORDING "no_such_recording"
#define PERFD_ERROR_NOT_FOUND "not_found"
#define PERFD_ERROR_REPLAY "replay"
#define PERFD_ERROR_TOO_LARGE "too_large"
