#include "query/findings.h"

#include <inttypes.h>
#include <stdarg.h>

#include "query/branches.h"

#define SAMPLES_MIN 100
#define BRANCHES_MIN 1000
#define SITE_COUNT_MIN 200
#define SITE_SHARE_MIN_PERCENT 0.5
#define SITES_PER_RULE 2
#define NAME_SHOWN_MAX 60

#define KERNEL_PERCENT 50
#define CROSSING_PERCENT 15
#define MISPREDICTED_PERCENT 5
#define EVEN_PERCENT 40
#define SINGLE_TARGET_PERCENT 99

struct subject {
	struct findings *findings;
	const struct counts *total;
	unsigned int measured;
	struct branch_list *list;
};

static double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

PRINTF(3)
static void report(struct subject *subject, const struct finding *rule, const char *format, ...)
{
	struct findings *findings = subject->findings;
	struct finding finding = *rule;
	va_list arguments;

	va_start(arguments, format);
	if (RESERVE(findings->items, findings->capacity, findings->n + 1) == 0 &&
	    vasprintf(&finding.text, format, arguments) >= 0)
		findings->items[findings->n++] = finding;
	else
		findings->failed = true;
	va_end(arguments);
}

static void find_kernel_time(struct subject *subject)
{
	static const struct finding finding = {
		.kind = "kernel_time",
		.next_step = "look for many small system calls or page faults, with 'strace -c' or "
			     "'perf trace -s', before tuning the program's own branches.",
	};
	double share = percent(subject->total->of[COUNT_KERNEL_SAMPLES],
			       counts_all_samples(subject->total));

	if (share >= KERNEL_PERCENT)
		report(subject, &finding, "%.0f%% of the samples are in the kernel.", share);
}

/* Branches across 2 MiB mostly join two libraries, which no layout of either brings closer. */
static void find_page_crossings(struct subject *subject)
{
	static const struct finding finding = {
		.kind = "page_crossings",
		.next_step =
			"if that code is compiled ahead of time, BOLT can pack it together: see "
			"'perfctl export --format bolt'.",
	};
	const uint64_t *of = subject->total->of;
	uint64_t typed = of[COUNT_TAKEN] - of[COUNT_TYPE + BRANCH_UNKNOWN];
	double share = percent(of[COUNT_CROSS_4K], typed);

	if (typed >= BRANCHES_MIN && share >= CROSSING_PERCENT)
		report(subject, &finding,
		       "%.0f%% of taken branches land in another 4 KiB page of the same 2 MiB, so the hot code "
		       "is spread out.",
		       share);
}

static void find_mispredictions(struct subject *subject)
{
	static const struct finding finding = {
		.kind = "mispredictions",
		.next_step = "see which with 'perfctl branches' and '--sort mispredicted'.",
	};
	const uint64_t *of = subject->total->of;
	double share = percent(of[COUNT_MISPREDICTED], of[COUNT_TAKEN]);

	if (subject->measured & MEASURED_MISPREDICTIONS && of[COUNT_TAKEN] >= BRANCHES_MIN &&
	    share >= MISPREDICTED_PERCENT)
		report(subject, &finding, "The CPU mispredicted %.1f%% of the taken branches.",
		       share);
}

struct short_name {
	char text[NAME_SHOWN_MAX + sizeof("...")];
};

/* A C++ name can fill a paragraph. The cut falls between UTF-8 characters. */
static struct short_name shorten(const char *name)
{
	int length = (int)strnlen(name, NAME_SHOWN_MAX);
	struct short_name shown;

	while (length > 0 && (name[length] & 0xc0) == 0x80)
		length--;
	snprintf(shown.text, sizeof(shown.text), "%.*s%s", length, name, name[length] ? "..." : "");
	return shown;
}

static uint64_t times_reached(const struct branch_total *branch)
{
	return branch->site_count + branch->not_taken;
}

static uint64_t weigh_mispredicted(struct subject *subject, const struct branch_total *branch)
{
	return percent(branch->mispredicted, branch->count) >= MISPREDICTED_PERCENT
		       ? branch->mispredicted
		       : 0;
}

static void report_mispredicted(struct subject *subject, const struct branch_total *branch,
				const char *place)
{
	static const struct finding finding = {
		.kind = "mispredicted_branch",
		.next_step =
			"read it with 'perfctl annotate'. Sorted input or branch-free code may help.",
	};

	report(subject, &finding,
	       "The branch at %s was mispredicted %.0f%% of the times it was taken: %.0f%% of the "
	       "process's mispredictions.",
	       place, percent(branch->mispredicted, branch->count),
	       percent(branch->mispredicted, subject->total->of[COUNT_MISPREDICTED]));
}

static uint64_t weigh_even(struct subject *subject, const struct branch_total *branch)
{
	double taken = percent(branch->count, times_reached(branch));

	if (branch->type != BRANCH_COND || taken < EVEN_PERCENT || taken > 100 - EVEN_PERCENT)
		return 0;
	return times_reached(branch);
}

