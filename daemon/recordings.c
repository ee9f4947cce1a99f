#include "recordings.h"

#include <sys/pidfd.h>
#include <utlist.h>

#include "base/memory.h"
#include "process/procfs.h"

void recordings_deinit(struct recordings *recordings)
{
	struct recording *recording, *next;

	DL_FOREACH_SAFE (recordings->all, recording, next)
		recording_free(recording);
}

struct recording *recordings_find(const struct recordings *recordings, uint64_t id)
{
	struct recording *recording;

	DL_SEARCH_SCALAR(recordings->all, recording, id, id);
	return recording;
}

static bool is_target(const struct recording *recording, const struct process *process)
{
	for (size_t i = 0; i < recording->n_targets; i++)
		if (recording->targets[i] == process)
			return true;
	return false;
}

/*
 * Checked for each sample, since a tap follows its target through changes of user, and a cgroup may
 * hold anyone's processes. The client itself is left out, unless it is a target.
 */
static bool recording_may_take(const struct recording *recording, const struct process *process)
{
	if (process->pid == recording->client.pid && !is_target(recording, process))
		return false;
	return recording->is_privileged || process_is_owned_by(process, recording->client.uid);
}

void recordings_take_sample(struct recordings *recordings, struct process *process,
			    const struct sample *sample)
{
	struct recording *recording = recordings_find(recordings, sample->recording);

	if (process && recording && recording_may_take(recording, process)) {
		recording->n_samples++;
		resolver_take_sample(recordings->resolver, recording->store, process, sample);
	}
}

void recordings_advance(struct recordings *recordings, int64_t now_ms, int64_t step_ms)
{
	struct cap *each = &recordings->caps[CAP_RECORDING_BYTES];
	struct recording *recording;

	DL_FOREACH (recordings->all, recording) {
		struct cap *own = recording->store->settings.memory_cap;

		if (recording->tap)
			store_advance(recording->store, now_ms, step_ms);
		each->used = MAX(each->used, MIN(own->used, own->limit));
		each->reached += EXCHANGE(own->reached, 0);
	}
}

static int on_client_exit(sd_event_source *source, int fd, uint32_t events, void *context)
{
	recording_free(context);
	return 0;
}

static int watch_client(struct recording *recording)
{
	CLEANUP(closep) int fd = pidfd_open(recording->client.pid, 0);
	int r;

	if (fd < 0)
		return -errno;
	r = sd_event_add_io(recording->recordings->event, &recording->client_exit, fd, EPOLLIN,
			    on_client_exit, recording);
	if (r < 0)
		return r;
	TAKE_FD(fd);
	return sd_event_source_set_io_fd_own(recording->client_exit, true);
}

static int open_store(struct recording *recording)
{
	const struct recordings *recordings = recording->recordings;
	const struct store *always_on = recordings->always_on;
	struct store *store = recording->store = store_new((struct store_settings){
		.workers = always_on->settings.workers,
		.has_contexts = true,
		.edge_limit = recordings->caps[CAP_EDGES].limit,
		.memory_limit = recordings->caps[CAP_RECORDING_BYTES].limit,
	});

	if (!store)
		return -ENOMEM;
	store->measured = always_on->measured;
	memcpy(store->architecture, always_on->architecture, sizeof(store->architecture));
	store_advance(store, always_on->catalog.now_ms, 0);
	return resolver_add_store(recordings->resolver, store);
}

/* Whether the tap attaches to a running descendant. Another user's is not even interrupted. */
static bool takes_descendant(void *context, pid_t pid)
{
	const struct recording *recording = context;
	struct process *process =
		process_table_find(recording->recordings->resolver->processes, pid);
	struct procfs_status status;

	if (pid == recording->client.pid || pid == getpid())
		return false;
	if (recording->is_privileged)
		return true;

	/* A newborn process is not in the table yet. recording_may_take() checks its samples. */
	if (!process || process->exited)
		return procfs_read_status(pid, &status) == 0 &&
		       status.stamp.uid == recording->client.uid;
	process_observe_now(process);
	return recording_may_take(recording, process);
}

