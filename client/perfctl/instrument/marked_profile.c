#include "perfctl/instrument/marked_profile.h"

#include <math.h>

#include "perfctl/output/mix.h"

#include "protocol.h"

static int compare_sites(const void *a, const void *b)
{
	return COMPARE(((const struct site_counts *)a)->offset,
		       ((const struct site_counts *)b)->offset);
}

void site_counts_add(struct site_counts *sum, const struct site_counts *more)
{
	sum->samples += more->samples;
	sum->taken += more->taken;
	sum->not_taken += more->not_taken;
	sum->mispredicted += more->mispredicted;
	sum->type = sum->type ?: more->type;
}

static struct site_counts *add_site(struct marked_profile *profile, uint64_t address)
{
	struct site_counts *site = &profile->sites[profile->n_sites++];

	*site = profile->none;
	site->offset = address - field_u64(profile->reply, "start") +
		       field_u64(profile->reply, "file_offset");
	return site;
}

static int read_sites(struct marked_profile *profile)
{
	json_object *reply = profile->reply, *row;
	size_t n_kept = 0;

	profile->sites = calloc(field_length(reply, "samples") + field_length(reply, "branches") +
					field_length(reply, "not_taken") + 1,
				sizeof(*profile->sites));
	if (!profile->sites)
		return cli_fail("out of memory");

	for (size_t i = 0; (row = field_item(reply, "samples", i)); i++)
		add_site(profile, field_u64(row, "address"))->samples = field_number(row, "count");
	for (size_t i = 0; (row = field_item(reply, "not_taken", i)); i++)
		add_site(profile, field_u64(row, "address"))->not_taken =
			field_number(row, "count");
	for (size_t i = 0; (row = field_item(reply, "branches", i)); i++) {
		struct site_counts *site = add_site(profile, field_u64(row, "from"));

		site->taken = field_number(row, "count");
		site->mispredicted = field_number(row, "mispredicted");
		site->type = field_string(row, "type");
	}

	qsort(profile->sites, profile->n_sites, sizeof(*profile->sites), compare_sites);
	for (size_t i = 0; i < profile->n_sites; i++) {
		if (n_kept && profile->sites[n_kept - 1].offset == profile->sites[i].offset)
			site_counts_add(&profile->sites[n_kept - 1], &profile->sites[i]);
		else
			profile->sites[n_kept++] = profile->sites[i];
	}
	profile->n_sites = n_kept;
	return 0;
}

static int check_same_build(json_object *reply, const char *path, const struct binary *binary)
{
	const char *running = field_string(reply, "build_id");

	if (!field_get(reply, "file_offset"))
		return cli_fail("perfd does not know where %s was mapped", path);
	if (running && !binary_has_build_id(binary, running))
		return cli_fail("what was sampled is another build of %s, with build id %s", path,
				running);
	return 0;
}

int marked_profile_load(struct marked_profile *profile, struct invocation *invocation,
			const struct selection *selection, const char *path,
			const struct binary *binary)
{
	CLEANUP(freep) char *real_path = realpath(path, NULL);
	CLEANUP(json_object_putp) json_object *process = NULL;
	struct call process_call = { .path = PERFD_PATH_PROCESSES };
	struct call code_call = {
		.path = PERFD_PATH_CODE,
		.query = { { "module", basename(real_path ?: path) } },
	};
	json_object *mix;

	selection_apply(selection, &process_call, PERFD_PATH_PROCESS);
	selection_apply(selection, &code_call, PERFD_PATH_PROCESS_CODE);

	/*
	 * The total is fetched last, so that for a running process it is never less than the
	 * regions' samples.
	 */
	if (client_call(invocation->client, &code_call, &profile->reply) < 0 ||
	    client_call(invocation->client, &process_call, &process) < 0)
		return invocation_call_failed(invocation);

	selection_print_notes(selection, profile->reply);
	profile->n_samples = field_number(process, "samples");
	mix = field_get(process, "total") ?: field_get(process, "branches");
	profile->none = (struct site_counts){
		.taken = mix_is_measured(mix) ? 0 : NAN,
		.not_taken = field_get(profile->reply, "not_taken") ? 0 : NAN,
		.mispredicted = field_get(mix, "mispredicted") ? 0 : NAN,
	};
	return check_same_build(profile->reply, path, binary) ?: read_sites(profile);
}

void marked_profile_deinit(struct marked_profile *profile)
{
	json_object_put(profile->reply);
	free(profile->sites);
}

const struct site_counts *marked_profile_at(const struct marked_profile *profile, uint64_t offset)
{
	const struct site_counts key = { .offset = offset };

	return bsearch(&key, profile->sites, profile->n_sites, sizeof(key), compare_sites)
		       ?: &profile->none;
}
