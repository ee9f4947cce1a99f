/* The routes under /v1/profiles and /v1/recordings, which docs/profiles.md describes. */
#pragma once

#include "api/request.h"

int handle_profiles(struct request *request);
int handle_profile_rows(struct request *request);

int handle_recordings(struct request *request);
int handle_recording(struct request *request);
int handle_recording_start(struct request *request);
int handle_recording_stop(struct request *request);
int handle_recording_delete(struct request *request);

/* Fails the request unless there is such a recording, and the caller may use it. */
int request_find_recording(struct request *request, uint64_t id, struct recording **ret);
