#include "software.h"

#include "window/window_end.h"

#define WINDOW_END_KEY(name, key) key,

const char *window_end_name(unsigned int end)
{
	static const char *const names[] = { WINDOW_ENDS(WINDOW_END_KEY) };

	return end < ARRAY_SIZE(names) ? names[end] : NULL;
}

static int refuse(int error, const char *why, const char **ret_why)
{
	*ret_why = why;
	return error;
}

#ifdef __x86_64__

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>

#include "x86/calibration.h"
#include "x86/cpu_features.h"

#include "software.skel.h"

#define CPUID_ENCRYPTION 0x8000001f
#define CPUID_TDX 0x21
#define CPUID_HYPERVISOR_BIT (1U << 31)

#define NEEDS_RUN_QUEUES \
	"the software source cannot tell on this kernel whether a watchpoint is armed. " \
	"Use a kernel with CONFIG_FAIR_GROUP_SCHED and per-CPU variables in its BTF"
#define NEEDS_OPEN_MEMORY \
	"this is a confidential guest, whose page tables do not tell device memory from RAM. " \
	"Use --source hardware, or an ordinary guest"

DEFINE_CLEANUP(struct software_bpf *, software_bpf__destroy)
DEFINE_CLEANUP(struct btf *, btf__free)

static bool is_tdx_guest(void)
{
	unsigned int eax, name[3];

	return __get_cpuid_count(CPUID_TDX, 0, &eax, &name[0], &name[2], &name[1]) &&
	       memcmp(name, "IntelTDX    ", sizeof(name)) == 0;
}

static bool is_guest(void)
{
	unsigned int eax, ebx, ecx, edx;

	return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && ecx & CPUID_HYPERVISOR_BIT;
}

/* AMD's manual, volume 3, CPUID Fn8000_001F: EAX has SME and SEV, EBX the bit's position. */
static uint64_t encryption_bit(void)
{
	unsigned int eax, ebx, ecx, edx;

	if (!__get_cpuid(CPUID_ENCRYPTION, &eax, &ebx, &ecx, &edx) || !(eax & 3))
		return 0;
	return UINT64_C(1) << (ebx & 63);
}

static bool hides_kernel_memory(void)
{
	CLEANUP(fclosep) FILE *file = fopen("/sys/kernel/security/lockdown", "re");
	char line[128];

	return file && fgets(line, sizeof(line), file) && strstr(line, "[confidentiality]");
}

/* Unlike /proc/iomem this needs no capability. A device's zone has no pages `present`. */
static int find_ram_end(__u64 *ret)
{
	CLEANUP(fclosep) FILE *file = fopen("/proc/zoneinfo", "re");
	uint64_t spanned = 0, present = 0, end = 0;
	char line[256];

	if (!file)
		return -errno;
	while (fgets(line, sizeof(line), file)) {
		const char *key = line + strspn(line, " "), *value;

		if ((value = skip_prefix(key, "spanned ")))
			spanned = strtoull(value, NULL, 10);
		if ((value = skip_prefix(key, "present ")))
			present = strtoull(value, NULL, 10);
		if ((value = skip_prefix(key, "start_pfn:")) && present)
			end = MAX(end, strtoull(value, NULL, 10) + spanned);
	}
	if (!end)
		return -ENODATA;
	*ret = end * sysconf(_SC_PAGESIZE);
	return 0;
}

/* Returns where a per-CPU variable lies within each CPU's area, or -ENOENT. */
static int64_t per_cpu_offset(const struct btf *btf, const char *name)
{
	int section_id = btf__find_by_name_kind(btf, ".data..percpu", BTF_KIND_DATASEC);
	const struct btf_type *section = section_id > 0 ? btf__type_by_id(btf, section_id) : NULL;

	for (int i = 0; section && i < btf_vlen(section); i++) {
		const struct btf_var_secinfo *variable = &btf_var_secinfos(section)[i];

		if (streq(btf__name_by_offset(btf, btf__type_by_id(btf, variable->type)->name_off),
			  name))
			return variable->offset;
	}
	return -ENOENT;
}

/*
 * BPF could name cpu_dr7 only on kernels that list data in kallsyms. But every task points to its
 * CPU's run queue, which lies at a fixed distance.
 */
