/* Starts, lists, stops and deletes recordings. */
#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "api/answer.h"
#include "api/routes.h"
#include "protocol.h"

#define RECORDING_DEFAULT_HZ 4999

/* How long stopping waits for the names of JIT code. */
#define NAMES_WAIT_NS (5 * NS_PER_S)

/* The admin_group may see other users' recordings, but not end them. */
static int find_own_recording(struct request *request, struct recording **ret)
{
	int r = request_find_recording(request, request->id, ret);

	if (r == 0 && !request_is_root(request) && (*ret)->client.uid != request->caller.uid)
		return request_fail(request, 403, PERFD_ERROR_FORBIDDEN,
				    "recording %" PRIu64 " is not yours", request->id);
	return r;
}

static int reply_recording(struct reply *reply, struct recording *recording)
{
	uint64_t end_ns = recording->tap ? now_ns(CLOCK_MONOTONIC) : recording->stopped_ns;

	recording_update(recording);
	reply_number(reply, "id", recording->id);
	reply_number(reply, "uid", recording->client.uid);
	reply_number(reply, "client_pid", recording->client.pid);
	reply_bool(reply, "running", recording->tap);
	reply_bool(reply, "target_exited", recording_targets_have_exited(recording));
	reply_number(reply, "elapsed_ms", (end_ns - recording->started_ns) / NS_PER_MS);
	reply_number(reply, "frequency_hz", recording->frequency_hz);
	reply_bool(reply, "throttled", recording->throttled);
	reply_number(reply, "samples", recording->n_samples);
	reply_number(reply, "lost_samples", recording->n_lost_samples);
	return 0;
}

int handle_recordings(struct request *request)
{
	struct recording *recording;

	reply_begin_array(&request->reply, "recordings");
	DL_FOREACH (request->pipeline->recordings.all, recording) {
		if (!request_sees_all(request) && recording->client.uid != request->caller.uid)
			continue;
		reply_begin_object(&request->reply, NULL);
		reply_recording(&request->reply, recording);
		reply_end_object(&request->reply);
	}
	reply_end_array(&request->reply);
	return 0;
}

int handle_recording(struct request *request)
{
	struct recording *recording;

	return request_find_recording(request, request->id, &recording)
		       ?: reply_recording(&request->reply, recording);
}

/* Root is not counted, so that other users cannot lock it out. */
static int check_limits(struct request *request, uint64_t *frequency_hz)
{
	struct cap *caps = request->pipeline->caps;
	const struct recording *recording;
	size_t n_own = 0;

	if (request_is_root(request))
		return 0;
	DL_FOREACH (request->pipeline->recordings.all, recording)
		n_own += recording->client.uid == request->caller.uid;
	if (!cap_allows(&caps[CAP_RECORDINGS_PER_USER], n_own + 1))
		return request_fail(request, 503, PERFD_ERROR_BUSY,
				    "you have %zu recording%s, which is the limit (%s)", n_own,
				    n_own == 1 ? "" : "s", cap_name(CAP_RECORDINGS_PER_USER));
	if (!cap_take(&caps[CAP_RECORDINGS], 1))
		return request_fail(request, 503, PERFD_ERROR_BUSY,
				    "perfd is at its limit on %s; try again later",
				    cap_name(CAP_RECORDINGS));
	/* That was only a check: recording_new() does the counting. */
	caps[CAP_RECORDINGS].used--;

	if (!cap_allows(&caps[CAP_RECORDING_HZ], *frequency_hz))
		*frequency_hz = caps[CAP_RECORDING_HZ].limit;
	return 0;
}

static int find_target(struct request *request, pid_t pid, struct process **ret)
{
	struct process *process = process_table_find(&request->pipeline->processes, pid);

	if (!process || process->exited)
		return request_fail(request, 404, PERFD_ERROR_NO_PROCESS,
				    "no process %d is running", pid);
	process_observe_now(process);
	if (!request_may_see(request, process))
		return request_fail_not_owner(request, pid, "record it");
	if (process->stale)
		process_scan(process, now_ns(CLOCK_MONOTONIC));
	*ret = process;
	return 0;
}

static int find_targets(struct request *request, struct process **targets)
{
	const struct selection *selection = &request->selection;
	int r = 0;

	for (size_t i = 0; r == 0 && i < selection->n_pids; i++)
		r = find_target(request, selection->pids[i], &targets[i]);
	return r;
}

