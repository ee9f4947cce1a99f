#include "source/live/program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/utsname.h>

#include "base/log.h"
#include "source/live/machine.h"
#include "source/live/software.h"

#include "hardware.skel.h"

#define KERNEL_BTF_PATH "/sys/kernel/btf/vmlinux"
#define LOST_COUNTS_SIZE (N_CHANNELS * sizeof(uint64_t))
#define ROOM_SIZE(maps) (RINGS_PER_CPU * (maps)->n_cpus * sizeof(struct ring_room))
#define WATCHES_SIZE(maps) ((maps)->n_cpus * sizeof(struct recorder_watch))

struct program {
	unsigned int n_refs;
	enum source_kind kind;
	int fd;
	struct pmu pmu; /* Of the hardware source. */
	const char *shortcoming;
};

DEFINE_CLEANUP(struct hardware_bpf *, hardware_bpf__destroy)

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
		"the kernel refused the program that takes samples: %s; it cannot "
		"load under lockdown=confidentiality, and otherwise log_level = debug shows why",
		strerror(-error));
}

static int create_array(const char *name, size_t value_size, size_t n)
{
	LIBBPF_OPTS(bpf_map_create_opts, mappable, .map_flags = BPF_F_MMAPABLE);

	return bpf_map_create(BPF_MAP_TYPE_ARRAY, name, sizeof(uint32_t), value_size, n, &mappable);
}

/* The kernel skips BPF samples during a bpf(2) call on a map, so arrays are read through mmap. */
static void *map_array(int fd, size_t size, int protection)
{
	void *array = mmap(NULL, size, protection, MAP_SHARED, fd, 0);

	return array == MAP_FAILED ? NULL : array;
}

int shared_maps_init(struct shared_maps *maps, size_t n_cpus)
{
	size_t n_rings = RINGS_PER_CPU * n_cpus;
	int r;

	libbpf_set_print(log_libbpf);

	*maps = SHARED_MAPS_NONE;
	maps->n_cpus = n_cpus;
	r = maps->rings_fd = bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, "rings",
					    sizeof(uint32_t), sizeof(uint32_t), n_rings, NULL);
	if (r >= 0)
		r = maps->lost_fd = create_array("lost_samples", sizeof(uint64_t), N_CHANNELS);
	if (r >= 0)
		r = maps->room_fd = create_array("ring_rooms", sizeof(struct ring_room), n_rings);
	if (r >= 0)
		r = maps->watches_fd =
			create_array("recorder_watch", sizeof(struct recorder_watch), n_cpus);
	if (r >= 0)
		r = maps->tsc_fd = create_array("tsc_lines", sizeof(struct tsc_lines), 1);
	if (r == -EINVAL)
		return log_failure(r, "this kernel's BPF is too old; use Linux 5.17 or later");
	if (r < 0)
		return log_failure(r, "cannot use BPF: %s%s", strerror(-r), remedy_for(r));

	if (access(KERNEL_BTF_PATH, R_OK) < 0)
		return log_failure(-EOPNOTSUPP,
				   "the kernel has no BTF at %s; use one built with "
				   "CONFIG_DEBUG_INFO_BTF=y, as distributions' kernels are",
				   KERNEL_BTF_PATH);

	maps->n_lost = map_array(maps->lost_fd, LOST_COUNTS_SIZE, PROT_READ);
	maps->rooms = map_array(maps->room_fd, ROOM_SIZE(maps), PROT_READ | PROT_WRITE);
	maps->watches = map_array(maps->watches_fd, WATCHES_SIZE(maps), PROT_READ);
	maps->tsc_lines = map_array(maps->tsc_fd, sizeof(struct tsc_lines), PROT_READ | PROT_WRITE);
	if (!maps->n_lost || !maps->rooms || !maps->watches || !maps->tsc_lines)
		return log_failure(-errno, "cannot map the programs' counters: %m");
	return 0;
}

void shared_maps_deinit(struct shared_maps *maps)
{
	if (maps->n_lost)
		munmap((void *)TAKE(maps->n_lost), LOST_COUNTS_SIZE);
	if (maps->rooms)
		munmap(TAKE(maps->rooms), ROOM_SIZE(maps));
	if (maps->watches)
		munmap((void *)TAKE(maps->watches), WATCHES_SIZE(maps));
	if (maps->tsc_lines)
		munmap(TAKE(maps->tsc_lines), sizeof(struct tsc_lines));
	closep(&maps->tsc_fd);
	closep(&maps->watches_fd);
	closep(&maps->room_fd);
	closep(&maps->rings_fd);
	closep(&maps->lost_fd);
}

static int share_map(struct bpf_object *object, const char *name, int fd)
{
	struct bpf_map *map = bpf_object__find_map_by_name(object, name);

	return map ? bpf_map__reuse_fd(map, fd) : -ENOENT;
}

static int share_maps(struct bpf_object *object, const struct shared_maps *maps)
{
	int r = share_map(object, "rings", maps->rings_fd);

	r = r ?: share_map(object, "lost_samples", maps->lost_fd);
	r = r ?: share_map(object, "ring_rooms", maps->room_fd);
	return r ?: share_map(object, "recorder_watches", maps->watches_fd);
}

