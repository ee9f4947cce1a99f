#include "perfctl/formats/miss_estimates.h"

#include "profile/misses.h"

/* One branch instruction, whichever way it went. */
struct branch_site {
	uint64_t offset;

	uint64_t n_taken;
	struct misses misses;
};

#define SITE_SHAPE SHAPE(struct branch_site, sizeof(uint64_t))

static int count_sites(const struct profile_data *data, struct set *sites)
{
	FOR_EACH_ROW (&data->breakdown.profile.edges, row) {
		const struct edge *edge = table_edge(profile_data_table(data), row->id);
		struct branch_site key = { profile_data_offset(data, edge->from) }, *site;
		uint32_t number;

		if (key.offset == NOWHERE || !kind_is_predicted(edge->kind))
			continue;
		number = set_add(sites, SITE_SHAPE, &key);
		if (number == 0)
			return -ENOMEM;
		site = (struct branch_site *)sites->items + number;
		site->n_taken += kind_is_taken(edge->kind) ? row->count : 0;
		misses_note(&site->misses, edge->kind, row->count);
	}
	return 0;
}

int miss_estimates_fill_in(struct profile_data *data)
{
	CLEANUP(set_deinit) struct set sites = {};
	bool has_any = false;

	if (profile_data_table(data)->measured & MEASURED_MISPREDICTIONS)
		return 1;
	if (count_sites(data, &sites) < 0)
		return -ENOMEM;

	FOR_EACH_ARC (&data->branches, arc) {
		uint32_t number = set_find(&sites, SITE_SHAPE, &arc->from);
		const struct branch_site *site;
		double n_missed;

		if (number == 0)
			continue;
		site = (struct branch_site *)sites.items + number;
		n_missed = misses_estimate(&site->misses) * (double)site->misses.n_predicted;
		if (isnan(n_missed) || site->n_taken == 0)
			continue;
		arc->n_mispredicted =
			(uint64_t)round(n_missed * (double)arc->count / (double)site->n_taken);
		has_any = true;
	}
	return has_any;
}
