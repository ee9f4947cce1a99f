/* Replays the input, and checks what sink.h promises. */
#include <assert.h>
#include <sys/mman.h>

#include "base/log.h"
#include "source/perf_data/player.h"

struct observer {
	uint64_t time_ns;
	volatile uint64_t sum; /* So that all that is handed over gets read. */
};

static void on_batch_end(void *context, uint64_t time_ns)
{
	struct observer *observer = context;

	assert(time_ns >= observer->time_ns);
	observer->time_ns = time_ns;
}

static void on_sample(void *context, const struct sample *sample)
{
	struct observer *observer = context;

	on_batch_end(context, sample->time_ns);
	assert(sample->pid >= 0);
	for (size_t i = 0; i < sample->n_branches; i++) {
		assert(!(sample->branches[i].flags & BRANCH_NOT_TAKEN));
		observer->sum += sample->branches[i].from;
	}
	for (size_t i = 0; i < sample->user_chain.n; i++)
		observer->sum += sample->user_chain.addresses[i];
	for (size_t i = 0; i < sample->kernel_chain.n; i++)
		observer->sum += sample->kernel_chain.addresses[i];
}

static void on_mapping(void *context, const struct mapping_event *event)
{
	struct observer *observer = context;

	on_batch_end(context, event->time_ns);
	assert(event->start < event->end && event->build_id.size <= BUILD_ID_MAX);
	observer->sum += strlen(event->path);
}

static void on_task(void *context, const struct task_event *event)
{
	struct observer *observer = context;

	on_batch_end(context, event->time_ns);
	assert(event->pid >= 0);
	if (event->kind == TASK_EXEC || event->kind == TASK_RENAME)
		observer->sum += strlen(event->comm);
}

static void on_kernel_code(void *context, const struct kernel_code_event *event)
{
	struct observer *observer = context;

	on_batch_end(context, event->time_ns);
	observer->sum += strlen(event->name);
}

static ssize_t on_read_code(void *context, pid_t pid, uint64_t address, void *buffer, size_t size)
{
	size = MIN(size, (size_t)pid);
	memset(buffer, (int)(address >> 12), size);
	return (ssize_t)size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct observer observer = {};
	const struct sink sink = {
		.context = &observer,
		.sample = on_sample,
		.mapping = on_mapping,
		.task = on_task,
		.kernel_code = on_kernel_code,
		.batch_end = on_batch_end,
		.read_code = on_read_code,
	};
	struct replay_summary summary;
	int fd = memfd_create("perf.data", MFD_CLOEXEC);

	if (fd < 0 || pwrite(fd, data, size, 0) != (ssize_t)size)
		abort();
	log_set_level(LOG_CRIT);
	perf_data_play(fd, "input", &sink, &summary);
	return 0;
}
