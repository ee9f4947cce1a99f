#include "reader/pool.h"

#include <assert.h>
#include <linux/sockios.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <utlist.h>

#include "base/log.h"

#define READERS_PER_USER 4

/* Once every reader has been busy for this long, a waiting job gets a new one. */
static const uint64_t patience_ns[N_JOB_QUEUES] = { 100 * NS_PER_MS, 200 * NS_PER_MS, NS_PER_S };

/* A hurried job gets a second reader this soon. */
#define HURRIED_PATIENCE_NS (3 * NS_PER_MS)
#define LARGE_JOB_PATIENCE_NS (500 * NS_PER_MS)
#define SPAWN_RETRY_NS NS_PER_S
#define START_TIMEOUT_NS (30 * NS_PER_S)

struct reader {
	struct reader_pool *pool;
	pid_t pid;	     /* 0 for a free slot. */
	sd_event_source *io; /* NULL once it is killed. It may stay stuck in the kernel. */
	struct job *job;     /* NULL while idle. */
	uid_t uid;	     /* Of its latest job. */
	uint64_t since_ns;
	uint64_t start_deadline_ns; /* 0 once it has taken its first request. */
};

struct reader_pool {
	sd_event *event;
	sd_event_source *wake;
	sd_event_source *timer;
	struct cap *cap;
	struct job *queues[N_JOB_QUEUES];
	struct reader_counts counts;
	uint64_t next_spawn_ns;
	struct reader_message message;
	size_t n_slots;
	struct reader slots[];
};

#define FOR_EACH_SLOT(pool, reader) \
	for (__typeof__(&(pool)->slots[0]) reader = (pool)->slots; \
	     reader < (pool)->slots + (pool)->n_slots; reader++)

static void job_finish(struct job *job, int result, const void *reply, int fd)
{
	job->active = false;
	job->type->finish(job, result, reply, fd);
}

static void reader_reap(struct reader *reader)
{
	if (reader->pid && !reader->io && waitpid(reader->pid, NULL, WNOHANG) != 0) {
		reader->pid = 0;
		reader->pool->cap->used--;
	}
}

static void reader_kill(struct reader *reader, int result)
{
	struct job *job = TAKE(reader->job);

	kill(-reader->pid, SIGKILL);
	reader->io = sd_event_source_disable_unref(reader->io);
	if (job)
		job_finish(job, result, NULL, -1);
}

static void dispatch(struct reader_pool *pool);

static int on_reply(sd_event_source *source, int socket, uint32_t events, void *context)
{
	struct reader *reader = context;
	struct reader_pool *pool = reader->pool;
	CLEANUP(fds_close) struct fds fds = NO_FDS;

	if (reader_message_receive(socket, &pool->message, &fds) < 0 || !reader->job) {
		log_warning("reader process %d died; starting another", reader->pid);
		pool->counts.n_crashes++;
		reader_kill(reader, -EPIPE);
	} else {
		reader->start_deadline_ns = 0;
		/* -EBADMSG is how a task says that its sandboxed parser died. */
		pool->counts.n_crashes += pool->message.code == -EBADMSG;
		reader->since_ns = now_ns(CLOCK_MONOTONIC);
		job_finish(TAKE(reader->job), pool->message.code, pool->message.payload, fds.of[0]);
	}
	dispatch(pool);
	return 0;
}

