#include "loaded.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <err.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "source/live/software.h"
#include "source/live/tsc.h"

#define RING_PAGES 1024

struct loaded {
	int program_fd;
	int rings_fd;
	bool takes_kernel;
	struct tsc_follower tsc;
	struct perf_buffer *buffer;
	void (*on_window)(const struct sample_record *record, void *context);
	void *context;
};

/* Nothing here gives room back, so each ring gets more than it will ever take. */
static int share_rooms(struct bpf_object *object, uint32_t n_rings)
{
	struct ring_room room = { INT64_MAX };
	CLEANUP(closep)
	int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "ring_rooms", sizeof(uint32_t), sizeof(room),
				n_rings, NULL);
	int r = MIN(fd, 0);

	for (uint32_t ring = 0; r == 0 && ring < n_rings; ring++)
		r = bpf_map_update_elem(fd, &ring, &room, BPF_ANY);
	return r ?: bpf_map__reuse_fd(bpf_object__find_map_by_name(object, "ring_rooms"), fd);
}

static int share_tsc(struct bpf_object *object, struct tsc_follower *tsc)
{
	LIBBPF_OPTS(bpf_map_create_opts, mappable, .map_flags = BPF_F_MMAPABLE);
	CLEANUP(closep)
	int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "tsc_lines", sizeof(uint32_t),
				sizeof(struct tsc_lines), 1, &mappable);
	void *lines =
		mmap(NULL, sizeof(struct tsc_lines), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (lines == MAP_FAILED)
		return -errno;
	tsc_follower_init(tsc, lines);
	return bpf_map__reuse_fd(bpf_object__find_map_by_name(object, "tsc_lines"), fd);
}

static int share_maps(struct bpf_object *object, void *context)
{
	uint32_t n_rings = RINGS_PER_CPU * libbpf_num_possible_cpus();
	struct loaded *loaded = context;

	loaded->rings_fd = bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, "rings", sizeof(uint32_t),
					  sizeof(uint32_t), n_rings, NULL);
	return share_rooms(object, n_rings) ?: share_tsc(object, &loaded->tsc)
		       ?: bpf_map__reuse_fd(bpf_object__find_map_by_name(object, "rings"),
					    loaded->rings_fd);
}

static enum bpf_perf_event_ret on_event(void *context, int cpu, struct perf_event_header *header)
{
	const struct sample_record *record = (const void *)(header + 1);
	struct loaded *loaded = context;

	if (header->type == PERF_RECORD_SAMPLE &&
	    (loaded->takes_kernel || !(record->flags & RECORD_KERNEL)))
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

struct loaded *loaded_new(const struct source_settings *settings,
			  void (*on_window)(const struct sample_record *record, void *context),
			  void *context)
{
	struct loaded *loaded = malloc(sizeof(*loaded));
	const char *why;

	if (!loaded)
		err(EXIT_FAILURE, "malloc");
	*loaded = (struct loaded){ .on_window = on_window,
				   .context = context,
				   .takes_kernel = settings->kernel_branches };
	loaded->program_fd = software_program_load(settings, share_maps, loaded, &why);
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
	tsc_follow(&loaded->tsc);
}

static pid_t start_stopped(char **command)
{
	pid_t child = fork();

	if (child == 0) {
		dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
		raise(SIGSTOP);
		execvp(command[0], command);
		err(127, "%s", command[0]);
	}
	if (child < 0 || waitpid(child, NULL, WUNTRACED) < 0)
		err(EXIT_FAILURE, "fork");
	return child;
}

int loaded_run(struct loaded *loaded, unsigned int hz, char **command)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = NS_PER_S / hz,
		.disabled = 1,
		.enable_on_exec = 1,
		.inherit = 1,
	};
	pid_t child = start_stopped(command);
	CLEANUP(closep) int event = loaded_attach(loaded, &attr, child);
	int status;

	kill(child, event < 0 ? SIGKILL : SIGCONT);
	if (event < 0)
		errx(EXIT_FAILURE, "cannot sample: %s", strerror(-event));
	while (waitpid(child, &status, WNOHANG) == 0) {
		usleep(20000);
		loaded_drain(loaded);
	}
	loaded_drain(loaded);
	return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
}

unsigned int loaded_verified_instructions(const struct loaded *loaded)
{
	struct bpf_prog_info info = { 0 };
	__u32 size = sizeof(info);

	bpf_obj_get_info_by_fd(loaded->program_fd, &info, &size);
	return info.verified_insns;
}

void print_window_counts(const struct window_counts *counts, uint64_t busy_ns)
{
	const char *separator = "";

	printf("\"windows\": %lu, \"instructions\": %lu, \"busy_ns\": %lu, \"ends\": {",
	       counts->n_windows, counts->n_instructions, busy_ns);
	for (int end = 0; window_end_name(end); end++)
		if (counts->ends[end])
			printf("%s\"%s\": %lu", EXCHANGE(separator, ", "), window_end_name(end),
			       counts->ends[end]);
	printf("}");
}