static int share_with_interpreter(struct bpf_object *object, void *context)
{
	const struct shared_maps *maps = context;

	return share_maps(object, maps) ?: share_map(object, "tsc_lines", maps->tsc_fd);
}

/* Where pages cannot be checked, the program has the kernel follow frame pointers instead. */
static int load_and_calibrate(struct hardware_bpf *skeleton)
{
#ifdef __x86_64__
	struct machine_settings machine = {};
	const char *why = NULL;
	int r;

	bpf_program__set_autoload(skeleton->progs.calibrate, machine_examine(&machine, &why) == 0);
	skeleton->rodata->settings = machine;
	r = hardware_bpf__load(skeleton);
	if (r == 0 && (why || machine_calibrate(bpf_program__fd(skeleton->progs.calibrate),
						&skeleton->bss->calibration, &why) < 0)) {
		skeleton->bss->calibration.direct_map = 0;
		log_info("call stacks will need frame pointers: %s", why);
	}
	return r;
#else
	return hardware_bpf__load(skeleton);
#endif
}

/* For the hardware source, and for plain samples. */
static int load_plain(struct program *program, enum source_kind kind,
		      const struct source_settings *settings, const struct shared_maps *maps)
{
	CLEANUP(hardware_bpf__destroyp) struct hardware_bpf *skeleton = hardware_bpf__open();
	int r;

	if (!skeleton)
		return log_failure(-errno, "cannot open the BPF program: %m");
	skeleton->rodata->takes_stacks = settings->stacks;
	skeleton->rodata->takes_branches = kind == SOURCE_HARDWARE;
	skeleton->rodata->copy_code = kind == SOURCE_HARDWARE && !program->pmu.typed;
	skeleton->rodata->kernel_branches = settings->kernel_branches;

	r = share_maps(skeleton->obj, maps) ?: load_and_calibrate(skeleton);
	if (r < 0)
		return log_load_failure(r, NULL);

	program->fd = fcntl(bpf_program__fd(skeleton->progs.sample_hardware), F_DUPFD_CLOEXEC, 0);
	if (program->fd < 0)
		return log_failure(-errno, "cannot keep the BPF program: %m");
	program->kind = kind;
	return 0;
}

/* The software source, or else plain samples if the settings allow that. */
static int load_timed(struct program *program, const struct source_settings *settings,
		      const struct shared_maps *maps)
{
	const char *why = NULL;
	int r = -EOPNOTSUPP;

	if (settings->kind != SOURCE_SAMPLES)
		r = software_program_load(settings, share_with_interpreter, (void *)maps, &why);

	/* A shortage may pass, and is no reason to go without branches for good. */
	if (r < 0 &&
	    (settings->kind == SOURCE_SOFTWARE || r == -ENOMEM || r == -EMFILE || r == -EPERM))
		return log_load_failure(r, why);
	if (r < 0) {
		program->shortcoming = why;
		return load_plain(program, SOURCE_SAMPLES, settings, maps);
	}
	program->fd = r;
	program->kind = SOURCE_SOFTWARE;
	return 0;
}

int program_new(const struct source_settings *settings, const struct shared_maps *maps,
		const struct pmu *pmu, struct program **ret)
{
	CLEANUP(program_unrefp) struct program *program = malloc(sizeof(*program));
	int r;

	if (!program)
		return log_failure(-ENOMEM, "out of memory");
	*program = (struct program){ .n_refs = 1, .fd = -1 };
	if (streq(NATIVE_ARCHITECTURE, "unknown"))
		return log_failure(-EOPNOTSUPP, "perfd samples on x86-64, arm64 and ppc64le only");

	if (pmu) {
		program->pmu = *pmu;
		r = load_plain(program, SOURCE_HARDWARE, settings, maps);
	} else {
		r = load_timed(program, settings, maps);
	}
	if (r < 0)
		return r;

	*ret = TAKE(program);
	return 0;
}

struct program *program_ref(struct program *program)
{
	program->n_refs++;
	return program;
}

void program_unref(struct program *program)
{
	if (!program || --program->n_refs > 0)
		return;
	closep(&program->fd);
	free(program);
}

enum source_kind program_kind(const struct program *program)
{
	return program->kind;
}

const char *program_shortcoming(const struct program *program)
{
	return program->shortcoming;
}

static struct pmu timer_as_pmu(void)
{
	struct pmu timer = {
		.open = event_open,
		.attrs = { event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK) },
		.n_attrs = 1,
	};

	timer.attrs[0].exclude_idle = 1;
	return timer;
}

int program_attach(const struct program *program, struct event_target target,
		   struct attachment attachment, struct event_set *set)
{
	struct pmu pmu = attachment.on_timer ? timer_as_pmu() : program->pmu;
	size_t n_before = set->n;
	int r;

	for (size_t i = 0; i < pmu.n_attrs; i++) {
		pmu.attrs[i].sample_period = attachment.period;
		pmu.attrs[i].inherit = target.cpu < 0;
		pmu.attrs[i].sig_data = attachment.tag | ROLE_OF_PERFD;
	}
	r = pmu_open_events(&pmu, target, set);
	if (r < 0)
		return r;

	/* Only the descriptors hold the program, so it goes with the daemon, however that ends. */
	struct event_set added = { .fds = set->fds + n_before, .n = set->n - n_before };

	return event_set_control(&added, PERF_EVENT_IOC_SET_BPF, program->fd);
}
