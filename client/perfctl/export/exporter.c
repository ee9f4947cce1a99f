#include "perfctl/export/exporter.h"

#include "perfctl/formats/miss_estimates.h"
#include "perfctl/binary/debuginfod.h"
#include "perfctl/binary/inlines.h"
#include "protocol.h"

/* About this many branches are checked against the code, and this share may disagree. */
#define CHECKED_BRANCHES 1000
#define MISMATCH_SHARE 0.25

/* With more of the branches than this in code without DWARF, there is a caveat. */
#define UNDESCRIBED_SHARE 0.25

void exporter_deinit(struct exporter *exporter)
{
	profile_data_deinit(&exporter->data);
	leads_deinit(&exporter->leads);
}

static int check_binary(struct exporter *exporter)
{
	const struct format *format = exporter->format;

	if (!format->check || format->check(&exporter->data.image, &exporter->caveat) != UNFIT)
		return 0;
	exporter->data.problem = EXCHANGE(exporter->caveat, (struct problem){});
	return -EINVAL;
}

void exporter_fetch_debug_file(const struct exporter *exporter, const char *path)
{
	const struct format *format = exporter->format;
	CLEANUP(binary_freep) struct binary *binary = NULL;
	CLEANUP(freep) char *fetched = NULL;

	if (!format->needs_binary || format == &format_bolt || !debuginfod_is_wanted() ||
	    binary_open(path, &binary) < 0)
		return;
	if (binary->debug_fd < 0 && !file_has_lines(&binary->file))
		debuginfod_fetch(FETCH_DEBUG_FILE, binary->build_id, path, &fetched);
}

int exporter_open_binary(struct exporter *exporter, const char *path)
{
	struct profile_data *data = &exporter->data;
	int r;

	exporter_fetch_debug_file(exporter, path);
	r = image_open(&data->image, path);
	if (r == -ENOEXEC)
		return problem_set(&data->problem,
				   "%s is not an ELF program or library with code in it", path);
	if (r < 0)
		return problem_set(&data->problem, "cannot read %s: %s", path, binary_strerror(r));
	return check_binary(exporter);
}

int exporter_check_tool(struct exporter *exporter)
{
	struct profile_data *data = &exporter->data;
	CLEANUP(freep) char *tool = NULL;

	if (!exporter->format->find_tool)
		return 0;
	tool = exporter->format->find_tool(&data->image, &data->options, &data->problem);
	return tool ? 0 : -ENOENT;
}

int exporter_fetch(struct exporter *exporter, struct client *client, struct call selection)
{
	const struct format *format = exporter->format;
	struct profile_data *data = &exporter->data;
	int r;

	selection.path = PERFD_PATH_EXPORT;
	selection.timeout_s = CALL_NO_TIMEOUT;
	call_add(&selection, "merged", format->has_labels ? NULL : "true");
	if (client_fetch(client, &selection, &data->file) < 0) {
		problem_set(&data->problem, "%s", client_response(client)->error);
		return -EREMOTEIO;
	}

	r = profile_data_load(data,
			      WITH_STACKS | (format->content == CONTENT_BRANCHES ? WITH_EDGES : 0),
			      format->has_contexts);
	if (r < 0)
		return problem_set(&data->problem, "cannot read what perfd sent: %s",
				   recording_file_strerror(r));
	return 0;
}

/* The share of the branches that start where the binary has no branch instruction. */
static double measure_mismatch(const struct profile_data *data)
{
	const struct arcs *branches = &data->branches;
	double n_checked = 0, n_wrong = 0;

	for (size_t i = 0; i < branches->n; i += 1 + branches->n / CHECKED_BRANCHES) {
		struct instruction instruction;

		if (branches->items[i].from == NOWHERE)
			continue;
		n_checked++;
		n_wrong += !image_decode(&data->image, branches->items[i].from, &instruction) ||
			   (instruction.flow == FLOW_NEXT && !instruction_is_call(&instruction));
	}
	return n_checked > 0 ? n_wrong / n_checked : 0;
}

