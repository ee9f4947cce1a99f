/* What changed from a base selection to the request's own. */
#include "query/diff.h"

#include <inttypes.h>
#include <math.h>

#include "api/answer.h"
#include "api/fields.h"
#include "api/outline.h"
#include "api/ranking.h"
#include "api/routes.h"
#include "api/selecting.h"
#include "protocol.h"

static const char *const sorts[] = { "change", "total_change", "name" };
enum {
	SORT_CHANGE,
	SORT_TOTAL_CHANGE,
	SORT_NAME
};

static const char *const verdicts[] = {
	[VERDICT_CHANGED] = "changed",
	[VERDICT_UNCHANGED] = "unchanged",
	[VERDICT_TOO_FEW_SAMPLES] = "too_few_samples",
};

static const char *const own_keys[] = { "share", "base_share", "noise", "changed" };
static const char *const total_keys[] = { "total_share", "base_total_share", "total_noise",
					  "total_changed" };

static void reply_shares(struct reply *reply, const char *const keys[4], const struct noise *noise,
			 struct shares shares)
{
	reply_real(reply, keys[0], shares.of[SIDE_NEW]);
	reply_real(reply, keys[1], shares.of[SIDE_BASE]);
	reply_real(reply, keys[2], noise_margin(noise, shares));
	reply_bool(reply, keys[3], noise_judge(noise, shares) != 0);
}

/* The largest change comes first. A fall counts half, as any growth makes all other shares fall. */
static struct ranked rank_change(struct shares shares, const void *item, uint64_t tie)
{
	double change = fmax(shares.of[SIDE_NEW], 0) - fmax(shares.of[SIDE_BASE], 0);

	return (struct ranked){ NULL, llround(fmax(change, -change / 2) * 0x1p40), tie, item };
}

static bool is_found(const struct ranking *ranking, const struct diff *diff, uint32_t function)
{
	const struct label *label = &diff->matching.functions[function];

	return ranking_finds(ranking, label->name) || ranking_finds(ranking, label->module);
}

static void reply_functions(struct reply *reply, const struct diff *diff, struct ranking *ranking)
{
	for (uint32_t i = 1; i < diff->matching.n; i++) {
		const struct diff_counts *counts = &diff->functions[i];
		bool by_total = ranking->sort == SORT_TOTAL_CHANGE;
		struct ranked row = rank_change(diff_function_shares(diff, i, by_total), counts,
						~counts->n_total_samples[SIDE_NEW]);

		row.name = ranking->sort == SORT_NAME ? diff->matching.functions[i].name : NULL;
		if (diff_is_function(diff, i) && is_found(ranking, diff, i))
			ranking_add(ranking, row);
	}
	ranking_finish(ranking, reply);

	reply_begin_array(reply, "functions");
	for (size_t i = 0; i < ranking->n_rows; i++) {
		const struct diff_counts *counts = ranking->rows[i].item;
		uint32_t function = counts - diff->functions;

		reply_begin_object(reply, NULL);
		reply_label(reply, &diff->matching.functions[function]);
		reply_number(reply, "samples", counts->n_samples[SIDE_NEW]);
		reply_number(reply, "base_samples", counts->n_samples[SIDE_BASE]);
		reply_shares(reply, own_keys, &diff->noise,
			     diff_function_shares(diff, function, false));
		reply_shares(reply, total_keys, &diff->noise,
			     diff_function_shares(diff, function, true));
		reply_end_object(reply);
	}
	reply_end_array(reply);
}

static void reply_calls(struct reply *reply, const struct diff *diff, struct ranking *ranking)
{
	const struct label *labels = diff->matching.functions;

	/*
	 * Every call on the way to a changed function changes by as much. Of such ties the call
	 * with the highest index, the innermost, comes first.
	 */
	ranking->is_reversed = false;
	for (uint32_t i = 1; i < diff->calls.n; i++) {
		const struct diff_call *call = diff_call(diff, i);

		if (is_found(ranking, diff, call->caller) || is_found(ranking, diff, call->callee))
			ranking_add(ranking, rank_change(diff_call_shares(diff, call), call, ~i));
	}
	ranking_sort(ranking);

	reply_begin_array(reply, "calls");
	for (size_t i = 0; i < ranking->n_rows; i++) {
		const struct diff_call *call = ranking->rows[i].item;

		reply_begin_object(reply, NULL);
		reply_call_ends(reply, &labels[call->caller], &labels[call->callee]);
		reply_shares(reply, own_keys, &diff->noise, diff_call_shares(diff, call));
		reply_end_object(reply);
	}
	reply_end_array(reply);
}

static void reply_mix(struct reply *reply, const struct diff *diff)
{
	reply_begin_array(reply, "mix");
	for (size_t i = 0; i < diff->n_mix; i++) {
		reply_begin_object(reply, NULL);
		reply_string(reply, "name", diff->mix[i].name);
		reply_shares(reply, own_keys, &diff->mix_noise, diff->mix[i].shares);
		reply_end_object(reply);
	}
	reply_end_array(reply);
}

