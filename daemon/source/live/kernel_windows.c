#include "source/live/kernel_windows.h"

#ifdef __x86_64__

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/log.h"
#include "source/live/machine.h"
#include "window/window_end.h"

#define THUNKS_BYTES_MAX (16 << 10)
#define ALIAS_PART_BYTES 7 /* Of srso_alias_safe_ret, and of srso_alias_return_thunk. */

#define MEASUREMENTS 4
#define MEASURING_PERIOD_NS (200 * NS_PER_US)
#define MEASURING_NS_MAX NS_PER_S
#define SPINS_BETWEEN_CLOCK_READS 20000

DEFINE_CLEANUP(struct btf *, btf__free)

/* A per-CPU variable, or a field of one; or, without a variable, a field of the task. */
struct place {
	const char *variable;
	const char *field;
};

/* The places where versions of Linux keep one variable. From 6.2 to 6.14 some were in pcpu_hot. */
struct places {
	struct place in[3];
	bool is_required;
};

static const struct places disturbed_places[N_DISTURBED] = {
	[DISTURBED_PREEMPT_COUNT] = { { { "__preempt_count" }, { "pcpu_hot", "preempt_count" } },
				      true },
	[DISTURBED_BPF_NESTING] = { { { "bpf_prog_active" } }, true },
	[DISTURBED_RCU_NESTING] = { { { NULL, "rcu_read_lock_nesting" } } },
	[DISTURBED_PAGEFAULT_NESTING] = { { { NULL, "pagefault_disabled" } }, true },
	[DISTURBED_MIGRATION_NESTING] = { { { NULL, "migration_disabled" } } },
	[DISTURBED_SOFTIRQS] = { { { "__softirq_pending" },
				   { "pcpu_hot", "softirq_pending" },
				   { "irq_stat", "__softirq_pending" } },
				 true },
	[DISTURBED_IRQ_STACK_IN_USE] = { { { "hardirq_stack_inuse" },
					   { "pcpu_hot", "hardirq_stack_inuse" } } },
	[DISTURBED_IRQ_REGISTERS] = { { { "__irq_regs" } }, true },
	[DISTURBED_TIMERS] = { { { "hrtimer_bases" } }, true },
	[DISTURBED_RUNNING_TIMER] = { { { "hrtimer_running" } } },
	[DISTURBED_LOCKDEP_CONTEXT] = { { { "hardirq_context" } } },
	[DISTURBED_LOCKDEP_ENABLED] = { { { "hardirqs_enabled" } } },
};
static const struct places segment_base_places = { { { "this_cpu_off" } }, true };
static const struct places irq_stack_places = {
	{ { "hardirq_stack_ptr" }, { "pcpu_hot", "hardirq_stack_ptr" } },
	true,
};

static const char *explain(enum window_end refusal)
{
	switch (refusal) {
	case END_OFF_HIDDEN_ADDRESSES:
		return "/proc/kallsyms or /proc/iomem hides its addresses. Give perfd CAP_SYSLOG "
		       "and CAP_SYS_ADMIN, with kernel.kptr_restrict below 2";
	case END_OFF_UNKNOWN_LAYOUT:
		return "this kernel keeps its thunks or its per-CPU state where perfd cannot find "
		       "them. Please report this, with the kernel's version";
	case END_OFF_SANITIZER:
		return "this kernel has KASAN or KMSAN, which would report perfd's reads";
	default:
		return "perfd could not measure what its own timer interrupt changes. Restart it "
		       "to try again";
	}
}

/* Also looks inside the members that have no name. It adds the field's offset to @variable's. */
static bool find_field(const struct btf *btf, uint32_t type_id, const char *name,
		       struct kernel_variable *variable)
{
	const struct btf_type *type = btf__type_by_id(btf, btf__resolve_type(btf, type_id));

	for (int i = 0; type && btf_is_composite(type) && i < btf_vlen(type); i++) {
		const struct btf_member *member = &btf_members(type)[i];

		if (streq(btf__name_by_offset(btf, member->name_off), name))
			variable->size = btf__resolve_size(btf, member->type);
		else if (member->name_off || !find_field(btf, member->type, name, variable))
			continue;
		variable->offset += btf_member_bit_offset(type, i) / 8;
		return true;
	}
	return false;
}

static bool find_at(const struct btf *btf, struct place place, struct kernel_variable *ret)
{
	const struct btf_var_secinfo *per_cpu;

	if (!place.variable) {
		*ret = (struct kernel_variable){ .is_in_task = true };
		return place.field &&
		       find_field(btf, btf__find_by_name_kind(btf, "task_struct", BTF_KIND_STRUCT),
				  place.field, ret);
	}
	per_cpu = machine_per_cpu_variable(btf, place.variable);
	if (!per_cpu)
		return false;
	*ret = (struct kernel_variable){ per_cpu->offset, per_cpu->size };
	return !place.field || find_field(btf, per_cpu->type, place.field, ret);
}

