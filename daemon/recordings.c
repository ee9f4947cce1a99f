#include "recordings.h"

#include <sys/pidfd.h>
#include <utlist.h>

#include "base/memory.h"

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

/* A tap follows its target through changes of user, and a cgroup may hold anyone's processes. */
static bool recording_may_take(const struct recording *recording, const struct process *process)
{
	if (process->pid == recording->client.pid && process != recording->target)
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
	int r = fd < 0 ? -errno
		       : sd_event_add_io(recording->recordings->event, &recording->client_exit, fd,
					 EPOLLIN, on_client_exit, recording);

	if (r < 0)
		return r;
	TAKE_FD(fd);
	return sd_event_source_set_io_fd_own(recording->client_exit, true);
}

static int open_store(struct recording *recording, bool has_contexts)
{
	const struct recordings *recordings = recording->recordings;
	const struct store *always_on = recordings->always_on;
	struct store *store = recording->store = store_new((struct store_settings){
		.workers = always_on->settings.workers,
		.has_contexts = has_contexts,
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

int recording_new(struct recordings *recordings, struct source *source,
		  struct recording_settings settings, struct recording **ret)
{
	CLEANUP(recording_freep) struct recording *recording = calloc(1, sizeof(*recording));
	int r;

	if (!recording)
		return -ENOMEM;
	recording->recordings = recordings;
	recording->id = settings.tap.id = ++recordings->last_id;
	recording->client = settings.client;
	recording->is_privileged = settings.is_privileged;
	recording->started_ns = now_ns(CLOCK_MONOTONIC);
	DL_APPEND(recordings->all, recording);
	recordings->caps[CAP_RECORDINGS].used += recording->client.uid != 0;

	r = open_store(recording, settings.has_contexts) ?: watch_client(recording);
	if (r >= 0)
		r = tap_new(source, &settings.tap, &recording->tap);
	if (r < 0)
		return r;
	recording->frequency_hz = tap_frequency_hz(recording->tap);
	*ret = TAKE(recording);
	return 0;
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
	process_unref(recording->target);
	free(recording);
	memory_trim();
}
