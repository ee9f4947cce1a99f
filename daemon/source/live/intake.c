#include "source/live/intake.h"

#include "source/sideband.h"

static bool touches_kernel(const struct branch *branch)
{
	return (int64_t)(branch->from | branch->to) < 0;
}

/* Puts a hardware stack into the sink's order, and fills in the types that it lacks. */
static size_t convert_stack(const struct intake *intake, const struct ring_sample *sample,
			    struct branch *ret)
{
	const struct branch_code *code = (const void *)&sample->branches[sample->record.n_branches];
	size_t n = MIN(sample->record.n_branches, HARDWARE_BRANCHES_MAX);

	for (size_t i = 0; i < n; i++) {
		struct branch branch = sample->branches[i];

		branch.flags &= HARDWARE_FLAGS;
		if (sample->record.flags & RECORD_CODE) {
			enum branch_type type = intake->classify(code[i].bytes, code[i].size);

			branch.flags =
				branch_flags_with_type(branch.flags, type_towards(type, &branch));
		}

		/* Not every driver filters by both ends. */
		if (!intake->kernel_branches && touches_kernel(&branch))
			branch = (struct branch){};
		ret[n - 1 - i] = branch;
	}
	return n;
}

static void count_always_on(struct intake *intake, const struct sample_record *record)
{
	if (record->flags & RECORD_HARDWARE && !(record->flags & RECORD_KERNEL))
		intake->n_empty_stacks = record->n_branches ? 0 : intake->n_empty_stacks + 1;
	window_counts_add(&intake->windows, record);
}

/* Gives @sample its call stacks. It may then point to @stack. */
static void add_stacks(struct sample *sample, const struct sample_record *record,
		       const struct pieces *pieces, struct user_stack *stack)
{
	const struct user_registers *r = &record->registers;
	bool has_pieces = pieces->began_ns == record->began_ns;

	if (has_pieces) {
		sample->kernel_chain = pieces->kernel_chain;
		sample->user_chain = pieces->user_chain;
	}
	if (!(record->flags & RECORD_REGISTERS))
		return;
	*stack = (struct user_stack){
		{ r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp, r->rsp, r->r8, r->r9,
		  r->r10, r->r11, r->r12, r->r13, r->r14, r->r15, r->ip },
		.returned = record->returned,
		.is_in_system_call =
			sample->kernel && (int64_t)r->system_call >= 0 && r->rcx == r->ip,
		.is_32_bit = (uint16_t)r->cs != USER_CODE_SEGMENT,
		.pieces = pieces->stack,
		.n_pieces = has_pieces ? pieces->n_stack_pieces : 0,
	};
	sample->user_stack = stack;
}

static void take_sample(struct intake *intake, struct cpu_activity *cpu,
			const struct ring_sample *raw)
{
	const struct sample_record *record = &raw->record;
	struct channel *channel = &intake->channels[record->channel];
	struct branch converted[HARDWARE_BRANCHES_MAX];
	struct user_stack stack;
	bool always_on = record->channel == 0;
	struct sample sample = {
		.time_ns = intake->time_ns,
		.ip = record->ip,
		.cpu_ns = (uint64_t)((double)record->period * channel->ns_per_unit),
		.pid = raw->pid,
		.tid = raw->tid,
		.recording = channel->recording,
		.kernel = record->flags & RECORD_KERNEL,
		.is_window = record->flags & RECORD_WINDOW,
		.stamp = &record->stamp,
		.thread = record->stamp.thread,
		.branches = raw->branches,
		.n_branches = record->n_branches,
	};

	channel->last_cpu = cpu;
	channel->n_samples++;
	/* A window that was left out would make samples look cheap, and the rate rise. */
	if (record->window_end != END_RING_FULL)
		load_add(always_on ? &cpu->load : &cpu->tap_load, record->busy_ns);
	if (always_on) {
		cpu->n_since_start++;
		intake->meter.n_samples++;
		intake->meter.n_units += record->period;
		intake->n_foreign_samples += sample.pid == 0;
	}

	/* perf says 0 for a task outside our pid namespace, and -1 for one that has been reaped. */
	if (sample.pid <= 0)
		return;
	if (record->stamp.flags & STAMP_EXITING &&
	    !(channel->family && family_has(channel->family, sample.pid)))
		return;

	if (always_on)
		count_always_on(intake, record);
	if (record->flags & RECORD_HARDWARE) {
		sample.n_branches = convert_stack(intake, raw, converted);
		sample.branches = converted;
	}
	add_stacks(&sample, record, &intake->pieces, &stack);
	intake->sink.sample(intake->sink.context, &sample);
}

static void take_sideband(struct intake *intake, const struct perf_event_header *record)
{
	struct sideband event;

	if (sideband_decode(record, intake->time_ns, &event) == 0 &&
	    (event.pid > 0 || event.kind == SIDEBAND_KERNEL_CODE))
		sideband_deliver(&event, &intake->sink);
}

void intake_record(struct intake *intake, struct cpu_activity *cpu, bool for_taps,
		   const struct perf_event_header *record, uint64_t time_ns)
{
	/* An interrupt can come between a record's timestamp and its place in the ring. */
	intake->time_ns = MAX(intake->time_ns, time_ns);

	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		take_sample(intake, cpu, (const void *)record);
		break;
	case PERF_RECORD_LOST:
		if (for_taps)
			break;
		intake->n_lost_records += sideband_lost_count(record);
		intake->sink.lost(intake->sink.context);
		break;
	case PERF_RECORD_THROTTLE:
		cpu->throttled_since_ns = intake->time_ns;
		break;
	case PERF_RECORD_UNTHROTTLE:
		if (cpu->throttled_since_ns)
			cpu->throttled_ns += intake->time_ns - EXCHANGE(cpu->throttled_since_ns, 0);
		break;
	default:
		take_sideband(intake, record);
	}
}
