#include "source/live/program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/utsname.h>

#include "hardware.skel.h"
#include "base/log.h"
#include "source/live/pmu.h"
#include "source/live/software.h"

#define KERNEL_BTF_PATH "/sys/kernel/btf/vmlinux"
#define LOST_COUNTS_SIZE (N_CHANNELS * sizeof(uint64_t))

struct program {
	struct pmu pmu; /* For the software source, it describes the cpu-clock. */
	enum source_kind kind;
	int fd;
	char reason[256];
};

DEFINE_CLEANUP(struct hardware_bpf *, hardware_bpf__destroy)

const char *native_architecture(void)
{
#if defined(__x86_64__)
	return "x86_64";
#elif defined(__aarch64__)
	return "aarch64";
#elif defined(__powerpc64__) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
	return "ppc64le";
#else
	return "unknown";
#endif
}

const char *remedy_for(int error)
{
	switch (error) {
	case -EPERM:
	case -EACCES:
		return "; run perfd as root, outside any container, or give it CAP_SYS_ADMIN";
	case -ENOSYS:
		return "; use a kernel built with CONFIG_BPF_SYSCALL and CONFIG_PERF_EVENTS";
	case -EMFILE:
		return "; raise the limit on open files: perfd needs a few for each CPU";
	default:
		return "";
	}
}

__attribute__((format(printf, 2, 0))) static int log_libbpf(enum libbpf_print_level level,
							    const char *format, va_list arguments)
{
	CLEANUP(freep) char *text = NULL;

	if (level == LIBBPF_DEBUG)
		return 0;
	if (vasprintf(&text, format, arguments) < 0) {
		text = NULL;
		return 0;
	}
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
		if (*line)
			log_debug("%s", line);
	return 0;
}

/* Probing for a helper loads a program, so this waits until a load has failed. */
static bool kernel_is_too_old(void)
{
	return libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, BPF_FUNC_loop, NULL) == 0;
}

static int log_load_failure(int error, const char *why)
{
	struct utsname system;

	if (kernel_is_too_old() && uname(&system) == 0)
		return log_failure(-EOPNOTSUPP,
				   "Linux %s lacks the bpf_loop helper; use Linux 5.17 or later",
				   system.release);
	if (why)
		return log_failure(error, "%s", why);
	return log_failure(
		error,
		"the kernel refused the program that reads branch stacks: %s; it cannot "
		"load under lockdown=confidentiality, and otherwise log_level = debug shows why",
		strerror(-error));
}

int shared_maps_init(struct shared_maps *maps, size_t n_cpus)
{
	LIBBPF_OPTS(bpf_map_create_opts, mappable, .map_flags = BPF_F_MMAPABLE);
	void *counts;
	int r;

	libbpf_set_print(log_libbpf);

	*maps = (struct shared_maps){ .lost_fd = -1 };
	r = maps->rings_fd =
		bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, "rings", sizeof(uint32_t),
			       sizeof(uint32_t), RINGS_PER_CPU * n_cpus, NULL);
	if (r >= 0)
		r = maps->lost_fd =
			bpf_map_create(BPF_MAP_TYPE_ARRAY, "lost_samples", sizeof(uint32_t),
				       sizeof(uint64_t), N_CHANNELS, &mappable);
	if (r == -EINVAL)
		return log_failure(r, "this kernel's BPF is too old; use Linux 5.17 or later");
	if (r < 0)
		return log_failure(r, "cannot use BPF: %s%s", strerror(-r), remedy_for(r));

	if (access(KERNEL_BTF_PATH, R_OK) < 0)
		return log_failure(-EOPNOTSUPP,
				   "the kernel has no BTF at %s; use one built with "
				   "CONFIG_DEBUG_INFO_BTF=y, as distributions' kernels are",
				   KERNEL_BTF_PATH);

	/* A map system call would make the kernel skip any sample that fell within it. */
	counts = mmap(NULL, LOST_COUNTS_SIZE, PROT_READ, MAP_SHARED, maps->lost_fd, 0);
	if (counts == MAP_FAILED)
		return log_failure(-errno, "cannot map the counts of lost samples: %m");
	maps->n_lost = counts;
	return 0;
}

void shared_maps_deinit(struct shared_maps *maps)
{
	if (maps->n_lost)
		munmap((void *)TAKE(maps->n_lost), LOST_COUNTS_SIZE);
	closep(&maps->rings_fd);
	closep(&maps->lost_fd);
}

static int share_map(struct bpf_object *object, const char *name, int fd)
{
	struct bpf_map *map = bpf_object__find_map_by_name(object, name);

	return map ? bpf_map__reuse_fd(map, fd) : -ENOENT;
}

