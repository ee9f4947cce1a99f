#include "source/live/pace.h"

#include "source/settings.h"

#define MARGIN 0.9
#define SMALLEST_RISE 1.15
#define LARGEST_RISE 2

/* So that one costly moment does not pause a tap. */
#define DEBT_MAX_NS 30e6

/* Below this rate it is mappings and new tasks that fill a ring, so braking would not help. */
#define BRAKE_MIN_HZ FREQUENCY_DEFAULT_HZ
#define BRAKE_CALM_NS (10 * NS_PER_S)
#define BRAKE_RELEASE 1.25

#define CROWDED_FILL 0.625
#define LATE_BATCH_NS NS_PER_S
#define LATE_BATCH_FILL 0.125

/* Above this strain the rate does not rise. A ring's usual wake-up, at 1/4 full, gives 0.4. */
#define STRAIN_TO_HOLD 0.6

/* /proc/stat counts in steps of 10 ms, and a sample is a coarse measure too. */
#define METER_MIN_SAMPLES 200
#define METER_MIN_NS NS_PER_S

unsigned int pace_limit(unsigned int wanted_hz, double cost_ns, double duty)
{
	double budget_ns = duty * NS_PER_S;

	if (wanted_hz * cost_ns <= budget_ns)
		return wanted_hz;
	return MAX(MARGIN * budget_ns / cost_ns, 1);
}

unsigned int pace_adjust(unsigned int current_hz, unsigned int wanted_hz, double cost_ns,
			 double duty, bool may_rise)
{
	unsigned int allowed_hz = pace_limit(wanted_hz, cost_ns, duty);

	if (current_hz > wanted_hz || pace_limit(current_hz, cost_ns, duty) < current_hz)
		return allowed_hz;
	if (may_rise && (allowed_hz == wanted_hz || allowed_hz > SMALLEST_RISE * current_hz)) {
		/* A machine that is nearly idle has cheap samples. A busy one may follow. */
		double step_hz =
			MAX(LARGEST_RISE * current_hz, pace_limit(wanted_hz, 4 * cost_ns, duty));

		return MIN(allowed_hz, step_hz);
	}
	return current_hz;
}

bool pace_settle(double *debt_ns, bool is_paused, double busy_ns, uint64_t elapsed_ns)
{
	*debt_ns = MAX(*debt_ns + busy_ns - DUTY_LIMIT * (double)elapsed_ns, 0);
	return *debt_ns > (is_paused ? DEBT_MAX_NS / 2 : DEBT_MAX_NS);
}

/* Above 1, the daemon is behind: a ring is crowded, or is filling and was read long ago. */
static double backlog_strain(struct backlog backlog)
{
	double lateness =
		MIN((double)backlog.age_ns / LATE_BATCH_NS, backlog.fill / LATE_BATCH_FILL);

	return MAX(backlog.fill / CROWDED_FILL, lateness);
}

unsigned int brake_update(struct brake *brake, struct backlog backlog, unsigned int current_hz,
			  unsigned int wanted_hz, uint64_t time_ns)
{
	double strain = backlog_strain(backlog);

	if (strain > STRAIN_TO_HOLD) {
		brake->limit_hz = MAX(strain > 1 ? current_hz / 2 : current_hz, BRAKE_MIN_HZ);
		brake->calm_since_ns = time_ns;
	}

	if (time_ns - brake->calm_since_ns >= BRAKE_CALM_NS) {
		brake->calm_since_ns = time_ns;
		brake->limit_hz *= BRAKE_RELEASE;
	}
	if (brake->limit_hz >= wanted_hz)
		brake->limit_hz = 0;
	return brake->limit_hz ?: wanted_hz;
}

bool unit_meter_is_due(const struct unit_meter *meter)
{
	return meter->n_samples >= METER_MIN_SAMPLES &&
	       (double)meter->n_units * meter->ns_per_unit >= METER_MIN_NS;
}

void unit_meter_update(struct unit_meter *meter, uint64_t busy_ns)
{
	if (meter->n_units > 0 && busy_ns > meter->busy_ns)
		meter->ns_per_unit = (double)(busy_ns - meter->busy_ns) / (double)meter->n_units;
	*meter = (struct unit_meter){ .ns_per_unit = meter->ns_per_unit, .busy_ns = busy_ns };
}