/* Not checked: a kernel, which patches its own code, and other machines than x86-64. */
static int check_match(struct exporter *exporter)
{
	struct profile_data *data = &exporter->data;
	bool can_tell = !data->is_kernel && data->image.binary->file.header.e_machine == EM_X86_64;
	double share = can_tell ? measure_mismatch(data) : 0;

	if (share > MISMATCH_SHARE) {
		problem_set(
			data->is_matched_by_name ? &data->problem : &exporter->caveat,
			"the profile does not match %s: %.0f%% of its branches start where that "
			"has no branch, so it is of another build",
			data->image.path, 100 * share);
		return data->is_matched_by_name ? -EINVAL : 0;
	}
	if (data->is_matched_by_name && !exporter->caveat.text[0])
		problem_set(&exporter->caveat,
			    "the profile has no build id for %s; assuming that it is that build",
			    data->image.path);
	return 0;
}

/* format->check() passes a binary if any one of its source files was compiled with -g. */
static int check_lines(struct exporter *exporter)
{
	const struct profile_data *data = &exporter->data;
	CLEANUP(inlines_deinit) struct inlines inlines = {};
	double n_all = 0, n_undescribed = 0;

	if (!exporter->format->needs_lines || exporter->caveat.text[0])
		return 0;
	if (inlines_init(&inlines, &data->image) < 0)
		return -ENOMEM;
	FOR_EACH_ARC (&data->branches, arc) {
		if (arc->to == NOWHERE || !binary_function_at(data->image.binary, arc->to))
			continue;
		n_all += (double)arc->count;
		if (!inlines_producer(&inlines, image_address(&data->image, arc->to)))
			n_undescribed += (double)arc->count;
	}
	if (n_undescribed > UNDESCRIBED_SHARE * n_all)
		problem_set(&exporter->caveat,
			    "%.0f%% of the branches in %s are in code without debug information, "
			    "which gets no profile: build all of it with -g",
			    100 * n_undescribed / n_all, data->image.path);
	return 0;
}

static int estimate_misses(struct exporter *exporter)
{
	struct profile_data *data = &exporter->data;
	int r = data->options.estimates_misses ? miss_estimates_fill_in(data) : 1;

	if (r == 0 && !exporter->caveat.text[0])
		problem_set(&exporter->caveat,
			    "no branch in %s was seen often enough to estimate its mispredictions, "
			    "so all are 0: record for longer, with windows of 1,024 instructions",
			    data->image.path);
	return MIN(r, 0);
}

static int fail_empty(struct exporter *exporter)
{
	struct profile_data *data = &exporter->data;

	problem_set(&data->problem, "no %s%s%s", data->samples.n ? "branches" : "samples",
		    data->image.path ? " in " : "", data->image.path ?: "");
	return -ENODATA;
}

int exporter_focus(struct exporter *exporter)
{
	const struct format *format = exporter->format;
	struct profile_data *data = &exporter->data;
	int r = 0;

	if (EXCHANGE(exporter->is_focused, true))
		return 0;
	if (format->needs_binary && !data->image.binary)
		r = choose_binary(data, format, &exporter->leads) ?: check_binary(exporter);
	if (r == 0 && data->image.binary)
		r = profile_data_focus(data);
	if (r == 0 && data->image.binary && format->content == CONTENT_STACKS)
		r = profile_data_keep_stacks_of_image(data);
	if (r < 0)
		return r == -ENODATA ? fail_empty(exporter) : r;

	if (format->content != CONTENT_BRANCHES)
		return profile_data_samples(data) > 0 ? 0 : fail_empty(exporter);
	if (!data->image.binary || data->branches.n == 0)
		return fail_empty(exporter);
	return check_match(exporter) ?: check_lines(exporter) ?: estimate_misses(exporter);
}

int exporter_write(struct exporter *exporter, FILE *file)
{
	return exporter_focus(exporter) ?: exporter->format->write(&exporter->data, file);
}