static int read_kernel_layout(struct software_settings *settings, const char **ret_why)
{
	CLEANUP(btf__freep) struct btf *btf = btf__load_vmlinux_btf();
	int64_t dr7, run_queue;

	if (!btf)
		return refuse(-ENOENT,
			      "the kernel has no BTF. Use one built with CONFIG_DEBUG_INFO_BTF",
			      ret_why);
	if (btf__find_by_name_kind(btf, "bpf_loop", BTF_KIND_FUNC) < 0)
		return refuse(
			-EOPNOTSUPP,
			"the kernel is too old for the software source. Use Linux 5.17 or later",
			ret_why);
	dr7 = per_cpu_offset(btf, "cpu_dr7");
	run_queue = per_cpu_offset(btf, "runqueues");
	if (dr7 < 0 || run_queue < 0)
		return refuse(-EOPNOTSUPP, NEEDS_RUN_QUEUES, ret_why);
	settings->dr7_offset = dr7 - run_queue;
	settings->has_direct_loads =
		btf__find_by_name_kind(btf, "bpf_rdonly_cast", BTF_KIND_FUNC) > 0;
	return 0;
}

static int examine_machine(struct software_settings *settings, const char **ret_why)
{
	int r;

	if (is_tdx_guest())
		return refuse(-EOPNOTSUPP, NEEDS_OPEN_MEMORY, ret_why);
	r = find_ram_end(&settings->ram_end);
	if (r < 0)
		return refuse(r,
			      "/proc/zoneinfo does not say where RAM ends. "
			      "Mount /proc, without subset=pid",
			      ret_why);
	settings->encryption_bit = encryption_bit();
	settings->missing_features = cpu_missing_features();
	return read_kernel_layout(settings, ret_why);
}

static const char *explain_load_failure(int error)
{
	if (error == -EPERM)
		return "the kernel does not let this process load BPF programs. Run perfd as root";
	if (hides_kernel_memory())
		return "lockdown=confidentiality keeps the software source from checking page "
		       "tables. Boot with lockdown=integrity, or use --source hardware";
	if (error == -ENOMEM)
		return "there is not enough memory to load the interpreter. Raise perfd's limit";
	return "the kernel refused the interpreter. Please report this, with the kernel's version";
}

/* Has the program find the page tables, and prove it by finding a word of ours through them. */
static int calibrate(struct software_bpf *skeleton, const char **ret_why)
{
	volatile uint64_t word = now_ns(CLOCK_REALTIME);
	uint64_t arguments[] = { (uintptr_t)&word, word };
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments, .ctx_size_in = sizeof(arguments));
	int r = bpf_prog_test_run_opts(bpf_program__fd(skeleton->progs.calibrate), &run);

	if (r == 0 && run.retval == CALIBRATION_NO_RUN_QUEUE)
		return refuse(-EOPNOTSUPP, NEEDS_RUN_QUEUES, ret_why);
	if (r < 0 || run.retval != CALIBRATION_DONE)
		return refuse(
			r < 0 ? r : -EOPNOTSUPP,
			"the software source cannot follow this machine's page tables, as under "
			"Xen PV. Use a fully virtualized guest, or --source hardware",
			ret_why);
	if (skeleton->bss->calibration.encrypted && is_guest())
		return refuse(-EOPNOTSUPP, NEEDS_OPEN_MEMORY, ret_why);
	return 0;
}

int software_program_load(unsigned int window_instructions,
			  int (*share)(struct bpf_object *object, void *context), void *context,
			  const char **ret_why)
{
	CLEANUP(software_bpf__destroyp) struct software_bpf *skeleton = NULL;
	struct software_settings settings = { .window_instructions = window_instructions };
	int r = examine_machine(&settings, ret_why);

	if (r < 0)
		return r;
	skeleton = software_bpf__open();
	if (!skeleton)
		return refuse(-errno, explain_load_failure(-errno), ret_why);
	skeleton->rodata->settings = settings;

	r = bpf_map__set_max_entries(skeleton->maps.machines, libbpf_num_possible_cpus());
	if (r == 0)
		r = share(skeleton->obj, context);
	if (r >= 0)
		r = software_bpf__load(skeleton);
	if (r < 0)
		return refuse(r, explain_load_failure(r), ret_why);
	r = calibrate(skeleton, ret_why);
	if (r < 0)
		return r;

	/* The program holds its maps. libbpf's copy of it all would take a megabyte. */
	r = fcntl(bpf_program__fd(skeleton->progs.sample_window), F_DUPFD_CLOEXEC, 0);
	return r < 0 ? refuse(-errno, "no descriptor is left. Raise perfd's limit", ret_why) : r;
}

#else

int software_program_load(unsigned int window_instructions,
			  int (*share)(struct bpf_object *object, void *context), void *context,
			  const char **ret_why)
{
	return refuse(-EOPNOTSUPP,
		      "the software source interprets only x86-64. "
		      "Use a machine with hardware branch stacks, or --replay a recording",
		      ret_why);
}

#endif