static char *find_cgroup(void *context, uint64_t id)
{
	const struct recording *recording = context;
	struct cgroups *cgroups = &recording->recordings->resolver->processes->cgroups;
	struct cgroup *cgroup = cgroups_get(cgroups, id);
	char *path = cgroup && cgroup->path ? strdup(cgroup->path) : NULL;

	cgroups_put(cgroups, cgroup);
	return path;
}

static int start_tap(struct recording *recording, struct source *source,
		     const struct recording_settings *settings)
{
	CLEANUP(freep) pid_t *pids = calloc(settings->n_targets + 1, sizeof(*pids));
	struct tap_settings tap = {
		.id = recording->id,
		.frequency_hz = settings->frequency_hz,
		.window_instructions = settings->window_instructions,
		.pids = pids,
		.find_cgroup = find_cgroup,
		.context = recording,
		.cgroup_fd = settings->cgroup_fd,
	};

	recording->targets = calloc(settings->n_targets + 1, sizeof(struct process *));
	if (!pids || !recording->targets)
		return -ENOMEM;
	for (size_t i = 0; i < settings->n_targets; i++) {
		recording->targets[recording->n_targets++] = process_ref(settings->targets[i]);
		pids[tap.n_pids++] = settings->targets[i]->pid;
	}
	recording->target = recording->targets[0];

	if (recording->target)
		tap.takes_descendant = takes_descendant;
	else if (settings->cgroup_fd < 0)
		pids[tap.n_pids++] = recording->client.pid;
	if (tap.n_pids > 0)
		tap.cgroup_fd = recording->recordings->resolver->processes->cgroups.mount_fd;
	return tap_new(source, &tap, &recording->tap);
}

int recording_new(struct recordings *recordings, struct source *source,
		  struct recording_settings settings, struct recording **ret)
{
	CLEANUP(recording_freep) struct recording *recording = calloc(1, sizeof(*recording));
	int r;

	if (!recording)
		return -ENOMEM;
	recording->recordings = recordings;
	recording->id = ++recordings->last_id;
	recording->client = settings.client;
	recording->is_privileged = settings.is_privileged;
	recording->started_ns = now_ns(CLOCK_MONOTONIC);
	DL_APPEND(recordings->all, recording);
	recordings->caps[CAP_RECORDINGS].used += recording->client.uid != 0;

	r = open_store(recording) ?: watch_client(recording);
	if (r >= 0)
		r = start_tap(recording, source, &settings);
	if (r < 0)
		return r;
	recording->frequency_hz = tap_frequency_hz(recording->tap);
	*ret = TAKE(recording);
	return 0;
}

bool recording_targets_have_exited(const struct recording *recording)
{
	for (size_t i = 0; i < recording->n_targets; i++)
		if (!recording->targets[i]->exited)
			return false;
	return recording->n_targets > 0;
}

void recording_update(struct recording *recording)
{
	if (!recording->tap)
		return;
	recording->n_lost_samples = tap_lost_samples(recording->tap);
	recording->throttled = tap_throttled(recording->tap);
}

void recording_stop(struct recording *recording)
{
	const struct process_table *processes = recording->recordings->resolver->processes;

	if (!recording->tap)
		return;
	recording_update(recording);
	tap_free(TAKE(recording->tap));
	recording->stopped_ns = now_ns(CLOCK_MONOTONIC);
	store_advance(recording->store, process_table_time_ms(processes, recording->stopped_ns), 0);
}

void recording_free(struct recording *recording)
{
	struct recordings *recordings;

	if (!recording)
		return;
	recordings = recording->recordings;
	recording_stop(recording);
	recordings->caps[CAP_RECORDINGS].used -= recording->client.uid != 0;
	DL_DELETE(recordings->all, recording);

	sd_event_source_disable_unref(recording->client_exit);
	resolver_remove_store(recordings->resolver, recording->store);
	store_unref(recording->store);
	for (size_t i = 0; i < recording->n_targets; i++)
		process_unref(recording->targets[i]);
	free(recording->targets);
	free(recording);
	memory_trim();
}
