#include "resolve/late_names.h"

#include "profile/profile.h"
#include "resolve/locator.h"

struct naming {
	struct work work;
	struct store *store;
	struct process *process;
	struct run *run;
	uint64_t image_ns;
	void (*done)(struct process *process);

	struct store_filter filter;
	struct series wanted;
	struct snapshot snapshot;
	struct profile profile;
	struct set unnamed; /* Locations in that profile. */
};

static void naming_free(struct naming *naming)
{
	snapshot_deinit(&naming->snapshot);
	profile_deinit(&naming->profile);
	set_deinit(&naming->unnamed);
	run_unref(naming->run);
	store_unref(naming->store);
	free(naming);
}

DEFINE_CLEANUP(struct naming *, naming_free)

static bool project_run(struct series *series, const struct table *source, void *context)
{
	const struct series *wanted = context;

	return series->pid == wanted->pid && series->run_ms == wanted->run_ms &&
	       project_to_one(series, source, NULL);
}

static void look_at(struct naming *naming, uint64_t location)
{
	const struct object *object = table_object_at(naming->profile.table, location);
	const struct function *function = profile_function(&naming->profile, location);

	if (object->kind != OBJECT_KERNEL && object->kind != OBJECT_MARK &&
	    (!function || function->rank < RANK_PERF_MAP))
		set_add(&naming->unnamed, WORD_SHAPE, &location);
}

static void find_unnamed(struct work *work)
{
	struct naming *naming = (struct naming *)work;
	CLEANUP(merge_deinit) struct merge merge = {};
	const struct table *table;
	unsigned int gaps = 0;

	if (merge_init(&merge, (struct merge_rules){ .since_ms = naming->filter.range.start_ms,
						     .parts = naming->filter.parts,
						     .project = project_run,
						     .context = &naming->wanted }) < 0 ||
	    snapshot_merge(&naming->snapshot, &merge, &gaps) < 0 ||
	    profile_init(&naming->profile, &merge) < 0)
		return;

	table = naming->profile.table;
	for (uint32_t i = 1; i < table->sites.n; i++)
		look_at(naming, *table_site(table, i));
	for (uint32_t i = 1; i < table->edges.n; i++) {
		look_at(naming, table_edge(table, i)->from);
		look_at(naming, table_edge(table, i)->to);
	}
}

static void name_location(struct naming *naming, struct table *names, uint64_t location)
{
	const struct table *counted = naming->profile.table;
	struct object object = *table_object_at(counted, location);
	uint64_t scope = process_scope(naming->run->pid, naming->run->start_ms);
	uint64_t address = profile_address(&naming->profile, location);
	struct map_entry entry;

	/* Only objects that get a name should enter the table. */
	if (!process_maps_find_entry(naming->process->maps, address, &(struct extent){}, &entry))
		return;
	object.path = texts_add(&names->texts, table_text(counted, object.path));
	table_add_map_function(
		names, naming->process->maps, address,
		location_make(table_add_object(names, &object), location_offset(location)),
		object_is_elf(&object) ? scope : 0);
}

/* The newest epoch reaches a little past now. */
static struct span span_since(const struct store *store, int64_t since_ms)
{
	return (struct span){ MAX(MIN(since_ms, store->catalog.now_ms) - MS_PER_S, 0),
			      store->catalog.now_ms + MS_PER_S };
}

static void add_names(struct work *work)
{
	CLEANUP(naming_freep) struct naming *naming = (struct naming *)work;
	CLEANUP(table_freep) struct table *names = table_new();

	/* After an exec, the maps describe another program. */
	if (names && naming->process->image_ns == naming->image_ns)
		for (uint32_t i = 1; i < naming->unnamed.n; i++)
			name_location(naming, names, ((uint64_t *)naming->unnamed.items)[i]);
	if (names && names->functions.n > 1)
		store_add_names(naming->store, naming->filter.uid, naming->filter.range,
				TAKE(names));
	naming->done(naming->process);
}

int late_names_start(struct store *store, struct process *process, struct run *run,
		     int64_t since_ms, void (*done)(struct process *process))
{
	CLEANUP(naming_freep) struct naming *naming = malloc(sizeof(*naming));
	unsigned int gaps = 0;

	if (!naming)
		return -ENOMEM;
	*naming = (struct naming){
		.work = { find_unnamed, add_names },
		.store = store_ref(store),
		.process = process,
		.run = run_ref(run),
		.image_ns = process->image_ns,
		.done = done,
		.filter = { span_since(store, since_ms), true, run->uid, WITH_STACKS | WITH_EDGES },
		.wanted = { .pid = run->pid, .run_ms = run->run_ms },
	};
	if (store_snapshot(store, &naming->filter, &naming->snapshot, &gaps) < 0)
		return -ENOMEM;
	workers_submit(store->settings.workers, LANE_QUERY, &TAKE(naming)->work);
	return 0;
}

int late_names_revoke(struct store *store, const struct run *run, uint64_t tag)
{
	CLEANUP(table_freep) struct table *names = table_new();

	if (names)
		table_revoke(names, tag);
	if (!names || table_has_failed(names))
		return -ENOMEM;
	return store_add_names(store, run->uid, span_since(store, run->run_ms), TAKE(names));
}
