/* Gathers the signs that recorder.h judges by, and moves always-on sampling on and off the PMU. */
#include "base/log.h"
#include "source/live/live.h"

/* This many empty branch stacks in a row mean a dead recorder, as after a VM's migration. */
#define EMPTY_STACKS_MAX 500

/* Over a shorter time, a multiplexed event could look displaced. */
#define READING_MIN_NS (200 * NS_PER_MS)

static const char *const absences[] = {
	[RECORDER_SHARED] = "is shared: perfd leaves it to another tool",
	[RECORDER_LENT] = "is lent to a recording",
	[RECORDER_RESTING] = "rests, since it makes the many context switches costly",
	[RECORDER_LOST] = "is lost: other events have displaced perfd's, or it delivers nothing",
};

int sharing_choose(const struct live *live, const struct source_settings *settings,
		   struct recorder *ret)
{
	struct recorder recorder = { .n_handovers = live->recorder.n_handovers };

	if (settings->kind != SOURCE_AUTO && settings->kind != SOURCE_HARDWARE) {
		*ret = recorder;
		return 0;
	}

	if (live->program && program_kind(live->program) == SOURCE_HARDWARE) {
		recorder = live->recorder;
		pmu_set_kernel_branches(&recorder.pmu, settings->kernel_branches);
	} else if (pmu_probe(live->machine, settings->kernel_branches, &recorder.pmu,
			     &recorder.fault) == 0) {
		struct recorder_signs signs = { .has_rival = recorder.pmu.is_busy };

		recorder.state = recorder_judge(&recorder, signs, now_ns(CLOCK_MONOTONIC));
	} else if (settings->kind == SOURCE_HARDWARE) {
		return log_failure(-EOPNOTSUPP,
				   "there are no hardware branch stacks: %s; use --source auto, "
				   "which falls back to software",
				   recorder.fault);
	}
	*ret = recorder;
	return 0;
}

void sharing_restart_meter(struct live *live)
{
	struct host_activity activity;

	live->intake.meter.n_units = 0;
	if (live->recorder.state == RECORDER_HELD &&
	    host_read_activity(&live->host, live->settings.isolated_cpus, &activity) == 0) {
		unit_meter_update(&live->intake.meter, activity.busy_ns);
		live->n_context_switches = activity.n_context_switches;
	}
}

/* Updates the meter, and returns what wiping the recorder has cost the average CPU. */
static double measure_activity(struct live *live)
{
	struct intake *intake = &live->intake;
	bool meter_is_due = unit_meter_is_due(&intake->meter);
	struct host_activity activity;
	uint64_t n_switches;

	if ((!meter_is_due && live->recorder.pmu.wipe_ns == 0) ||
	    host_read_activity(&live->host, live->settings.isolated_cpus, &activity) < 0)
		return 0;
	if (meter_is_due) {
		unit_meter_update(&intake->meter, activity.busy_ns);
		intake->channels[0].ns_per_unit = intake->meter.ns_per_unit;
	}
	n_switches = activity.n_context_switches -
		     EXCHANGE(live->n_context_switches, activity.n_context_switches);
	return live->recorder.pmu.wipe_ns * (double)n_switches / MAX(live_count_sampled(live), 1);
}

/* A displaced event takes no samples, so this compares its enabled and running times. */
static bool is_displaced(struct live *live)
{
	FOR_EACH_CPU (cpu, live) {
		struct event_reading reading;

		if (cpu->events.n == 0)
			continue;
		reading = live->machine->read(cpu->events.fds[0]);
		if (reading.enabled_ns >= cpu->last_reading.enabled_ns + READING_MIN_NS &&
		    event_was_displaced(EXCHANGE(cpu->last_reading, reading), reading))
			return true;
	}
	return false;
}

static bool has_new_rivals(struct live *live)
{
	uint64_t n_rivals = 0;

	for (size_t i = 0; i < live->maps.n_cpus; i++)
		n_rivals += live->maps.watches[i].n_rivals;
	return n_rivals != EXCHANGE(live->n_rivals, n_rivals);
}

