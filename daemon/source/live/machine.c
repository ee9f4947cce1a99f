#include "source/live/machine.h"

#ifdef __x86_64__

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>

#include "x86/cpu_features.h"

#define CPUID_ENCRYPTION 0x8000001f
#define CPUID_TDX 0x21
#define CPUID_HYPERVISOR_BIT (1U << 31)

#define NEEDS_RUN_QUEUES \
	"the software source cannot tell on this kernel whether a watchpoint is armed. " \
	"Use a kernel with CONFIG_FAIR_GROUP_SCHED and per-CPU variables in its BTF"
#define NEEDS_OPEN_MEMORY \
	"this is a confidential guest, whose page tables do not tell device memory from RAM. " \
	"Use an ordinary guest"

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

static void note_ram_hole(struct machine_settings *settings, struct address_range hole)
{
	struct address_range *smallest = settings->ram_holes;

	for (size_t i = 1; i < N_RAM_HOLES; i++)
		if (settings->ram_holes[i].size < smallest->size)
			smallest = &settings->ram_holes[i];
	if (hole.size > smallest->size)
		*smallest = hole;
}

/*
 * Devices and persistent memory may lie between two stretches of RAM. Without CAP_SYS_ADMIN the
 * file gives every address as 0.
 */
static void find_ram_holes(struct machine_settings *settings)
{
	CLEANUP(fclosep) FILE *file = fopen("/proc/iomem", "re");
	uint64_t last_end = 0;
	char line[256], *rest;

	while (file && fgets(line, sizeof(line), file)) {
		uint64_t start = strtoull(line, &rest, 16);

		if (*rest != '-' || !strstr(rest, " : System RAM") || start < last_end)
			continue;
		note_ram_hole(settings, (struct address_range){ last_end, start - last_end });
		last_end = strtoull(rest + 1, NULL, 16) + 1;
	}
	settings->knows_ram_holes = last_end > 1;
}

const struct btf_var_secinfo *machine_per_cpu_variable(const struct btf *btf, const char *name)
{
	int section_id = btf__find_by_name_kind(btf, ".data..percpu", BTF_KIND_DATASEC);
	const struct btf_type *section = section_id > 0 ? btf__type_by_id(btf, section_id) : NULL;

	for (int i = 0; section && i < btf_vlen(section); i++) {
		const struct btf_var_secinfo *variable = &btf_var_secinfos(section)[i];

		if (streq(btf__name_by_offset(btf, btf__type_by_id(btf, variable->type)->name_off),
			  name))
			return variable;
	}
	return NULL;
}

static int read_kernel_layout(struct machine_settings *settings, const char **ret_why)
{
	CLEANUP(btf__freep) struct btf *btf = btf__load_vmlinux_btf();
	const struct btf_var_secinfo *dr7, *run_queue;

	if (!btf)
		return refuse(-ENOENT,
			      "the kernel has no BTF. Use one built with CONFIG_DEBUG_INFO_BTF",
			      ret_why);
	if (btf__find_by_name_kind(btf, "bpf_loop", BTF_KIND_FUNC) < 0)
		return refuse(
			-EOPNOTSUPP,
			"the kernel is too old for the software source. Use Linux 5.17 or later",
			ret_why);
	dr7 = machine_per_cpu_variable(btf, "cpu_dr7");
	run_queue = machine_per_cpu_variable(btf, "runqueues");
	if (!dr7 || !run_queue)
		return refuse(-EOPNOTSUPP, NEEDS_RUN_QUEUES, ret_why);
	settings->dr7_offset = dr7->offset;
	settings->run_queue_offset = run_queue->offset;
	settings->has_direct_loads =
		btf__find_by_name_kind(btf, "bpf_rdonly_cast", BTF_KIND_FUNC) > 0;
	return 0;
}

int machine_examine(struct machine_settings *settings, const char **ret_why)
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
	find_ram_holes(settings);
	settings->encryption_bit = encryption_bit();
	settings->missing_features = cpu_missing_features();
	return read_kernel_layout(settings, ret_why);
}

int machine_calibrate(int program_fd, const struct calibration *found, const char **ret_why)
{
	volatile uint64_t word = now_ns(CLOCK_REALTIME);
	uint64_t arguments[] = { (uintptr_t)&word, word };
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments, .ctx_size_in = sizeof(arguments));
	int r = bpf_prog_test_run_opts(program_fd, &run);

	if (r == 0 && run.retval == CALIBRATION_NO_RUN_QUEUE)
		return refuse(-EOPNOTSUPP, NEEDS_RUN_QUEUES, ret_why);
	if (r < 0 || run.retval != CALIBRATION_DONE)
		return refuse(
			r < 0 ? r : -EOPNOTSUPP,
			"the software source cannot follow this machine's page tables, as under "
			"Xen PV. Use a fully virtualized guest",
			ret_why);
	if (found->encrypted && is_guest())
		return refuse(-EOPNOTSUPP, NEEDS_OPEN_MEMORY, ret_why);
	return 0;
}

#endif