static int share_maps(struct bpf_object *object, void *context)
{
	const struct shared_maps *maps = context;
	int r = share_map(object, "rings", maps->rings_fd);

	return r < 0 ? r : share_map(object, "lost_samples", maps->lost_fd);
}

static int load_hardware(struct program *program, const struct source_settings *settings,
			 const struct shared_maps *maps)
{
	CLEANUP(hardware_bpf__destroyp) struct hardware_bpf *skeleton = hardware_bpf__open();
	const struct pmu *pmu = &program->pmu;
	int r;

	if (!skeleton)
		return log_failure(-errno, "cannot open the BPF program: %m");
	skeleton->rodata->copy_code = !pmu->typed;
	skeleton->rodata->kernel_branches = settings->kernel_branches;

	r = share_maps(skeleton->obj, (void *)maps);
	if (r >= 0)
		r = hardware_bpf__load(skeleton);
	if (r < 0)
		return log_load_failure(r, NULL);

	program->fd = fcntl(bpf_program__fd(skeleton->progs.sample_hardware), F_DUPFD_CLOEXEC, 0);
	if (program->fd < 0)
		return log_failure(-errno, "cannot keep the BPF program: %m");
	program->kind = SOURCE_HARDWARE;
	snprintf(program->reason, sizeof(program->reason), "%s delivers branch stacks%s%s",
		 pmu->name, pmu->n_attrs > 1 ? " on a hybrid CPU" : "",
		 pmu->typed ? "" : "; their types come from the code");
	return 0;
}

static int load_software(struct program *program, const struct source_settings *settings,
			 const struct shared_maps *maps, const char *hardware_fault)
{
	const char *why = NULL;
	int r;

	r = software_program_load(settings->window_instructions, share_maps, (void *)maps, &why);
	if (r < 0) {
		if (hardware_fault)
			log_error("there are no hardware branch stacks: %s", hardware_fault);
		return log_load_failure(r, why);
	}

	program->fd = r;
	program->kind = SOURCE_SOFTWARE;
	program->pmu = (struct pmu){
		.attrs = { event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK) },
		.n_attrs = 1,
		.ns_per_unit = 1,
	};
	program->pmu.attrs[0].exclude_idle = 1;
	snprintf(program->reason, sizeof(program->reason), "%s%s",
		 hardware_fault ? "no hardware branch stacks: " : "the configuration asks for it",
		 hardware_fault ?: "");
	return 0;
}

int program_new(const struct source_settings *settings, const struct shared_maps *maps,
		const char *hardware_fault, struct program **ret)
{
	CLEANUP(program_freep) struct program *program = calloc(1, sizeof(*program));
	const struct pmu_machine machine = {
		.architecture = native_architecture(),
		.devices_path = "/sys/bus/event_source/devices",
		.cpuinfo_path = "/proc/cpuinfo",
		.open = event_open,
	};
	int r;

	if (!program)
		return log_failure(-ENOMEM, "out of memory");
	program->fd = -1;

	if (settings->kind != SOURCE_SOFTWARE && !hardware_fault &&
	    pmu_probe(&machine, settings->kernel_branches, &program->pmu, &hardware_fault) == 0)
		r = load_hardware(program, settings, maps);
	else if (settings->kind != SOURCE_HARDWARE)
		r = load_software(program, settings, maps, hardware_fault);
	else
		r = log_failure(-EOPNOTSUPP,
				"there are no hardware branch stacks: %s; on x86-64, use "
				"--source auto, which falls back to software",
				hardware_fault);
	if (r < 0)
		return r;

	*ret = TAKE(program);
	return 0;
}

void program_free(struct program *program)
{
	if (!program)
		return;
	closep(&program->fd);
	free(program);
}

enum source_kind program_kind(const struct program *program)
{
	return program->kind;
}

const char *program_reason(const struct program *program)
{
	return program->reason;
}

double program_ns_per_unit(const struct program *program)
{
	return program->pmu.ns_per_unit;
}

int program_attach(const struct program *program, struct event_target target, uint64_t period,
		   unsigned int tag, struct event_set *set)
{
	struct pmu pmu = program->pmu;
	size_t n_before = set->n;
	int r;

	for (size_t i = 0; i < pmu.n_attrs; i++) {
		pmu.attrs[i].sample_period = MAX(period, pmu.min_period);
		pmu.attrs[i].inherit = target.cpu < 0;
		pmu.attrs[i].sig_data = tag;
	}
	r = pmu_open_events(event_open, pmu.attrs, pmu.n_attrs, target, set);
	if (r < 0)
		return r;

	/* Only the descriptors hold the program, so it goes with the daemon, however that ends. */
	struct event_set added = { .fds = set->fds + n_before, .n = set->n - n_before };

	return event_set_control(&added, PERF_EVENT_IOC_SET_BPF, program->fd);
}
