#include "loaded.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <err.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "source/live/software.h"

#define RING_PAGES 1024

struct loaded {
	int program_fd;
	int rings_fd;
	struct perf_buffer *buffer;
	void (*on_window)(const struct sample_record *record, void *context);
	void *context;
};

static int share_rings(struct bpf_object *object, void *context)
{
	struct loaded *loaded = context;

	loaded->rings_fd =
		bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, "rings", sizeof(uint32_t),
			       sizeof(uint32_t), RINGS_PER_CPU * libbpf_num_possible_cpus(), NULL);
	return bpf_map__reuse_fd(bpf_object__find_map_by_name(object, "rings"), loaded->rings_fd);
}

static enum bpf_perf_event_ret on_event(void *context, int cpu, struct perf_event_header *header)
{
	const struct sample_record *record = (const void *)(header + 1);
	struct loaded *loaded = context;

	if (header->type == PERF_RECORD_SAMPLE && !(record->flags & RECORD_KERNEL))
		loaded->on_window(record, loaded->context);
	return LIBBPF_PERF_EVENT_CONT;
}

static struct perf_buffer *open_rings(struct loaded *loaded)
{
	int n_cpus = sysconf(_SC_NPROCESSORS_ONLN), cpus[n_cpus], keys[n_cpus];
	LIBBPF_OPTS(perf_buffer_raw_opts, options, .cpu_cnt = n_cpus, .cpus = cpus,
		    .map_keys = keys);
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_BPF_OUTPUT,
		.sample_type = PERF_SAMPLE_RAW,
		.sample_period = 1,
	};

	for (int cpu = 0; cpu < n_cpus; cpu++) {
		cpus[cpu] = cpu;
		keys[cpu] = RING_INDEX(cpu, 0);
	}
	return perf_buffer__new_raw(loaded->rings_fd, RING_PAGES, &attr, on_event, loaded,
				    &options);
}

struct loaded *loaded_new(unsigned int window_instructions,
			  void (*on_window)(const struct sample_record *record, void *context),
			  void *context)
{
	struct loaded *loaded = malloc(sizeof(*loaded));
	const char *why;

	if (!loaded)
		err(EXIT_FAILURE, "malloc");
	*loaded = (struct loaded){ .on_window = on_window, .context = context };
	loaded->program_fd = software_program_load(
		&(struct source_settings){ .window_instructions = window_instructions },
		share_rings, loaded, &why);
	if (loaded->program_fd < 0)
		errx(EXIT_FAILURE, "%s", why);
	loaded->buffer = open_rings(loaded);
	if (!loaded->buffer)
		err(EXIT_FAILURE, "cannot open the rings");
	return loaded;
}

void loaded_free(struct loaded *loaded)
{
	if (!loaded)
		return;
	perf_buffer__free(loaded->buffer);
	close(loaded->program_fd);
	close(loaded->rings_fd);
	free(loaded);
}

int loaded_attach(struct loaded *loaded, struct perf_event_attr *attr, pid_t tid)
{
	CLEANUP(closep) int fd = -1;

	attr->size = sizeof(*attr);
	fd = syscall(SYS_perf_event_open, attr, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, loaded->program_fd) < 0)
		return -errno;
	return TAKE_FD(fd);
}

void loaded_drain(struct loaded *loaded)
{
	perf_buffer__consume(loaded->buffer);
}

unsigned int loaded_verified_instructions(const struct loaded *loaded)
{
	struct bpf_prog_info info = { 0 };
	__u32 size = sizeof(info);

	bpf_obj_get_info_by_fd(loaded->program_fd, &info, &size);
	return info.verified_insns;
}