/* Executes perfd afresh, so that a reader holds none of the daemon's data. */
static int spawn(int socket, pid_t *ret)
{
	char *arguments[] = { "perfd", READER_ARGUMENT, NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	int r;

	posix_spawn_file_actions_init(&actions);
	posix_spawnattr_init(&attributes);
	r = posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
	r = r ?: posix_spawn_file_actions_adddup2(&actions, socket, READER_SOCKET_FD);
	r = r ?: posix_spawn(ret, "/proc/self/exe", &actions, &attributes, arguments, environ);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return -r;
}

/*
 * A job's time runs from when its reader has read the request. Otherwise, with CPU time short,
 * readers that are still starting would look stuck, and their replacements would slow them further.
 */
static void excuse_starting_readers(struct reader_pool *pool, uint64_t now)
{
	int unread;

	FOR_EACH_SLOT (pool, reader) {
		if (!reader->job || now >= reader->start_deadline_ns)
			continue;
		reader->since_ns = now;
		if (ioctl(sd_event_source_get_io_fd(reader->io), SIOCOUTQ, &unread) < 0 || !unread)
			reader->start_deadline_ns = 0;
	}
}

static int reader_start(struct reader *reader)
{
	CLEANUP(sd_event_source_disable_unrefp) sd_event_source *io = NULL;
	CLEANUP(closep) int ours = -1, theirs = -1;
	int pair[2], r;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return -errno;
	ours = pair[0];
	theirs = pair[1];

	r = sd_event_add_io(reader->pool->event, &io, ours, EPOLLIN, on_reply, reader);
	if (r < 0)
		return r;
	sd_event_source_set_io_fd_own(io, true);
	TAKE_FD(ours);

	r = spawn(theirs, &reader->pid);
	if (r < 0)
		return r;
	reader->io = TAKE(io);
	reader->start_deadline_ns = now_ns(CLOCK_MONOTONIC) + START_TIMEOUT_NS;
	reader->pool->cap->used++;
	return 0;
}

/*
 * How long all readers must have been busy before @job gets a new one. That grows with their
 * number, since many busy readers are more likely short of CPU time than stuck.
 */
static uint64_t patience_for(const struct reader_pool *pool, const struct job *job)
{
	if (job->is_hurried && pool->cap->used < 2)
		return HURRIED_PATIENCE_NS;
	return patience_ns[job->queue] * MAX(pool->cap->used / 2, 1);
}

/* Returns an idle reader, or NULL after bringing @wake_ns forward to when to ask again. */
static struct reader *find_reader(struct reader_pool *pool, const struct job *job, uint64_t now,
				  uint64_t *wake_ns)
{
	uint64_t spawn_ns = pool->next_spawn_ns;
	struct reader *free_slot = NULL;
	uint64_t wait_ns = patience_for(pool, job);
	int r;

	FOR_EACH_SLOT (pool, reader) {
		reader_reap(reader);
		if (reader->io && !reader->job)
			return reader;
		if (reader->job)
			spawn_ns = MAX(spawn_ns, reader->since_ns + wait_ns);
		if (!reader->pid && !free_slot)
			free_slot = reader;
	}

	if (spawn_ns <= now) {
		r = free_slot ? reader_start(free_slot) : -EBUSY;
		if (r == 0)
			return free_slot;
		if (free_slot)
			log_debug("cannot start a reader process: %s", strerror(-r));
		else
			pool->cap->reached++;
		spawn_ns = pool->next_spawn_ns = now + SPAWN_RETRY_NS;
	}
	*wake_ns = MIN(*wake_ns, spawn_ns);
	return NULL;
}

/* Until when @reader's job keeps other large jobs from starting. */
static uint64_t reader_large_until(const struct reader *reader)
{
	return reader->job && reader->job->type->large ? reader->since_ns + LARGE_JOB_PATIENCE_NS
						       : 0;
}

static bool may_start(const struct reader_pool *pool, const struct job *job, uint64_t now)
{
	unsigned int n_held = 0;

	FOR_EACH_SLOT (pool, reader) {
		if (reader->job && reader->job->pid == job->pid && reader->job->type == job->type)
			return false;
		if (job->type->large && !job->is_hurried && now < reader_large_until(reader))
			return false;
		n_held += reader->pid && (reader->job || !reader->io) && reader->uid == job->uid;
	}
	return job->uid == 0 || n_held < READERS_PER_USER;
}

static void dequeue(struct reader_pool *pool, struct job *job)
{
	DL_DELETE(pool->queues[job->queue], job);
	job->queue = N_JOB_QUEUES;
}

static struct job *first_job(const struct reader_pool *pool)
{
	return pool->queues[JOB_URGENT] ?: pool->queues[JOB_NORMAL] ?: pool->queues[JOB_BACKGROUND];
}

static struct job *next_job(const struct reader_pool *pool, uint64_t now)
{
	struct job *job;

	for (size_t i = 0; i < ARRAY_SIZE(pool->queues); i++)
		DL_FOREACH (pool->queues[i], job)
			if (may_start(pool, job, now))
				return job;
	return NULL;
}

static void reader_run(struct reader *reader, struct job *job, uint64_t now)
{
	struct reader_pool *pool = reader->pool;
	int fd = -1;
	size_t size;

	dequeue(pool, job);
	size = job->type->prepare(job, pool->message.payload, &fd);
	if (size == 0) {
		job_finish(job, -ECANCELED, NULL, -1);
		return;
	}

	reader->job = job;
	reader->uid = job->uid;
	reader->since_ns = now;
	pool->counts.n_requests++;
	pool->message.code = job->type->task;
	if (reader_message_send(sd_event_source_get_io_fd(reader->io), &pool->message, size,
				(int[]){ fd, -1 }) < 0) {
		pool->counts.n_crashes++;
		reader_kill(reader, -EPIPE);
	}
}

static uint64_t reader_deadline(const struct reader *reader)
{
	return reader->since_ns + reader->job->type->timeout_s * NS_PER_S;
}

/* The timer is only brought forward: waking early now and then is cheaper than resetting it. */
static void wake_by(struct reader_pool *pool, uint64_t time_ns)
{
	uint64_t armed_us;

	sd_event_source_get_time(pool->timer, &armed_us);
	if (sd_event_source_get_enabled(pool->timer, NULL) > 0 && armed_us <= time_ns / NS_PER_US)
		return;
	sd_event_source_set_time(pool->timer, time_ns / NS_PER_US);
	sd_event_source_set_enabled(pool->timer, SD_EVENT_ONESHOT);
}

static void end_spare_readers(struct reader_pool *pool)
{
	bool have_idle = false;

	FOR_EACH_SLOT (pool, reader) {
		reader_reap(reader);
		if (reader->io && !reader->job && EXCHANGE(have_idle, true))
			reader_kill(reader, 0);
	}
}

static void dispatch(struct reader_pool *pool)
{
	uint64_t now = now_ns(CLOCK_MONOTONIC), wake_ns = UINT64_MAX;
	struct reader *idle;
	struct job *job;

	excuse_starting_readers(pool, now);
	while ((job = next_job(pool, now)) && (idle = find_reader(pool, job, now, &wake_ns)))
		reader_run(idle, job, now);
	end_spare_readers(pool);

	FOR_EACH_SLOT (pool, reader) {
		if (reader->job)
			wake_ns = MIN(wake_ns, reader_deadline(reader));
		if (now < reader_large_until(reader) && first_job(pool))
			wake_ns = MIN(wake_ns, reader_large_until(reader));
	}
	if (wake_ns != UINT64_MAX)
		wake_by(pool, wake_ns);
	sd_event_source_set_enabled(pool->wake, SD_EVENT_OFF);
}

static int on_wake(sd_event_source *source, void *context)
{
	dispatch(context);
	return 0;
}

static void log_timeout(const struct job *job)
{
	/* job_of_user() gives a job a negative pid. */
	if (job->pid > 0)
		log_warning(
			"the files of process %d did not answer in %u s; its names will be late",
			job->pid, job->type->timeout_s);
	else
		log_warning("a reader of symbols for user %u did not answer in %u s; "
			    "some names will be late",
			    job->uid, job->type->timeout_s);
}

static int on_timer(sd_event_source *source, uint64_t time_us, void *context)
{
	struct reader_pool *pool = context;
	uint64_t now = now_ns(CLOCK_MONOTONIC);

	excuse_starting_readers(pool, now);
	FOR_EACH_SLOT (pool, reader) {
		if (!reader->job || reader_deadline(reader) > now)
			continue;
		log_timeout(reader->job);
		pool->counts.n_timeouts++;
		reader_kill(reader, -ETIMEDOUT);
	}
	dispatch(pool);
	return 0;
}

DEFINE_CLEANUP(struct reader_pool *, reader_pool_free)

int reader_pool_new(sd_event *event, struct cap *cap, struct reader_pool **ret)
{
	CLEANUP(reader_pool_freep)
	struct reader_pool *pool = calloc(1, sizeof(*pool) + cap->limit * sizeof(pool->slots[0]));
	int r;

	if (!pool)
		return -ENOMEM;
	pool->event = event;
	pool->cap = cap;
	pool->n_slots = cap->limit;
	FOR_EACH_SLOT (pool, reader)
		reader->pool = pool;

	r = sd_event_add_defer(event, &pool->wake, on_wake, pool);
	if (r < 0)
		return r;
	r = sd_event_add_time(event, &pool->timer, CLOCK_MONOTONIC, UINT64_MAX, 1000, on_timer,
			      pool);
	if (r < 0)
		return r;

	/* A reply that has come is taken before its deadline is judged. */
	sd_event_source_set_priority(pool->timer, SD_EVENT_PRIORITY_NORMAL + 1);
	*ret = TAKE(pool);
	return 0;
}

void reader_pool_free(struct reader_pool *pool)
{
	struct job *job;

	if (!pool)
		return;

	FOR_EACH_SLOT (pool, reader)
		if (reader->io)
			reader_kill(reader, -ECANCELED);
	while ((job = first_job(pool))) {
		dequeue(pool, job);
		job_finish(job, -ECANCELED, NULL, -1);
	}

	sd_event_source_disable_unref(pool->wake);
	sd_event_source_disable_unref(pool->timer);
	free(pool);
}

void reader_pool_submit(struct reader_pool *pool, struct job *job)
{
	assert(!job->active);
	job->active = true;
	job->queue = job->type->urgent || job->is_hurried ? JOB_URGENT : JOB_NORMAL;
	DL_APPEND(pool->queues[job->queue], job);
	sd_event_source_set_enabled(pool->wake, SD_EVENT_ONESHOT);
}

void reader_pool_requeue(struct reader_pool *pool, struct job *job, enum job_queue queue)
{
	if (!job->active || job->queue == N_JOB_QUEUES || job->queue == queue)
		return;
	dequeue(pool, job);
	job->queue = queue;
	DL_APPEND(pool->queues[queue], job);
	sd_event_source_set_enabled(pool->wake, SD_EVENT_ONESHOT);
}

static bool is_busy(const struct reader_pool *pool)
{
	FOR_EACH_SLOT (pool, reader)
		if (reader->job)
			return true;
	return false;
}

bool reader_pool_is_idle(const struct reader_pool *pool)
{
	return !is_busy(pool) && !first_job(pool);
}

static bool has_job_of(const struct reader_pool *pool, const struct job_type *type)
{
	const struct job *job;

	FOR_EACH_SLOT (pool, reader)
		if (reader->job && reader->job->type == type)
			return true;
	for (size_t i = 0; i < ARRAY_SIZE(pool->queues); i++)
		DL_FOREACH (pool->queues[i], job)
			if (job->type == type)
				return true;
	return false;
}

void reader_pool_await(struct reader_pool *pool, const struct job_type *type, uint64_t until_ns)
{
	dispatch(pool);
	while (has_job_of(pool, type) && is_busy(pool) && now_ns(CLOCK_MONOTONIC) < until_ns)
		FOR_EACH_SLOT (pool, reader) {
			int socket = reader->job ? sd_event_source_get_io_fd(reader->io) : -1;

			if (socket >= 0 && poll(&(struct pollfd){ socket, POLLIN }, 1, 1) > 0)
				on_reply(reader->io, socket, EPOLLIN, reader);
		}
}

void reader_pool_tidy(struct reader_pool *pool)
{
	dispatch(pool);
}

const struct reader_counts *reader_pool_counts(const struct reader_pool *pool)
{
	return &pool->counts;
}