#define NODE_FIELD(name, value) \
	static void write_##name(struct reply *reply, const char *key, const void *context, \
				 uint32_t node) \
	{ \
		const struct diff *diff = context; \
\
		reply_number(reply, key, value); \
	}

/* clang-format off */
NODE_FIELD(samples, diff->nodes[node].n_samples[SIDE_NEW])
NODE_FIELD(total_samples, diff->nodes[node].n_total_samples[SIDE_NEW])
NODE_FIELD(base_samples, diff->nodes[node].n_samples[SIDE_BASE])
NODE_FIELD(base_total_samples, diff->nodes[node].n_total_samples[SIDE_BASE])
NODE_FIELD(changed, noise_judge(&diff->noise, diff_node_shares(diff, node)) != 0)
/* clang-format on */

static int reply_tree(struct reply *reply, const struct diff *diff, uint64_t limit)
{
	static const struct outline_field fields[] = {
		{ "samples", write_samples },
		{ "total_samples", write_total_samples },
		{ "base_samples", write_base_samples },
		{ "base_total_samples", write_base_total_samples },
		{ "changed", write_changed },
		{},
	};
	const struct outline outline = {
		&diff->tree, diff->matching.functions, diff->matching.n, limit, true, fields, diff,
	};
	int r;

	reply_begin_object(reply, "tree");
	r = reply_outline(reply, &outline);
	reply_end_object(reply);
	return r;
}

static void reply_verdict(struct reply *reply, const struct diff *diff)
{
	const uint64_t *n = diff->n_samples;
	char text[256] = "Some shares have changed by more than runs usually vary.";

	if (n[SIDE_BASE] == 0 || n[SIDE_NEW] == 0)
		snprintf(text, sizeof(text), "There is nothing to compare: %s has no samples.",
			 n[SIDE_BASE] == 0 ? "the base" : "the selection");
	else if (diff->verdict == VERDICT_TOO_FEW_SAMPLES)
		snprintf(text, sizeof(text),
			 "With %" PRIu64 " and %" PRIu64 " samples there are too few to tell. "
			 "Compare longer ranges, or recordings: a few thousand each will do.",
			 n[SIDE_BASE], n[SIDE_NEW]);
	else if (diff->verdict == VERDICT_UNCHANGED)
		snprintf(text, sizeof(text),
			 "No share has changed by more than runs usually vary. For a function with "
			 "a tenth of the samples, that is %.1f points.",
			 100 * noise_resolution(&diff->noise, diff->matching.has_rebuilt));
	reply_string(reply, "verdict", verdicts[diff->verdict]);
	reply_string(reply, "message", text);
}

static void reply_side(struct request *side, struct reply *reply, struct profile *profile)
{
	reply_coverage(reply, &side->query);
	reply_samples(reply, &profile->total, side->query.measured);
	reply_branches(reply, "total", &profile->total, side->query.measured);
}

static int compare(struct request *request, struct profile profiles[N_SIDES])
{
	CLEANUP(ranking_deinit) struct ranking functions = {};
	CLEANUP(ranking_deinit) struct ranking calls = {};
	CLEANUP(diff_deinit) struct diff diff = {};
	struct reply *reply = &request->reply;
	uint64_t n_nodes = 0;
	int r = ranking_init(&functions, request, sorts, ARRAY_SIZE(sorts))
			?: ranking_init(&calls, request, sorts, ARRAY_SIZE(sorts))
			?: request_number(request, "nodes", 0, PERFD_NODES_MAX, &n_nodes)
			?: query_profile(&request->base->query, WITH_STACKS, false, &profiles[SIDE_BASE])
			?: query_profile(&request->query, WITH_STACKS, false, &profiles[SIDE_NEW])
			?: diff_init(&diff, profiles);

	if (r != 0)
		return r;
	reply_side(request, reply, &profiles[SIDE_NEW]);
	reply_begin_object(reply, "base");
	reply_side(request->base, reply, &profiles[SIDE_BASE]);
	reply_end_object(reply);
	reply_hint(reply, &profiles[SIDE_NEW]);
	reply_verdict(reply, &diff);
	reply_functions(reply, &diff, &functions);
	reply_calls(reply, &diff, &calls);
	reply_mix(reply, &diff);
	return n_nodes > 0 ? reply_tree(reply, &diff, n_nodes) : 0;
}

static int render(struct request *request)
{
	struct profile profiles[N_SIDES] = {};
	int r = compare(request, profiles);

	for (enum side side = 0; side < N_SIDES; side++)
		profile_deinit(&profiles[side]);
	return r;
}

int handle_diff(struct request *request)
{
	return request_select_base(request) ?: request_answer(request, WITH_STACKS, render);
}
