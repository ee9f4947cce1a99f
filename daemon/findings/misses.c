/* Branches whose mispredictions cost much. */
#include "findings/rules.h"

/* An estimate below this may be all error. */
#define RATE_MIN 0.04
#define SITE_PERCENT_MIN 2
#define SPREAD_PERCENT_MIN 10

/* The branches of one instruction. */
struct site {
	uint64_t from;

	const struct branch_total *branch; /* Any one of its edges. */
	uint64_t n_mispredicted;
	double time;
};

#define SITE_SHAPE SHAPE(struct site, sizeof(uint64_t))

static bool is_measured(const struct site *site)
{
	return site->n_mispredicted > 0;
}

static double miss_rate(const struct site *site)
{
	return is_measured(site) ? (double)site->n_mispredicted / (double)site->branch->site_count
				 : site->branch->miss_estimate;
}

static const char *noun_for(enum branch_type type)
{
	if (type == BRANCH_IND_CALL)
		return "indirect call";
	return type == BRANCH_IND ? "indirect jump" : "branch";
}

static const char *advice_for(enum branch_type type)
{
	if (type == BRANCH_IND || type == BRANCH_IND_CALL)
		return "group the work by target, so that the same one comes many times in a row. See "
		       "the targets";
	return "compute both results and select one without a branch, or sort the data by the "
	       "condition. See the code";
}

static void report_site(struct subject *subject, const struct site *site)
{
	struct shown place = show_location(subject, site->from);
	const struct label *label = labels_get(&subject->list.labels, site->branch->from_label);
	enum branch_type type = site->branch->type;
	struct report report = { "mispredicted_branch",
				 !is_measured(site),
				 site->time,
				 site->from,
				 advice_for(type),
				 { "annotate", "--hot", "--module", label->module },
				 label->name };

	if (!label->name) {
		report.words[0] = "branches";
		report.words[1] = "--sort=unpredictable";
	}
	subject_report(
		subject, &report,
		is_measured(site)
			? "The %s at %s was mispredicted %.0f%% of the times that it was taken."
			: "The %s at %s follows no pattern that a CPU can learn. An estimated "
			  "%.0f%% of its executions are mispredicted.",
		noun_for(type), place.text, 100 * miss_rate(site));
}

static void report_spread(struct subject *subject, double time, const char *which)
{
	struct report report = {
		"mispredictions",
		!(subject->profile->table->measured & MEASURED_MISPREDICTIONS),
		time,
		.advice = "start with the costliest",
		.words = { "branches", "--sort", "unpredictable" },
	};

	if (subject_percent(subject, time) >= SPREAD_PERCENT_MIN)
		subject_report(subject, &report, "Mispredictions%s add up.", which);
}

static void add_up_sites(struct subject *subject, struct set *sites)
{
	for (size_t i = 0; i < subject->list.n_branches; i++) {
		const struct branch_total *branch = &subject->list.branches[i];
		struct site *site;
		uint32_t number;

		/* Returns are left out: one is mispredicted because of the calls before it. */
		if (!(branch->miss_time > 0) || !kind_is_predicted(branch->type) ||
		    subject_is_system(subject, branch->from))
			continue;
		number = set_add(sites, SITE_SHAPE, &(struct site){ branch->from, branch });
		if (number == 0) {
			subject->failed = true;
			return;
		}
		site = (struct site *)sites->items + number;
		site->n_mispredicted += branch->mispredicted;
		site->time += branch->miss_time;
	}
}

void find_misses(struct subject *subject)
{
	CLEANUP(set_deinit) struct set sites = {};
	bool has_named_any = false;
	double other_time = 0;

	if (subject->list.n_branches == 0) {
		report_spread(subject, (double)subject->profile->total.of[COUNT_MISS_NS], "");
		return;
	}
	add_up_sites(subject, &sites);
	for (uint32_t i = 1; i < sites.n; i++) {
		const struct site *site = (struct site *)sites.items + i;

		if (miss_rate(site) < RATE_MIN)
			continue;
		if (subject_percent(subject, site->time) >= SITE_PERCENT_MIN) {
			report_site(subject, site);
			has_named_any = true;
		} else {
			other_time += site->time;
		}
	}
	report_spread(subject, other_time,
		      has_named_any ? " at many other branches" : " at many branches");
}
