#include "profiles/profiles.h"

#include <malloc.h>
#include <sys/pidfd.h>

void profiles_init(struct profiles *profiles, struct modules *modules, struct map_context *maps)
{
	profiles->caps = modules->processes->caps;
	collector_init(&profiles->always_on, &profiles->caps[CAP_PROFILE_BYTES], modules, maps);
}

void profiles_deinit(struct profiles *profiles)
{
	struct recording *recording, *next;

	DL_FOREACH_SAFE (profiles->recordings, recording, next)
		recording_free(recording);
	collector_deinit(&profiles->always_on);
}

struct recording *profiles_find_recording(const struct profiles *profiles, uint64_t id)
{
	struct recording *recording;

	DL_SEARCH_SCALAR(profiles->recordings, recording, id, id);
	return recording;
}

/* A tap follows its target through changes of user, and a cgroup may hold anyone's processes. */
static bool recording_may_take(const struct recording *recording, const struct process *process)
{
	if (process->pid == recording->client.pid && process != recording->target)
		return false;
	return recording->client.uid == 0 || process_is_owned_by(process, recording->client.uid);
}

void profiles_take_sample(struct profiles *profiles, struct process *process,
			  const struct sample *sample)
{
	struct recording *recording;

	if (!process)
		return;
	if (!sample->recording) {
		collector_take_sample(&profiles->always_on, process, sample);
		return;
	}

	recording = profiles_find_recording(profiles, sample->recording);
	if (recording && recording_may_take(recording, process)) {
		recording->n_samples++;
		collector_take_sample(&recording->collector, process, sample);
	}
}

void profiles_end_batch(struct profiles *profiles, uint64_t time_ns)
{
	struct cap *each = &profiles->caps[CAP_RECORDING_BYTES];
	struct recording *recording;

	collector_settle(&profiles->always_on, time_ns);
	DL_FOREACH (profiles->recordings, recording) {
		collector_settle(&recording->collector, time_ns);
		each->used = MAX(each->used, recording->cap.used);
		each->reached += EXCHANGE(recording->cap.reached, 0);
	}
}

void profiles_take_map_news(struct profiles *profiles, struct process *process,
			    struct map_news news)
{
	struct recording *recording;

	jit_queue_take_news(&profiles->always_on.jit, process, news);
	DL_FOREACH (profiles->recordings, recording)
		jit_queue_take_news(&recording->collector.jit, process, news);
}

static int on_client_exit(sd_event_source *source, int fd, uint32_t events, void *context)
{
	recording_free(context);
	return 0;
}

static int watch_client(struct recording *recording, sd_event *event)
{
	CLEANUP(closep) int fd = pidfd_open(recording->client.pid, 0);
	int r = fd < 0 ? -errno
		       : sd_event_add_io(event, &recording->client_exit, fd, EPOLLIN,
					 on_client_exit, recording);

	if (r < 0)
		return r;
	TAKE_FD(fd);
	return sd_event_source_set_io_fd_own(recording->client_exit, true);
}

int recording_new(struct profiles *profiles, sd_event *event, struct source *source,
		  const struct ucred *client, struct tap_settings settings, struct recording **ret)
{
	CLEANUP(recording_freep) struct recording *recording = calloc(1, sizeof(*recording));
	int r;

	if (!recording)
		return -ENOMEM;
	recording->profiles = profiles;
	recording->id = settings.id = ++profiles->last_recording_id;
	recording->client = *client;
	recording->started_ns = now_ns(CLOCK_MONOTONIC);
	recording->cap.limit = profiles->caps[CAP_RECORDING_BYTES].limit;
	collector_init(&recording->collector, &recording->cap, profiles->always_on.modules,
		       profiles->always_on.jit.maps);
	recording->collector.jit.is_patient = true;
	DL_APPEND(profiles->recordings, recording);
	profiles->caps[CAP_RECORDINGS].used += client->uid != 0;

	r = watch_client(recording, event);
	if (r >= 0)
		r = tap_new(source, &settings, &recording->tap);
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
	if (!recording->tap)
		return;
	recording_update(recording);
	tap_free(TAKE(recording->tap));
	recording->stopped_ns = now_ns(CLOCK_MONOTONIC);
}

void recording_free(struct recording *recording)
{
	if (!recording)
		return;
	recording_stop(recording);
	sd_event_source_disable_unref(recording->client_exit);
	collector_deinit(&recording->collector);
	process_unref(recording->target);
	recording->profiles->caps[CAP_RECORDINGS].used -= recording->client.uid != 0;
	DL_DELETE(recording->profiles->recordings, recording);
	free(recording);
	malloc_trim(0);
}