static int change_state(struct live *live, enum recorder_state state)
{
	struct recorder *recorder = &live->recorder;
	bool was_contested = recorder_is_contested(recorder);
	enum recorder_state old = EXCHANGE(recorder->state, state);
	int r = old == RECORDER_HELD || state == RECORDER_HELD ? live_reopen(live) : 0;

	if (r < 0) {
		recorder->state = old;
		return r;
	}
	if (old == RECORDER_HELD && recorder_is_contested(recorder))
		FOR_EACH_CPU (cpu, live)
			if (cpu->events.n > 0)
				pmu_restore_filter(&recorder->pmu, cpu->number);

	log_message(was_contested || recorder_is_contested(recorder) ? LOG_INFO : LOG_DEBUG,
		    "the branch recorder %s", absences[state] ?: "is perfd's again");
	return 0;
}

static void give_up_hardware(struct live *live)
{
	struct recorder recorder = live->recorder;

	recorder.state = RECORDER_LOST;
	recorder.fault = "the PMU stopped delivering branches";
	recorder.n_handovers++;
	log_warning("the PMU no longer delivers branches; changing to another source");
	live_change_program(live, &live->settings, &recorder);
}

void sharing_watch(struct live *live, bool upkeep, uint64_t time_ns)
{
	struct recorder *recorder = &live->recorder;
	struct recorder_signs signs = {};
	enum recorder_state state;

	if (program_kind(live->program) != SOURCE_HARDWARE)
		return;
	signs.has_rival = has_new_rivals(live);
	signs.is_borrowed = recorder->pmu.is_exclusive && taps_use_hardware(live);
	if (upkeep && recorder->state == RECORDER_HELD) {
		signs.wipe_ns = measure_activity(live);
		signs.is_lost = is_displaced(live);
	}

	if (live->intake.n_empty_stacks >= EMPTY_STACKS_MAX) {
		live->intake.n_empty_stacks = 0;
		signs.is_lost = true;
		if (live->settings.kind == SOURCE_AUTO && !signs.has_rival) {
			give_up_hardware(live);
			return;
		}
	}

	state = recorder_judge(recorder, signs, time_ns);
	if (state == recorder->state)
		return;

	/* A refusal to open the events, as while Intel PT is in use, counts as a rival. */
	if (change_state(live, state) < 0 && state == RECORDER_HELD) {
		signs = (struct recorder_signs){ .has_rival = true };
		change_state(live, recorder_judge(recorder, signs, time_ns));
	}
}

/* Writes the `source_reason` of /v1/status into live->reason. */
static void explain(struct live *live)
{
	const struct recorder *recorder = &live->recorder;
	const char *shortcoming = program_shortcoming(live->program);
	const struct pmu *pmu = &recorder->pmu;

	if (program_kind(live->program) != SOURCE_HARDWARE)
		snprintf(live->reason, sizeof(live->reason), "%s%s%s%s",
			 recorder->fault ? "no hardware branch stacks: "
					 : "the configuration asks for it",
			 recorder->fault ?: "", shortcoming ? "; and no software ones: " : "",
			 shortcoming ?: "");
	else if (recorder->state == RECORDER_HELD)
		snprintf(live->reason, sizeof(live->reason), "%s delivers branch stacks%s%s",
			 pmu->name, pmu->n_attrs > 1 ? " on a hybrid CPU" : "",
			 pmu->typed ? "" : "; their types come from the code");
	else
		snprintf(live->reason, sizeof(live->reason),
			 "%s %s; until perfd has it back, samples have no branches", pmu->name,
			 absences[recorder->state]);
}

void sharing_get_status(struct live *live, struct source_status *status)
{
	explain(live);
	status->reason = live->reason;
	status->hardware = (struct hardware_status){
		.state = live->recorder.state,
		.recorder = live->recorder.pmu.name,
		.n_handovers = live->recorder.n_handovers,
	};
	for (size_t i = 0; i < live->maps.n_cpus; i++)
		status->hardware.n_discarded_stacks += live->maps.watches[i].n_discarded_stacks;
}
