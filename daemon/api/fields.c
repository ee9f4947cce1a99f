#include "api/fields.h"

#include "query/advice.h"

/* By the bit's number in enum gap. */
static const struct {
	const char *reason;
	const char *message;
} gaps[] = {
	{ "deleted", "Samples of this range were deleted at a limit. A larger max_history_bytes, "
		     "max_disk_bytes or max_recording_bytes keeps more." },
	{ "no_edges",
	  "Some branches of this range count only in the totals, since their edges were "
	  "given up to save room. A longer range, or larger limits, may have them." },
	{ "folded", "Some exited processes are no longer listed by pid. They still count by name, "
		    "user or unit." },
	{ "unreadable",
	  "Some of the stored history could not be read. `perfctl status` says why." },
	{ "waiting",
	  "The newest samples still wait for their programs' files to be read. Ask again "
	  "in a moment." },
	{ "no_contexts", "Some branches lost their call stacks at the limit on recording_bytes." },
};

void reply_samples(struct reply *reply, const struct counts *counts, unsigned int measured)
{
	reply_number(reply, "samples", counts->of[COUNT_SAMPLES]);
	reply_number(reply, "kernel_samples", counts->of[COUNT_KERNEL_SAMPLES]);
	reply_number_if(reply, "cpu_ns", measured & MEASURED_CPU_NS, counts->of[COUNT_CPU_NS]);
}

void reply_branches(struct reply *reply, const char *key, const struct counts *counts,
		    unsigned int measured)
{
	const uint64_t *of = counts->of;

	reply_begin_object(reply, key);
	reply_number(reply, "total", of[COUNT_TAKEN]);
	reply_number(reply, "unknown", of[COUNT_TYPE + BRANCH_UNKNOWN]);

	reply_begin_object(reply, "types");
	for (unsigned int type = BRANCH_COND; type < N_BRANCH_TYPES; type++)
		if (of[COUNT_TYPE + type])
			reply_number(reply, branch_type_name(type, measured),
				     of[COUNT_TYPE + type]);
	reply_end_object(reply);

	reply_number(reply, "cond_fwd", of[COUNT_FORWARD]);
	reply_number(reply, "cond_bwd", counts_backward(counts));
	reply_number(reply, "cross_4k", of[COUNT_CROSS_4K]);
	reply_number(reply, "cross_2m", of[COUNT_CROSS_2M]);
	reply_number_if(reply, "cond_not_taken", measured & MEASURED_NOT_TAKEN,
			of[COUNT_NOT_TAKEN]);
	reply_number_if(reply, "mispredicted", measured & MEASURED_MISPREDICTIONS,
			of[COUNT_MISPREDICTED]);
	reply_number_if(reply, "cycles", measured & MEASURED_CYCLES, of[COUNT_CYCLES]);
	reply_number_if(reply, "miss_cost_ns", counts_have_miss_ns(counts, measured),
			of[COUNT_MISS_NS]);

	if (measured & MEASURED_SPECULATION) {
		reply_begin_object(reply, "speculation");
		for (enum speculation s = SPECULATION_WRONG_PATH; s < N_SPECULATIONS; s++)
			reply_number(reply, speculation_name(s), of[COUNT_SPECULATION + s]);
		reply_end_object(reply);
	} else {
		reply_null(reply, "speculation");
	}
	reply_end_object(reply);
}

static void reply_range(struct reply *reply, const struct query *query)
{
	reply_number(reply, "since_ms", query->covered.start_ms);
	reply_number(reply, "until_ms", query->covered.end_ms);
	reply_number(reply, "window_ms", query_sampled_ms(query, query->covered));

	reply_begin_array(reply, "partial");
	for (size_t i = 0; i < ARRAY_SIZE(gaps); i++) {
		if (!(query->gaps & 1U << i))
			continue;
		reply_begin_object(reply, NULL);
		reply_string(reply, "reason", gaps[i].reason);
		reply_string(reply, "message", gaps[i].message);
		reply_end_object(reply);
	}
	reply_end_array(reply);
}

void reply_coverage(struct reply *reply, const struct query *query)
{
	reply_number(reply, "time_ms", query->now_ms);
	reply_range(reply, query);
}

void reply_subject_of(struct reply *reply, const struct request *side)
{
	reply_number_if(reply, "pid", side->selection.n_pids == 1, side->selection.pids[0]);
	reply_range(reply, &side->query);
}

void reply_subject(struct request *request)
{
	reply_subject_of(&request->reply, request);
}

void reply_hint(struct reply *reply, struct profile *profile)
{
	CLEANUP(freep) char *hint = advice_for_profile(profile);

	reply_string(reply, "hint", hint);
}

void reply_label(struct reply *reply, const struct label *label)
{
	reply_string(reply, "name", label->name);
	reply_string(reply, "module", label->module);
	reply_bool(reply, "jit", label->jit);
	reply_bool(reply, "kernel", label->is_kernel);
	reply_address_if(reply, "offset", label->is_shared, label->offset);
}

void reply_call_ends(struct reply *reply, const struct label *caller, const struct label *callee)
{
	reply_string(reply, "caller", caller->name);
	reply_string(reply, "caller_module", caller->module);
	reply_string(reply, "callee", callee->name);
	reply_string(reply, "callee_module", callee->module);
}

/* @keys are those of the function, the offset and the module. */
static void reply_end(struct reply *reply, const char *const keys[3], struct spelling place)
{
	reply_string(reply, keys[0], place.label->name);
	reply_number_if(reply, keys[1], place.has_offset, place.offset);
	reply_string(reply, keys[2], place.label->module);
}

void reply_branch(struct request *request, struct labels *labels, const struct branch_total *branch,
		  uint64_t from, uint64_t to)
{
	static const char *const from_keys[] = { "from_function", "from_offset", "from_module" };
	static const char *const to_keys[] = { "to_function", "to_offset", "to_module" };
	unsigned int measured = request->query.measured;
	struct reply *reply = &request->reply;

	reply_begin_object(reply, NULL);
	reply_address(reply, "from", from);
	reply_address(reply, "to", to);
	reply_string(reply, "type", branch_type_name(branch->type, measured));
	reply_number(reply, "count", branch->count);
	reply_end(reply, from_keys, labels_spell(labels, branch->from));
	reply_end(reply, to_keys, labels_spell(labels, branch->to));
	reply_number_if(reply, "not_taken",
			measured & MEASURED_NOT_TAKEN && branch->type == BRANCH_COND,
			branch->not_taken);
	reply_number(reply, "site_count", branch->site_count);
	reply_number_if(reply, "mispredicted", measured & MEASURED_MISPREDICTIONS,
			branch->mispredicted);
	reply_number_if(reply, "cycles", measured & MEASURED_CYCLES, branch->cycles);
	reply_real(reply, "miss_estimate", branch->miss_estimate);
	reply_number_if(reply, "miss_cost_ns", measured & MEASURED_CPU_NS && branch->miss_time >= 0,
			branch->miss_time > 0 ? (uint64_t)branch->miss_time : 0);
	reply_end_object(reply);
}
