/*
 * What stands out in a process's numbers. Each rule needs enough samples, and a figure past its
 * threshold; docs/perfctl.md lists them. Rules about single branches name code, so they are tried
 * only for the process's owner.
 */
#include <inttypes.h>
#include <stdarg.h>

#include "api/branches.h"
#include "api/routes.h"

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
	struct reply *reply;
	const struct counts *total;
	const struct measured *measured;
	struct branch_view *view;
};

struct finding {
	const char *kind;
	bool estimate;
	const char *next_step;
};

static double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

PRINTF(3)
static void report(struct subject *subject, const struct finding *finding, const char *format, ...)
{
	struct reply *reply = subject->reply;
	va_list arguments;
	char *text;
	int r;

	va_start(arguments, format);
	r = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (r < 0) {
		reply->failed = true;
		return;
	}
	reply_begin_row(reply);
	reply_string(reply, "kind", finding->kind);
	reply_bool(reply, "estimate", finding->estimate);
	reply_string(reply, "text", text);
	reply_string(reply, "next_step", finding->next_step);
	reply_end_row(reply);
	free(text);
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

	if (subject->measured->mispredictions && of[COUNT_TAKEN] >= BRANCHES_MIN &&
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

static uint64_t weigh_mispredicted(const struct branch_total *branch)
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

static uint64_t weigh_even(const struct branch_total *branch)
{
	double taken = percent(branch->count, times_reached(branch));

	if (branch_total_type(branch) != BRANCH_COND || taken < EVEN_PERCENT ||
	    taken > 100 - EVEN_PERCENT)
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
static uint64_t weigh_single_target(const struct branch_total *branch)
{
	if (branch_total_type(branch) != BRANCH_IND_CALL || branch->from->jit ||
	    !branch->from->module || !streq(branch->from->module, branch->to->module ?: ""))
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
	       shorten(branch->to->name ?: "one target").text,
	       percent(branch->count, branch->site_count), branch->site_count);
}

static const struct site_rule {
	/* How much the branch matters to the rule, or 0 if the rule does not apply. */
	uint64_t (*weigh)(const struct branch_total *branch);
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
	struct place place = function_index_from(&subject->view->index, branch->edge);
	const struct function *function = branch->from;
	uint64_t offset = branch->edge->from;
	const char *base = NULL;
	char *text;

	if (function->name) {
		base = function->name;
		offset -= place.start;
	} else if (function->module && place.code && !function->jit &&
		   place.code->kind != CODE_KERNEL) {
		base = function->module;
		offset = code_file_offset(place.code, offset);
	}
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
	const struct branch_list *list = &subject->view->list;
	struct weighed {
		const struct branch_total *branch;
		uint64_t weight;
	} heaviest[SITES_PER_RULE] = {};

	for (size_t i = 0; i < list->n_branches; i++) {
		struct weighed next = { &list->branches[i], 0 };

		if (is_hot(subject, next.branch))
			next.weight = rule->weigh(next.branch);
		for (size_t j = 0; j < SITES_PER_RULE; j++)
			if (next.weight > heaviest[j].weight)
				next = EXCHANGE(heaviest[j], next);
	}
	for (size_t j = 0; j < SITES_PER_RULE && heaviest[j].branch; j++) {
		CLEANUP(freep) char *place = describe_site(subject, heaviest[j].branch);

		subject->reply->failed |= !place;
		if (place)
			rule->report(subject, heaviest[j].branch, place);
	}
}

int handle_findings(struct request *request)
{
	const struct counts *total = &process_tally(request->process)->total;
	bool enough = counts_all_samples(total) >= SAMPLES_MIN;
	CLEANUP(branch_view_deinit) struct branch_view view = {};
	struct subject subject = {
		.reply = &request->reply,
		.total = total,
		.measured = &request->pipeline->stats.measured,
		.view = &view,
	};

	/* For anyone else the view stays empty. */
	if (enough && request_owns(request, request->process)) {
		int r = branch_view_init(&view, request);

		if (r != 0)
			return r;
	}

	reply_number(subject.reply, "pid", request->process->pid);
	reply_begin_list(subject.reply, "findings");
	if (enough) {
		find_kernel_time(&subject);
		find_mispredictions(&subject);
		find_page_crossings(&subject);
		for (size_t i = 0; i < ARRAY_SIZE(site_rules); i++)
			apply_site_rule(&subject, &site_rules[i]);
	}
	reply_end_list(subject.reply);
	return 0;
}
