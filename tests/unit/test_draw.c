/* Plays a timer that is restarted as the sampler does it, over jobs with fixed rhythms. */
#include "perf_records.h"
#include "source/live/draw.h"

#define N_SAMPLES 2000000

static const unsigned int rates_hz[] = { 1, 19, 29, 99, 999, 4999 };

struct outcome {
	double samples_per_s;
	double weight;	   /* Of all samples, over the time that has passed. */
	double job_weight; /* Of those that hit the job, over its time. */
	double highest_hz;
};

/* The job runs for the first tenth of each of its periods. */
static struct outcome play(unsigned int frequency_hz, uint64_t job_period_ns)
{
	struct dice dice = { { 1, 2, 3 } };
	struct outcome sums = {};
	uint64_t time_ns = 0, n_samples = 0;

	while (n_samples < N_SAMPLES) {
		uint64_t period_ns = draw_timer_period_ns(&dice, frequency_hz);
		uint64_t end_ns = time_ns + draw_interval_ns(&dice, frequency_hz);
		double weight = (double)period_ns * draw_weight(frequency_hz);

		sums.highest_hz = MAX(sums.highest_hz, 1e9 / (double)period_ns);
		for (time_ns += period_ns; time_ns < end_ns; time_ns += period_ns, n_samples++) {
			sums.weight += weight;
			sums.job_weight += weight * (time_ns % job_period_ns < job_period_ns / 10);
		}
		time_ns = end_ns;
	}
	return (struct outcome){ N_SAMPLES * 1e9 / (double)time_ns, sums.weight / (double)time_ns,
				 10 * sums.job_weight / (double)time_ns, sums.highest_hz };
}

static void test_restarts_change_neither_the_rate_nor_the_sum_of_weights(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(rates_hz); i++) {
		struct outcome outcome = play(rates_hz[i], NS_PER_S);

		assert_float_equal(outcome.samples_per_s / rates_hz[i], 1, 0.003);
		assert_float_equal(outcome.weight, 1, 0.001);
		assert_true(outcome.highest_hz <= RATE_HEADROOM * rates_hz[i]);
	}
}

static void test_a_job_gets_its_time_whatever_its_rhythm(void **state)
{
	const double multiples[] = { 1 / 9.0, 0.5, 1, 2, 9, 29 };

	for (size_t i = 0; i < ARRAY_SIZE(rates_hz); i++)
		for (size_t j = 0; j < ARRAY_SIZE(multiples); j++)
			assert_float_equal(
				play(rates_hz[i], 1e9 / rates_hz[i] * multiples[j]).job_weight, 1,
				0.02);
}

static void test_an_idle_cpu_is_interrupted_for_it_only_once_a_second(void **state)
{
	for (unsigned int frequency_hz = 1; frequency_hz <= 100; frequency_hz++)
		assert_true(draw_mean_interval_ns(frequency_hz) >= NS_PER_S);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_restarts_change_neither_the_rate_nor_the_sum_of_weights),
		cmocka_unit_test(test_a_job_gets_its_time_whatever_its_rhythm),
		cmocka_unit_test(test_an_idle_cpu_is_interrupted_for_it_only_once_a_second),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