static void report_even(struct subject *subject, const struct branch_total *branch,
			const char *place)
{
	static const struct finding finding = {
		.kind = "even_branch",
		.estimate = true,
		.next_step =
			"read it with 'perfctl annotate'. If it follows no pattern, sorted input or "
			"branch-free code may help.",
	};

	report(subject, &finding,
	       "The hot branch at %s goes each way about equally: taken %.0f%% of %" PRIu64
	       " times. Mispredictions were not measured.",
	       place, percent(branch->count, times_reached(branch)), times_reached(branch));
}

/* A call into another module goes through the GOT, and cannot be made direct. */
static uint64_t weigh_single_target(struct subject *subject, const struct branch_total *branch)
{
	const struct label *from = labels_get(&subject->list->labels, branch->from_label);
	const struct label *to = labels_get(&subject->list->labels, branch->to_label);

	if (branch->type != BRANCH_IND_CALL || from->jit || !from->module ||
	    !streq(from->module, to->module ?: ""))
		return 0;
	return percent(branch->count, branch->site_count) >= SINGLE_TARGET_PERCENT ? branch->count
										   : 0;
}

static void report_single_target(struct subject *subject, const struct branch_total *branch,
				 const char *place)
{
	static const struct finding finding = {
		.kind = "single_target",
		.next_step =
			"call it directly so that it can be inlined, or let the compiler do that "
			"with a profile from 'perfctl export --format llvm'.",
	};

	report(subject, &finding,
	       "The indirect call at %s went to %s in %.0f%% of %" PRIu64 " calls.", place,
	       shorten(labels_get(&subject->list->labels, branch->to_label)->name ?: "one target")
		       .text,
	       percent(branch->count, branch->site_count), branch->site_count);
}

static const struct site_rule {
	/* How much the branch matters to the rule, or 0 if the rule does not apply. */
	uint64_t (*weigh)(struct subject *subject, const struct branch_total *branch);
	void (*report)(struct subject *subject, const struct branch_total *branch,
		       const char *place);
} site_rules[] = {
	{ weigh_mispredicted, report_mispredicted },
	{ weigh_even, report_even },
	{ weigh_single_target, report_single_target },
};

/* Where the branch is, spelt as perfctl's tables do. Returns NULL without memory. */
static char *describe_site(struct subject *subject, const struct branch_total *branch)
{
	struct spelling place = labels_spell(&subject->list->labels, branch->from);
	const char *base = place.has_offset ? place.label->name ?: place.label->module : NULL;
	uint64_t offset =
		base ? place.offset : profile_address(subject->list->labels.profile, branch->from);
	char *text;

	return asprintf(&text, "%s%s0x%" PRIx64, shorten(base ?: "").text, base ? "+" : "",
			offset) < 0
		       ? NULL
		       : text;
}

static bool is_hot(const struct subject *subject, const struct branch_total *branch)
{
	return branch->count >= SITE_COUNT_MIN &&
	       percent(branch->count, subject->total->of[COUNT_TAKEN]) >= SITE_SHARE_MIN_PERCENT;
}

static void apply_site_rule(struct subject *subject, const struct site_rule *rule)
{
	const struct branch_list *list = subject->list;
	struct weighed {
		const struct branch_total *branch;
		uint64_t weight;
	} heaviest[SITES_PER_RULE] = {};

	for (size_t i = 0; i < list->n_branches; i++) {
		struct weighed next = { &list->branches[i], 0 };

		if (is_hot(subject, next.branch))
			next.weight = rule->weigh(subject, next.branch);
		for (size_t j = 0; j < SITES_PER_RULE; j++)
			if (next.weight > heaviest[j].weight)
				next = EXCHANGE(heaviest[j], next);
	}
	for (size_t j = 0; j < SITES_PER_RULE && heaviest[j].branch; j++) {
		CLEANUP(freep) char *place = describe_site(subject, heaviest[j].branch);

		subject->findings->failed |= !place;
		if (place)
			rule->report(subject, heaviest[j].branch, place);
	}
}

int findings_init(struct findings *findings, struct profile *profile, unsigned int measured,
		  bool with_kernel)
{
	CLEANUP(branch_list_deinit) struct branch_list list = {};
	struct subject subject = { findings, &profile->total, measured, &list };

	*findings = (struct findings){};
	if (counts_all_samples(&profile->total) < SAMPLES_MIN)
		return 0;
	if (branch_list_init(&list, profile, with_kernel) < 0)
		return -ENOMEM;

	find_kernel_time(&subject);
	find_mispredictions(&subject);
	find_page_crossings(&subject);
	for (size_t i = 0; i < ARRAY_SIZE(site_rules); i++)
		apply_site_rule(&subject, &site_rules[i]);
	return findings->failed ? -ENOMEM : 0;
}

void findings_deinit(struct findings *findings)
{
	for (size_t i = 0; i < findings->n; i++)
		free(findings->items[i].text);
	free(findings->items);
}
