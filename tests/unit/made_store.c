#include "made_store.h"

#include "base/hash.h"

#define FUNCTION_BYTES 256
#define EDGES_PER_FUNCTION 16

static void require(bool condition)
{
	if (!condition)
		abort();
}

void made_store_advance(struct made_store *made, int64_t now_ms)
{
	store_advance(made->store, now_ms, 0);
	while (!workers_are_idle(made->workers))
		workers_collect(made->workers, true);
}

struct made_store *made_store_new(const char *folder, int64_t now_ms)
{
	struct made_store *made = calloc(1, sizeof(*made));

	require(made && sd_event_new(&made->event) >= 0 &&
		workers_new(made->event, &made->workers) == 0);
	for (enum cap_id id = 0; id < N_CAPS; id++)
		made->caps[id].limit = cap_default(id, false, 1);
	made->ledger.comm_cap = &made->caps[CAP_METRIC_COMMS];
	made->store = store_new((struct store_settings){
		.workers = made->workers,
		.edge_cap = &made->caps[CAP_EDGES],
		.memory_cap = &made->caps[CAP_HISTORY_BYTES],
		.disk_cap = &made->caps[CAP_DISK_BYTES],
		.ledger = &made->ledger,
	});
	require(made->store);
	made->store->measured = MEASURED_CPU_NS;
	store_configure(made->store, 30);
	store_advance(made->store, now_ms, 0);
	require(!folder || store_use_disk(made->store, folder) == 0);
	made_store_advance(made, now_ms);
	return made;
}

void made_store_free(struct made_store *made)
{
	store_flush(made->store);
	store_unref(made->store);
	ledger_deinit(&made->ledger);
	workers_free(made->workers);
	sd_event_unref(made->event);
	free(made);
}

struct run *made_run(pid_t pid, uid_t uid, const char *comm, int64_t start_ms)
{
	struct run *run = run_new(pid, start_ms, start_ms);
	char exe[64], cgroup[64], unit[64];

	require(run);
	snprintf(exe, sizeof(exe), "/bin/%s", comm);
	snprintf(cgroup, sizeof(cgroup), "/system.slice/%s.service", comm);
	snprintf(unit, sizeof(unit), "%s.service", comm);
	run->uid = run->owner = uid;
	run_describe(run, comm, exe, cgroup, unit);
	return run;
}

static uint64_t locate(struct table *table, uint32_t program, uint32_t number)
{
	struct function function = { .size = FUNCTION_BYTES, .rank = RANK_SYMBOL };
	struct object kernel = { .kind = OBJECT_KERNEL, .address = UINT64_C(0xffffffff81000000) };
	char name[16];

	if (number >= MADE_KERNEL) {
		kernel.path = texts_add(&table->texts, "[kernel]");
		program = table_add_object(table, &kernel);
	}
	function.location = location_make(program, number * FUNCTION_BYTES);
	if (!table_has_function(table, &function)) {
		snprintf(name, sizeof(name), "f%u", number);
		table_add_function(table, function, name);
	}
	return function.location;
}

static void count_edges(struct table *table, struct tally *tally, uint32_t program,
			const struct made_sample *sample)
{
	for (uint32_t i = sample->first_edge; i < sample->first_edge + sample->n_edges; i++) {
		uint64_t from = locate(table, program, 1 + i / EDGES_PER_FUNCTION) +
				i % EDGES_PER_FUNCTION * 16;
		uint32_t id = table_add_edge(
			table, &(struct edge){ from, from + 8, 0, BRANCH_COND | KIND_FORWARD, 9 });
		size_t end = tally->n_hits + 1 + sample->n_repeats;

		require(end < 2 * HITS_MAX && RESERVE(tally->hits, tally->hits_capacity, end) == 0);
		while (tally->n_hits < end)
			tally->hits[tally->n_hits++] =
				(struct hit){ id, table_edge(table, id)->kind };
	}
}

void made_store_count(struct made_store *made, const struct made_sample *sample)
{
	struct run *run = sample->run;
	struct open_table *open = store_open_table(made->store, run->uid);
	uint32_t series = open_table_series(open, run, sample->thread ?: run->comm);
	struct tally *tally = store_tally(made->store, open, series, sample->time_ms);
	struct table *table = open->table;
	struct object object = { .kind = OBJECT_FILE, .path = texts_add(&table->texts, run->exe) };
	uint32_t program = table_add_object(table, &object), stack = 0;
	uint64_t n = 1 + sample->n_repeats;
	bool in_kernel = false;

	for (const uint32_t *number = sample->stack; *number; number++) {
		stack = table_add_frame(table, stack,
					table_add_site(table, locate(table, program, *number) + 4));
		in_kernel = *number >= MADE_KERNEL;
	}
	rows_add(&tally->stacks, &table_frame(table, stack)->hint, (struct row){ n, 0, stack });
	count_edges(table, tally, program, sample);
	tally->counts.of[in_kernel ? COUNT_KERNEL_SAMPLES : COUNT_SAMPLES] += n;
	tally->counts.of[COUNT_CPU_NS] += n * MADE_CPU_NS;
	table->measured |= made->store->measured;
	tally->counts.of[COUNT_RUNS] += !EXCHANGE(run->was_sampled, true);
	store_end_sample(made->store, open, tally);
}

unsigned int made_store_profile(struct made_store *made, struct selection selection,
				struct profile *ret)
{
	CLEANUP(query_deinit) struct query query = {};

	require(query_init(&query, made->store, &selection, WITH_STACKS | WITH_EDGES) == 0 &&
		query_profile(&query, WITH_STACKS | WITH_EDGES, true, ret) == 0);
	return query.gaps;
}

static uint64_t hash_location(struct profile *profile, uint64_t location, uint64_t seed)
{
	const char *name = profile_name(profile, profile_function(profile, location)) ?: "";
	const char *module =
		object_module(profile->table, table_object_at(profile->table, location)) ?: "";

	return hash_bytes(name, strlen(name),
			  hash_bytes(module, strlen(module), seed) + location_offset(location));
}

uint64_t profile_digest(struct profile *profile)
{
	const struct table *table = profile->table;
	uint64_t digest = hash_bytes(&profile->total, sizeof(profile->total), 0);

	FOR_EACH_ROW (&profile->stacks, row) {
		uint64_t hash = 0;

		for (uint32_t frame = row->id; frame; frame = table_frame(table, frame)->parent)
			hash = hash_location(profile, table_frame_location(table, frame), hash);
		digest += hash * row->count;
	}
	FOR_EACH_ROW (&profile->edges, row) {
		const struct edge *edge = table_edge(table, row->id);

		digest += row->count *
			  hash_location(profile, edge->to,
					hash_location(profile, edge->from,
						      edge->kind + ((uint64_t)edge->run << 32)));
	}
	return digest;
}
