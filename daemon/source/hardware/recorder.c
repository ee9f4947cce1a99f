#include "source/hardware/recorder.h"

/* Losing the recorder again within this time of taking it back doubles `wait_ns`. */
#define RELAPSE_NS (60 * NS_PER_S)

/* A burst of context switches may spend this many seconds' budget. */
#define DEBT_MAX_NS (10 * WIPE_BUDGET * NS_PER_S)

const char *recorder_state_name(enum recorder_state state)
{
	static const char *const names[] = {
		[RECORDER_UNUSED] = "unused",	[RECORDER_HELD] = "held",
		[RECORDER_SHARED] = "shared",	[RECORDER_LENT] = "lent",
		[RECORDER_RESTING] = "resting", [RECORDER_LOST] = "lost",
	};

	return names[state];
}

static void note_trouble(struct recorder *recorder, enum recorder_state trouble, uint64_t time_ns)
{
	bool is_relapse = time_ns < recorder->trouble_ns + recorder->wait_ns + RELAPSE_NS;

	if (!recorder_is_contested(recorder)) {
		recorder->n_handovers++;
		recorder->wait_ns =
			is_relapse ? MIN(2 * recorder->wait_ns, RECORDER_WAIT_MAX_NS) : 0;
	}
	recorder->wait_ns = MAX(recorder->wait_ns, RECORDER_WAIT_MIN_NS);
	recorder->trouble = trouble;
	recorder->trouble_ns = time_ns;
}

enum recorder_state recorder_judge(struct recorder *recorder, struct recorder_signs signs,
				   uint64_t time_ns)
{
	uint64_t elapsed_ns = time_ns - EXCHANGE(recorder->judged_ns, time_ns);

	recorder->debt_ns = MAX(recorder->debt_ns - WIPE_BUDGET * (double)elapsed_ns, 0);
	recorder->debt_ns += signs.wipe_ns;
	if (signs.has_rival || signs.is_lost)
		note_trouble(recorder, signs.has_rival ? RECORDER_SHARED : RECORDER_LOST, time_ns);

	if (time_ns < recorder->trouble_ns + recorder->wait_ns)
		return recorder->trouble;
	if (signs.is_borrowed)
		return RECORDER_LENT;
	if (recorder->debt_ns > (recorder->state == RECORDER_RESTING ? 0 : DEBT_MAX_NS))
		return RECORDER_RESTING;
	return RECORDER_HELD;
}
