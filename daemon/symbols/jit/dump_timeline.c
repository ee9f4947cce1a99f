#include "symbols/jit/dump_timeline.h"

#include "symbols/jit/dump_entry.h"

/*
 * Samples wait for a half-written jitdump only if it has grown within this time. A quieter runtime
 * may not flush its buffer for hours.
 */
#define BUSY_NS (300 * NS_PER_MS)

static bool is_named_after(const struct code *dump, const struct process *process)
{
	return strtol(basename(dump->path) + strlen("jit-"), NULL, 10) == process->inner_pid;
}

/*
 * Whether @source leaves nothing to do about the jitdump in @code. A forked child still has its
 * parent's mapped, which must not count as its own or displace that.
 */
static bool is_settled(const struct map_source *source, const struct process *process,
		       const struct code *code)
{
	if (source->dump->inode == code->inode)
		return !source->frozen || source->origin == MAP_INHERITED;
	return is_named_after(source->dump, process) && !is_named_after(code, process);
}

void process_maps_take_dump(struct map_context *context, struct process *process, struct code *code)
{
	struct process_maps *maps = process_maps_get(context, process);
	struct map_file file = { .state = MAP_IN_USE, .is_dump = true };
	struct map_source *source;

	if (!maps)
		return;
	DL_FOREACH (maps->sources, source)
		if (source->dump && is_settled(source, process, code))
			return;

	/* A struct map_follow has room for one jitdump, so older ones are no longer read. */
	DL_FOREACH (maps->sources, source)
		source->frozen |= source->dump != NULL;
	snprintf(file.name, sizeof(file.name), "%s", basename(code->path));
	source = process_maps_add_source(maps, MAP_FROM_FILE, &file);
	if (!source)
		return;
	source->dump = code_ref(code);
	source->keeps_all = true;
	maps->obsolete = maps->job.active;
}

static struct symbol next_function(const struct map_source *source)
{
	struct extent gap = { 0, UINT64_MAX };
	struct symbol next = perf_map_lookup(&source->coming, source->next_position, &gap);

	return next.size > 0 ? next : perf_map_lookup(&source->coming, gap.end, NULL);
}

static void enter(struct process_maps *maps, struct map_source *source,
		  const struct dump_entry *entry, uint32_t name)
{
	CLEANUP(symbol_table_unrefp) struct symbol_table *table = NULL;

	if (entry->old_address) {
		struct symbol old = perf_map_lookup(&source->map, entry->old_address, NULL);

		if (old.start != entry->old_address)
			return;
		name = old.name;
	}
	source->has_rules |= entry->rules.left > 0;
	table = symbol_table_of_one(&maps->context->names, maps->process->uid,
				    (struct symbol){ entry->address, entry->size, name });
	if (table)
		perf_map_add(&source->map, table, true);
}

/*
 * A time from after the file was read is not of the samples' clock, as in a time namespace. Such a
 * function enters at once, as a perf map's does.
 */
static uint64_t time_of(const struct process_maps *maps, const struct map_source *source,
			const struct dump_entry *entry)
{
	if (maps->process->table->host->can_scan && entry->time_ns > source->read_ns)
		return 0;
	return entry->time_ns;
}

static uint64_t advance_source(struct process_maps *maps, struct map_source *source,
			       uint64_t time_ns)
{
	struct name_store *names = &maps->context->names;
	uint64_t earliest_ns = UINT64_MAX;
	struct symbol next;

	while ((next = next_function(source)).size > 0) {
		struct dump_entry entry;

		if (dump_entry_decode(name_text(names, next.name), &entry)) {
			source->next_ns = time_of(maps, source, &entry);
			if (source->next_ns > time_ns)
				return earliest_ns;
			earliest_ns = MIN(earliest_ns, source->next_ns);
			enter(maps, source, &entry, next.name);
		}
		source->next_position = symbol_end(&next);
	}
	perf_map_deinit(&source->coming);
	source->next_ns = 0;
	return earliest_ns;
}

uint64_t process_maps_advance(struct process_maps *maps, uint64_t time_ns)
{
	uint64_t earliest_ns = UINT64_MAX;
	struct map_source *source;

	DL_FOREACH (maps ? maps->sources : NULL, source) {
		uint64_t first_ns;

		if (source->coming.n_layers == 0 || source->next_ns > time_ns)
			continue;
		first_ns = advance_source(maps, source, time_ns);
		earliest_ns = MIN(earliest_ns, first_ns);
	}
	return earliest_ns;
}

bool process_maps_are_behind(const struct process_maps *maps, uint64_t time_ns)
{
	const struct map_source *source;

	DL_FOREACH (maps ? maps->sources : NULL, source)
		if (source->dump && !source->frozen && source->coming.n_layers == 0 &&
		    source->file.progress.tail != MAP_TAIL_NONE &&
		    time_ns < source->read_ns + BUSY_NS)
			return true;
	return false;
}

/* A function that a newer one partly covers gets no rules, as its start may have moved. */
bool dump_find_rule(struct map_context *context, const struct symbol *symbol, uint64_t address,
		    struct rule *ret)
{
	uint64_t serial = name_serial(&context->names, symbol->name);
	uint64_t offset = address - symbol->start;
	struct recent_rule *recent = &context->recent_rules[(serial + offset) % RECENT_DUMP_RULES];
	struct dump_entry entry;

	if (recent->serial != serial || recent->offset != offset) {
		*recent = (struct recent_rule){ serial, offset };
		if (!dump_entry_decode(name_text(&context->names, symbol->name), &entry) ||
		    entry.size != symbol->size ||
		    !dump_entry_find_rule(&entry, offset, &recent->rule))
			recent->rule = (struct rule){};
	}
	*ret = recent->rule;
	return ret->kind != RULE_NONE;
}