/* A tap slows all that runs in its cgroup, so that must have been delegated to the caller. */
static int open_cgroup(struct request *request, const char *path, int *ret_fd)
{
	const struct cgroups *cgroups = &request->pipeline->processes.cgroups;
	struct open_how how = {
		.flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_XDEV | RESOLVE_NO_SYMLINKS,
	};
	struct stat st;

	if (cgroups->mount_fd < 0)
		return request_fail(request, 404, PERFD_ERROR_NOT_FOUND,
				    "the unified cgroup hierarchy is not mounted");
	path = skip_prefix(path, cgroups->mount_path) ?: path;
	*ret_fd = syscall(SYS_openat2, cgroups->mount_fd, path, &how, sizeof(how));
	if (*ret_fd < 0 || fstat(*ret_fd, &st) < 0)
		return request_fail(request, 404, PERFD_ERROR_NOT_FOUND,
				    "cannot open the cgroup \"%.200s\" below %s: %m", path,
				    cgroups->mount_path);
	if (!request_sees_all(request) && st.st_uid != request->caller.uid)
		return request_fail(request, 403, PERFD_ERROR_FORBIDDEN,
				    "the cgroup %.200s has not been delegated to you", path);
	return 0;
}

static int check_request(struct request *request)
{
	if (request_is_of_replay(request))
		return request_fail(request, 409, PERFD_ERROR_REPLAY,
				    "this perfd replays a file, and cannot record; "
				    "`perfctl export` writes the replay's profiles");
	if (request_text(request, "pid") && request_text(request, "cgroup"))
		return request_fail(request, 400, PERFD_ERROR_BAD_REQUEST,
				    "give a pid or a cgroup, not both");
	if (request->caller.pid == 0)
		return request_fail(request, 403, PERFD_ERROR_FORBIDDEN,
				    "only a process in perfd's pid namespace can record");
	return 0;
}

static int start(struct request *request, struct recording_settings settings)
{
	struct pipeline *pipeline = request->pipeline;
	struct recording *recording;
	int r = recording_new(&pipeline->recordings, pipeline->source, settings, &recording);

	if (r == -ESRCH)
		return request_fail(request, 404, PERFD_ERROR_NO_PROCESS, "the process has exited");
	if (r == -E2BIG)
		return request_fail(request, 413, PERFD_ERROR_TOO_LARGE,
				    "those processes and their descendants have over %d threads; "
				    "record their cgroup instead",
				    TAP_THREADS_MAX);
	if (r == -EBUSY)
		return request_fail(request, 503, PERFD_ERROR_BUSY,
				    "another recording or tool has the CPU's branch recorder; "
				    "try again later");
	if (r == -EUSERS)
		return request_fail(request, 503, PERFD_ERROR_BUSY,
				    "%d recordings are running, and perfd can run no more",
				    N_CHANNELS - 1);
	if (r < 0)
		return request_fail(request, 503, PERFD_ERROR_BUSY, "cannot start sampling: %s",
				    strerror(-r));
	return reply_recording(&request->reply, recording);
}

int handle_recording_start(struct request *request)
{
	const char *cgroup = request_text(request, "cgroup");
	uint64_t frequency_hz = RECORDING_DEFAULT_HZ, window = 0;
	struct process *targets[SELECTION_PIDS_MAX], *client;
	CLEANUP(closep) int cgroup_fd = -1;
	int r = check_request(request);

	if (r == 0)
		r = request_number(request, "frequency", 1, FREQUENCY_MAX_HZ, &frequency_hz);
	if (r == 0)
		r = request_number(request, "window_instructions", WINDOW_INSTRUCTIONS_MIN,
				   WINDOW_INSTRUCTIONS_MAX, &window);
	if (r == 0)
		r = check_limits(request, &frequency_hz);
	if (r < 0)
		return r;

	pipeline_catch_up(request->pipeline, 0);
	if (cgroup)
		r = open_cgroup(request, cgroup, &cgroup_fd);
	else if (request->selection.n_pids > 0)
		r = find_targets(request, targets);
	else
		r = find_target(request, request->caller.pid, &client);
	if (r < 0)
		return r;
	return start(request, (struct recording_settings){
				      .client = request->caller,
				      .is_privileged = request_sees_all(request),
				      .frequency_hz = frequency_hz,
				      .window_instructions = window,
				      .targets = targets,
				      .n_targets = request->selection.n_pids,
				      .cgroup_fd = cgroup_fd,
			      });
}

int handle_recording_stop(struct request *request)
{
	struct recording *recording;
	int r = find_own_recording(request, &recording);

	if (r < 0)
		return r;
	recording_stop(recording);
	if (request_readiness(request) != READY &&
	    now_ns(CLOCK_MONOTONIC) < request->arrived_ns + NAMES_WAIT_NS)
		return REQUEST_WAIT;
	return reply_recording(&request->reply, recording);
}

int handle_recording_delete(struct request *request)
{
	struct recording *recording;
	int r = find_own_recording(request, &recording);

	if (r < 0)
		return r;
	recording_stop(recording);
	reply_recording(&request->reply, recording);
	recording_free(recording);
	return 0;
}
