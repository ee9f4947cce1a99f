#include "base/workers.h"

#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <utlist.h>

/* Importing a stack recurses once for each of its frames. */
#define STACK_BYTES (2 << 20)

struct lane_state {
	struct workers *workers;
	struct work *queue;
	pthread_cond_t has_work;
	size_t n_unfinished;
	size_t n_threads;
	pthread_t threads[QUERY_THREADS];
};

struct workers {
	pthread_mutex_t lock;
	pthread_cond_t has_finished;
	struct lane_state lanes[N_LANES];
	struct work *finished;
	bool is_closing;

	/* Only the loop's thread uses these. */
	size_t n_submitted; /* Work whose done() has not been called yet. */
	sd_event_source *wakeup;
	int wakeup_fd;
};

/* Called with the lock held. It unlocks while the work runs. */
static void run_next(struct lane_state *lane)
{
	struct workers *workers = lane->workers;
	struct work *work = lane->queue;

	DL_DELETE(lane->queue, work);
	pthread_mutex_unlock(&workers->lock);
	work->run(work);
	pthread_mutex_lock(&workers->lock);

	lane->n_unfinished--;
	DL_APPEND(workers->finished, work);
	pthread_cond_signal(&workers->has_finished);
	eventfd_write(workers->wakeup_fd, 1);
}

static void *serve(void *context)
{
	struct lane_state *lane = context;
	struct workers *workers = lane->workers;

	pthread_mutex_lock(&workers->lock);
	while (!workers->is_closing) {
		if (lane->queue)
			run_next(lane);
		else
			pthread_cond_wait(&lane->has_work, &workers->lock);
	}
	pthread_mutex_unlock(&workers->lock);
	return NULL;
}

static void start_thread(struct lane_state *lane)
{
	pthread_attr_t attributes;
	sigset_t all;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	if (pthread_attr_setsigmask_np(&attributes, &all) == 0 &&
	    pthread_create(&lane->threads[lane->n_threads], &attributes, serve, lane) == 0)
		lane->n_threads++;
	pthread_attr_destroy(&attributes);
}

void workers_submit(struct workers *workers, enum lane id, struct work *work)
{
	struct lane_state *lane = &workers->lanes[id];

	workers->n_submitted++;
	work->cancelled = false;

	pthread_mutex_lock(&workers->lock);
	DL_APPEND(lane->queue, work);
	if (++lane->n_unfinished > lane->n_threads &&
	    lane->n_threads < (id == LANE_QUERY ? QUERY_THREADS : 1))
		start_thread(lane);
	if (lane->n_threads == 0)
		run_next(lane);
	pthread_mutex_unlock(&workers->lock);
	pthread_cond_signal(&lane->has_work);
}

static struct work *next_finished(struct workers *workers, bool wait)
{
	struct work *work;

	pthread_mutex_lock(&workers->lock);
	while (wait && !workers->finished)
		pthread_cond_wait(&workers->has_finished, &workers->lock);
	work = workers->finished;
	if (work)
		DL_DELETE(workers->finished, work);
	pthread_mutex_unlock(&workers->lock);
	return work;
}

void workers_collect(struct workers *workers, bool wait)
{
	struct work *work;

	while (workers->n_submitted > 0 && (work = next_finished(workers, EXCHANGE(wait, false)))) {
		workers->n_submitted--;
		work->done(work);
	}
}

bool workers_are_idle(const struct workers *workers)
{
	return workers->n_submitted == 0;
}

static int on_wakeup(sd_event_source *source, int fd, uint32_t events, void *context)
{
	eventfd_read(fd, &(eventfd_t){ 0 });
	workers_collect(context, false);
	return 0;
}

DEFINE_CLEANUP(struct workers *, workers_free)

int workers_new(sd_event *event, struct workers **ret)
{
	CLEANUP(workers_freep) struct workers *workers = malloc(sizeof(*workers));
	int r;

	if (!workers)
		return -ENOMEM;
	*workers = (struct workers){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.has_finished = PTHREAD_COND_INITIALIZER,
		.wakeup_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
	};
	for (enum lane id = 0; id < N_LANES; id++)
		workers->lanes[id] =
			(struct lane_state){ workers, .has_work = PTHREAD_COND_INITIALIZER };
	if (workers->wakeup_fd < 0)
		return -errno;

	r = sd_event_add_io(event, &workers->wakeup, workers->wakeup_fd, EPOLLIN, on_wakeup,
			    workers);
	if (r < 0)
		return r;
	*ret = TAKE(workers);
	return 0;
}

void workers_free(struct workers *workers)
{
	if (!workers)
		return;
	pthread_mutex_lock(&workers->lock);
	workers->is_closing = true;
	pthread_mutex_unlock(&workers->lock);

	for (struct lane_state *lane = workers->lanes; lane < workers->lanes + N_LANES; lane++) {
		pthread_cond_broadcast(&lane->has_work);
		while (lane->n_threads > 0)
			pthread_join(lane->threads[--lane->n_threads], NULL);
	}
	sd_event_source_disable_unref(workers->wakeup);
	closep(&workers->wakeup_fd);
	free(workers);
}
