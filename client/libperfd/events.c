#include "events.h"

#include <ctype.h>

#include "util.h"

#define HARDWARE(id) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id
#define SOFTWARE(id) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id
#define LOADS(cache, result) \
	PERF_TYPE_HW_CACHE, (PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_OP_READ << 8 | \
			     PERF_COUNT_HW_CACHE_RESULT_##result << 16)

const struct named_event perfd_named_events[] = {
	{ "cycles", HARDWARE(CPU_CYCLES), "Core cycles" },
	{ "ref-cycles", HARDWARE(REF_CPU_CYCLES), "Cycles at a fixed reference frequency" },
	{ "instructions", HARDWARE(INSTRUCTIONS), "Retired instructions" },
	{ "branches", HARDWARE(BRANCH_INSTRUCTIONS), "Retired branches" },
	{ "branch-misses", HARDWARE(BRANCH_MISSES), "Mispredicted branches" },
	{ "cache-references", HARDWARE(CACHE_REFERENCES), "Cache accesses, usually last-level" },
	{ "cache-misses", HARDWARE(CACHE_MISSES), "Cache misses, usually last-level" },
	{ "stalled-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND), "Stalls in issue" },
	{ "stalled-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND), "Stalls in retirement" },
	{ "L1-dcache-loads", LOADS(L1D, ACCESS), "Level 1 data cache loads" },
	{ "L1-dcache-load-misses", LOADS(L1D, MISS), "Level 1 data cache load misses" },
	{ "L1-icache-load-misses", LOADS(L1I, MISS), "Level 1 instruction cache misses" },
	{ "LLC-loads", LOADS(LL, ACCESS), "Last-level cache loads" },
	{ "LLC-load-misses", LOADS(LL, MISS), "Last-level cache load misses" },
	{ "dTLB-load-misses", LOADS(DTLB, MISS), "Data TLB load misses" },
	{ "iTLB-load-misses", LOADS(ITLB, MISS), "Instruction TLB misses" },
	{ "task-clock", SOFTWARE(TASK_CLOCK), "Nanoseconds that the thread ran" },
	{ "cpu-clock", SOFTWARE(CPU_CLOCK), "The same, by the CPU's clock" },
	{ "page-faults", SOFTWARE(PAGE_FAULTS), "Page faults" },
	{ "minor-faults", SOFTWARE(PAGE_FAULTS_MIN), "Page faults that needed no I/O" },
	{ "major-faults", SOFTWARE(PAGE_FAULTS_MAJ), "Page faults that needed I/O" },
	{ "context-switches", SOFTWARE(CONTEXT_SWITCHES), "Times that the thread left its CPU" },
	{ "cpu-migrations", SOFTWARE(CPU_MIGRATIONS), "Moves to another CPU" },
	{ "alignment-faults", SOFTWARE(ALIGNMENT_FAULTS), "Unaligned accesses that trapped" },
	{ "emulation-faults", SOFTWARE(EMULATION_FAULTS), "Instructions that the kernel emulated" },
	{},
};

static int parse_name(const char *name, size_t length, struct perf_event_attr *attr)
{
	char *end;

	for (const struct named_event *event = perfd_named_events; event->name; event++) {
		if (strlen(event->name) == length && strncasecmp(name, event->name, length) == 0) {
			attr->type = event->type;
			attr->config = event->config;
			return 0;
		}
	}

	if ((name[0] != 'r' && name[0] != 'R') || !isxdigit((unsigned char)name[1]))
		return -EINVAL;
	errno = 0;
	attr->type = PERF_TYPE_RAW;
	attr->config = strtoull(name + 1, &end, 16);
	return errno || end != name + length ? -EINVAL : 0;
}

/* These happen in the scheduler, so that they would always count 0 in user mode. */
static bool happens_in_kernel(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE &&
	       (attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
		attr->config == PERF_COUNT_SW_CPU_MIGRATIONS);
}

int perfd_event_parse(const char *text, struct perf_event_attr *attr)
{
	size_t length = strcspn(text, ":");
	const char *modes = text[length] ? text + length + 1 : "u";

	if (parse_name(text, length, attr) < 0 || !*modes || modes[strspn(modes, "uk")])
		return -EINVAL;
	attr->exclude_user = !strchr(modes, 'u');
	attr->exclude_kernel = !strchr(modes, 'k') && !happens_in_kernel(attr);
	attr->exclude_hv = attr->exclude_kernel || attr->exclude_user;
	/* KVM gives a guest no mediated PMU while a hardware event would count in guests too. */
	attr->exclude_guest = attr->type != PERF_TYPE_SOFTWARE;
	return 0;
}

const char *perfd_event_refusal(int error)
{
	switch (-error) {
	case 0:
		return "it was not counting meanwhile";
	case ENOENT:
	case ENODEV:
	case EOPNOTSUPP:
		return "this machine has no such counter";
	case EACCES:
	case EPERM:
		return "not permitted; see kernel.perf_event_paranoid";
	case EINVAL:
		return "the CPU cannot count it, or not in this group";
	default:
		return strerror(-error);
	}
}