/* Returns false if it is required and missing. */
static bool find_variable(const struct btf *btf, const struct places *places,
			  struct kernel_variable *ret)
{
	for (size_t i = 0; i < ARRAY_SIZE(places->in); i++)
		if (find_at(btf, places->in[i], ret))
			return true;
	*ret = (struct kernel_variable){};
	return !places->is_required;
}

static bool find_variables(struct kernel_calibration *found)
{
	CLEANUP(btf__freep) struct btf *btf = btf__load_vmlinux_btf();

	if (!btf)
		return false;
	for (size_t i = 0; i < N_DISTURBED; i++)
		if (!find_variable(btf, &disturbed_places[i], &found->disturbed[i]))
			return false;
	return find_variable(btf, &segment_base_places, &found->segment_base) &&
	       find_variable(btf, &irq_stack_places, &found->irq_stack_top);
}

/* Gives 0 for one that is missing or hidden. */
static uint64_t symbol(const struct kernel_probes *probes, const char *name)
{
	LIBBPF_OPTS(bpf_test_run_opts, run);

	*probes->query = (struct symbol_query){};
	snprintf(probes->query->name, sizeof(probes->query->name), "%s", name);
	bpf_prog_test_run_opts(probes->find_symbol_fd, &run);
	return probes->query->address;
}

/*
 * arch/x86/kernel/vmlinux.lds.S puts the thunks together: last in the text, or in newer versions
 * before the static calls. Only the return thunk for AMD's Zen 3 and 4 lies apart, or in older
 * versions its second part.
 */
static bool find_thunks(const struct kernel_probes *probes, struct address_range *ret)
{
	uint64_t start = symbol(probes, "__x86_indirect_thunk_rax");
	uint64_t alias = symbol(probes, "srso_alias_safe_ret"), end;

	if (start) {
		end = symbol(probes, "__static_call_text_start");
		if (end < start)
			end = symbol(probes, "_etext");
		ret[0] = (struct address_range){ start, end - start };
	}
	if (alias) {
		bool is_whole =
			symbol(probes, "srso_alias_return_thunk") == alias + ALIAS_PART_BYTES;

		ret[1] = (struct address_range){ alias, (1 + is_whole) * ALIAS_PART_BYTES };
	}
	return ret[0].size <= THUNKS_BYTES_MAX;
}

/* The event is of the kind that samples, so its interrupt takes the same way through the kernel. */
static bool measure_interrupt(const struct kernel_probes *probes)
{
	const volatile struct kernel_calibration *found = probes->calibration;
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = MEASURING_PERIOD_NS,
	};
	CLEANUP(closep)
	int fd = syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
	uint64_t deadline_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) + MEASURING_NS_MAX;

	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, probes->measure_interrupt_fd) < 0)
		return false;
	while (found->n_measurements < MEASUREMENTS &&
	       now_ns(CLOCK_THREAD_CPUTIME_ID) < deadline_ns)
		for (int i = 0; i < SPINS_BETWEEN_CLOCK_READS; i++)
			(void)found->n_measurements;
	closep(&fd);
	return found->n_measurements >= MEASUREMENTS && found->n_disagreements == 0 &&
	       found->interrupt_shares[DISTURBED_PREEMPT_COUNT] != 0;
}

static enum window_end calibrate(const struct machine_settings *settings,
				 const struct kernel_probes *probes)
{
	struct kernel_calibration *found = probes->calibration;

	found->text.start = symbol(probes, "_stext");
	found->text.size = symbol(probes, "_etext") - found->text.start;
	if (!found->text.start || !settings->knows_ram_holes)
		return END_OFF_HIDDEN_ADDRESSES;
	if (symbol(probes, "kasan_report") || symbol(probes, "kmsan_report"))
		return END_OFF_SANITIZER;
	if (!find_variables(found) || !find_thunks(probes, found->thunks))
		return END_OFF_UNKNOWN_LAYOUT;

	found->preempts = symbol(probes, "__SCT__irqentry_exit_cond_resched");
	if (!found->preempts)
		found->preempts =
			symbol(probes, "preempt_schedule") ? PREEMPTS_ALWAYS : PREEMPTS_NEVER;
	return measure_interrupt(probes) ? GO_ON : END_OFF_UNMEASURED_INTERRUPT;
}

void kernel_windows_prepare(const struct machine_settings *settings,
			    const struct kernel_probes *probes)
{
	enum window_end refusal = calibrate(settings, probes);

	probes->calibration->refusal = refusal;
	probes->calibration->is_ready = refusal == GO_ON;
	if (refusal != GO_ON)
		log_warning("the kernel's branches are not recorded: %s", explain(refusal));
}

#endif
