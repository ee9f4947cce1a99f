#include "source/live/cpu.h"

#include <bpf/bpf.h>
#include <sys/ioctl.h>

/* The rest of the ring is for the time until the daemon gets to run. */
#define WATERMARK(size) ((size) / 4)

/* Stacks may fill a ring up to 3/4, and windows up to 7/8. */
#define RING_ROOM(size) ((struct ring_room){ (size) / 8 * 7, (size) / 8 })

static int open_ring_event(int cpu, bool for_taps, size_t size)
{
	struct perf_event_attr attr = event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_BPF_OUTPUT);

	attr.sample_type |= PERF_SAMPLE_RAW;
	attr.sample_period = 1;
	attr.watermark = 1;
	attr.wakeup_watermark = WATERMARK(size);
	attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = attr.ksymbol = !for_taps;
	return event_open(&attr, TARGET_CPU(cpu));
}

static int on_wakeup(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
	struct ring *ring = userdata;
	struct cpu *cpu = ring->owner;

	if (events & (EPOLLHUP | EPOLLERR)) {
		cpu->hung_up = true;
		return sd_event_source_set_enabled(source, SD_EVENT_OFF);
	}

	/* The kernel wakes us for each watermark's worth of bytes, even if most have been read. */
	if (ring_look(ring) >= WATERMARK(ring->size) / 2)
		cpu->context->filling(cpu->context);
	return 0;
}

int cpu_open_ring(struct cpu *cpu, bool for_taps, size_t size)
{
	CLEANUP(ring_deinit) struct ring ring = {};
	CLEANUP(sd_event_source_disable_unrefp) sd_event_source *wakeup = NULL;
	uint32_t index = RING_INDEX(cpu->number, for_taps);
	int r;

	if (!cpu_is_open(cpu))
		cpu->generation = host_cpu_generation(cpu->number);
	r = open_ring_event(cpu->number, for_taps, size);
	if (r >= 0)
		r = ring_init(&ring, r, size);
	if (r >= 0)
		r = sd_event_add_io(cpu->context->event, &wakeup, ring.fd, EPOLLIN, on_wakeup,
				    &cpu->rings[for_taps]);
	if (r >= 0)
		r = ioctl(ring.fd, PERF_EVENT_IOC_ENABLE, 0) < 0 ? -errno : 0;
	if (r >= 0)
		r = bpf_map_update_elem(cpu->context->maps->rings_fd, &index, &ring.fd, BPF_ANY);
	if (r < 0)
		return r;

	/* The cleanups now take the old ring. */
	wakeup = EXCHANGE(cpu->wakeups[for_taps], wakeup);
	ring.owner = cpu;
	ring = EXCHANGE(cpu->rings[for_taps], ring);
	cpu->context->maps->rooms[index] = RING_ROOM(size);
	return 0;
}

void cpu_close_ring(struct cpu *cpu, bool for_taps)
{
	uint32_t index = RING_INDEX(cpu->number, for_taps);

	if (!cpu->rings[for_taps].control)
		return;
	bpf_map_delete_elem(cpu->context->maps->rings_fd, &index);
	sd_event_source_disable_unref(TAKE(cpu->wakeups[for_taps]));
	ring_deinit(&cpu->rings[for_taps]);
}

void cpu_close(struct cpu *cpu)
{
	event_set_deinit(&cpu->events);
	cpu_close_ring(cpu, false);
	cpu_close_ring(cpu, true);
	cpu->activity = (struct cpu_activity){};
	cpu->hung_up = false;
}

void cpu_start_sampling(struct cpu *cpu, struct event_set *events)
{
	event_set_deinit(&cpu->events);
	cpu->events = EXCHANGE(*events, (struct event_set){});
	cpu->activity.throttled_since_ns = cpu->activity.n_since_start = 0;
	cpu->last_reading = (struct event_reading){};

	/* The program suppresses the events' own samples, so only notices of throttling come. */
	event_set_control(&cpu->events, PERF_EVENT_IOC_SET_OUTPUT, cpu->rings[0].fd);
	event_set_control(&cpu->events, PERF_EVENT_IOC_ENABLE, 0);
}

bool cpu_is_dead(const struct cpu *cpu)
{
	return host_cpu_generation(cpu->number) != cpu->generation;
}

double cpu_ring_fill(struct cpu *cpu)
{
	struct ring *ring = &cpu->rings[0];

	return cpu_is_open(cpu) ? (double)ring_look(ring) / (double)ring->size : 0;
}

/* The bytes of @record's window, which BPF has subtracted from its struct ring_room. */
static size_t window_bytes(const struct perf_event_header *record)
{
	const struct sample_record *sample = &((const struct ring_sample *)record)->record;

	if (record->type != PERF_RECORD_SAMPLE || !(sample->flags & RECORD_WINDOW))
		return 0;
	return sample->n_branches * sizeof(struct branch);
}

void cpu_take_record(struct ring *ring, const struct perf_event_header *record, uint64_t time_ns)
{
	struct cpu *cpu = ring->owner;
	struct intake *intake = cpu->context->intake;
	size_t n_bytes = ring_gather_pieces(ring, &intake->pieces) + window_bytes(record);
	bool for_taps = ring != &cpu->rings[0];
	struct ring_room *room = &cpu->context->maps->rooms[RING_INDEX(cpu->number, for_taps)];

	intake_record(intake, &cpu->activity, for_taps, record, time_ns);
	cpu->context->taken(cpu, record);
	if (n_bytes > 0)
		__atomic_add_fetch(&room->left, n_bytes, __ATOMIC_RELAXED);
}
