#include "resolve/locator.h"

#include <inttypes.h>

#include "symbols/jit/dump_timeline.h"

/* Memory that is no file's is cut into objects of this size, so that offsets fit. */
#define REGION_BYTES (UINT64_C(1) << 32)

static struct table *table_of(const struct locator *locator)
{
	return locator->open->table;
}

static uint32_t add_text(const struct locator *locator, const char *text)
{
	return texts_add(&table_of(locator)->texts, text);
}

static uint64_t scope_of(const struct locator *locator)
{
	return process_scope(locator->key.run->pid, locator->key.run->start_ms);
}

static const struct process_maps *maps_of(const struct locator *locator)
{
	return locator->key.uses_maps ? locator->key.process->maps : NULL;
}

/* The open table may hold samples from up to SEAL_INTERVAL_MS ago. */
static struct name_target target_of(const struct locator *locator)
{
	const struct open_table *open = locator->open;

	return (struct name_target){ locator->store, open->uid, open->table, open->serial,
				     locator->store->catalog.now_ms - SEAL_INTERVAL_MS };
}

static void add_function(const struct locator *locator, struct function function, const char *name,
			 uint64_t origin)
{
	struct name_target target = target_of(locator);

	drafts_add_function(locator->debug_names->drafts, &target, function, name, origin);
}

void locator_forget(struct locator *locator)
{
	memset(locator->stretches, 0, sizeof(locator->stretches));
	locator->last = locator->stretches;
	locator->is_provisional = false;
}

/* A process that was `stale` at the sample's time had no mappings then, so try its present ones. */
const struct mapping *locator_mapping(const struct locator *locator, uint64_t address)
{
	const struct mapping *mapping = address_space_find(locator->key.space, address);

	if (!mapping && locator->key.is_current)
		mapping = address_space_find(locator->key.process->space, address);
	return mapping;
}

/* @extent lies in object number @object, whose offset 0 is at @base. */
static struct stretch make_stretch(struct extent extent, uint32_t object, uint64_t base)
{
	return (struct stretch){ extent.start, extent.end - extent.start,
				 location_make(object, 0) - base };
}

static struct stretch region_stretch(struct locator *locator, struct object object,
				     uint64_t address, struct extent extent)
{
	object.address = address & -REGION_BYTES;
	extent.start = MAX(extent.start, object.address);
	extent.end = MIN(extent.end - 1, object.address + (REGION_BYTES - 1)) + 1;
	return make_stretch(extent, table_add_object(table_of(locator), &object), object.address);
}

static struct stretch unnamed_kernel_stretch(struct locator *locator, uint64_t address,
					     struct extent extent)
{
	struct object object = { .kind = OBJECT_KERNEL, .path = add_text(locator, "[kernel]") };

	return region_stretch(locator, object, address, extent);
}

static struct stretch kernel_text_stretch(struct locator *locator)
{
	const struct kernel_layout *layout = &locator->kernel->layout;
	struct object object = {
		.kind = OBJECT_KERNEL,
		.path = add_text(locator, "[kernel]"),
		.address = layout->text_start,
		.build_id = layout->build_id,
	};
	struct stretch stretch =
		make_stretch((struct extent){ layout->text_start, layout->text_end },
			     table_add_object(table_of(locator), &object), object.address);

	stretch.symbols = locator->kernel->table;
	return stretch;
}

/* A function of a module or of a BPF program is an object of its own. */
static struct stretch kernel_function_stretch(struct locator *locator,
					      const struct kernel_function *found)
{
	struct object object = { .kind = OBJECT_KERNEL,
				 .address = found->start,
				 .entry = found->serial };
	struct function function = { .size = found->size, .rank = RANK_SYMBOL };
	char name[KERNEL_NAME_SIZE];
	uint32_t number;

	object.path = add_text(locator, kernel_function_name(locator->kernel, found, name));
	number = table_add_object(table_of(locator), &object);
	function.location = location_make(number, 0);
	if (!table_has_function(table_of(locator), &function))
		add_function(locator, function, name, 0);
	return make_stretch((struct extent){ found->start, found->start + found->size }, number,
			    found->start);
}

static struct stretch kernel_stretch(struct locator *locator, uint64_t address)
{
	struct kernel_function function;

	if (!locator->kernel)
		return unnamed_kernel_stretch(locator, address,
					      (struct extent){ UINT64_C(1) << 63, 0 });

	locator->must_wait |= !kernel_symbols_are_ready(locator->kernel, address);
	if (kernel_symbols_in_text(locator->kernel, address))
		return kernel_text_stretch(locator);

	locator->is_provisional = true;
	if (kernel_symbols_find(locator->kernel, address, &function))
		return kernel_function_stretch(locator, &function);
	return unnamed_kernel_stretch(locator, address, (struct extent){ address, address + 1 });
}

uint64_t locator_find_kernel(struct locator *locator, uint64_t address)
{
	if (address_is_kernel(address))
		return locator_find(locator, address);
	return address +
	       unnamed_kernel_stretch(locator, address, (struct extent){ address, address + 1 })
		       .to_location;
}

static struct object memory_object(struct locator *locator, enum object_kind kind)
{
	const struct run *run = locator->key.run;

	return (struct object){
		.kind = kind,
		.scope = scope_of(locator),
		.entry = run->run_ms,
		.pid = run->pid,
		.path = add_text(locator, run->exe),
	};
}

static void add_dump_fact(struct table *table, uint64_t location, const struct map_function *found)
{
	if (found->dump_path)
		table_add_fact(table, (struct fact){ location, found->position, FACT_JITDUMP },
			       found->dump_path);
}

/* Returns the number of @entry's function, or 0 if the entry says that there is no code. */
static uint32_t add_jit_function(struct locator *locator, const struct map_entry *entry)
{
	struct object object = memory_object(locator, OBJECT_JIT);
	struct function function = { .tag = entry->tag,
				     .size = entry->symbol.size,
				     .rank = RANK_PERF_MAP };
	struct table *table = table_of(locator);
	struct map_function found = {};
	uint32_t number;

	object.address = entry->symbol.start;
	object.entry = entry->serial;
	number = set_find(&table->objects, OBJECT_SHAPE, &object);
	if (!number && !map_entry_read(maps_of(locator), entry, &found))
		return 0;

	function.location = location_make(number ?: table_add_object(table, &object), 0);
	if (found.name)
		add_function(locator, function, found.name, origin_make(locator->key.run->uid, 0));
	add_dump_fact(table, function.location, &found);
	return set_find(&table->functions, FUNCTION_SHAPE, &function);
}

static struct stretch jit_stretch(struct locator *locator, const struct map_entry *entry,
				  uint32_t number, struct extent extent)
{
	const struct table *table = table_of(locator);
	const struct function *function = table_function(table, number);
	struct stretch stretch =
		make_stretch(extent, location_object(function->location), entry->symbol.start);

	if (entry->source->has_rules)
		stretch.dumped = entry->symbol;
	stretch.unwinding = skip_prefix(texts_get(&table->names, function->name) ?: "", "py::")
				    ? UNWIND_TRAMPOLINE
				    : UNWIND_BY_FRAME_POINTER;
	return stretch;
}

static struct stretch memory_stretch(struct locator *locator, enum object_kind kind,
				     uint64_t address, struct extent extent)
{
	struct map_entry entry;
	struct stretch stretch;
	uint32_t number;

	if (process_maps_find_entry(maps_of(locator), address, &extent, &entry) &&
	    (number = add_jit_function(locator, &entry)))
		return jit_stretch(locator, &entry, number, extent);

	locator->saw_unnamed = true;
	locator->saw_unnamed_jit |= kind == OBJECT_ANONYMOUS;
	stretch = region_stretch(locator, memory_object(locator, kind), address, extent);
	stretch.unwinding = kind == OBJECT_ANONYMOUS ? UNWIND_BY_FRAME_POINTER : UNWIND_NEVER;
	return stretch;
}

static struct stretch unmapped_stretch(struct locator *locator, uint64_t address)
{
	struct process *process = locator->key.process;
	struct extent extent = { 0, UINT64_C(1) << 63 };

	address_space_narrow_to_gap(locator->key.space, address, &extent.start, &extent.end);
	if (locator->key.is_current) {
		address_space_narrow_to_gap(process->space, address, &extent.start, &extent.end);
		/* A hardware entry may have one end 0, which says nothing about the mappings. */
		if (address && process->table->host->can_scan) {
			process_scan(process, now_ns(CLOCK_MONOTONIC));
			locator->must_wait |= process->scan.active;
			locator->saw_jit_code = locator->is_provisional = true;
		}
	}
	return memory_stretch(locator, OBJECT_UNKNOWN, address, extent);
}

/* The module of @code, if that has turned out to be an ELF file. */
static const struct module *elf_of(const struct code *code)
{
	return code && code->module && code->module->table ? code->module : NULL;
}

/* A file within another goes by both, as in "app.zip!0x5000". */
static uint32_t add_path(struct locator *locator, const struct code *code)
{
	char path[PATH_MAX + 32];

	if (!elf_of(code) || code->module->facts.start == 0)
		return add_text(locator, code->path);
	snprintf(path, sizeof(path), "%s!0x%" PRIx64, code->path, code->module->facts.start);
	return add_text(locator, path);
}

static uint32_t file_object(struct locator *locator, struct code *code)
{
	const struct module *module = code->module;
	struct object object = { .kind = code->kind == CODE_VDSO ? OBJECT_VDSO : OBJECT_FILE,
				 .user = locator->open->uid };

	if (code->table_serial == locator->key.table_serial)
		return code->object;

	object.path = add_path(locator, code);
	object.is_program = streq(code->path, locator->key.run->exe ?: "");
	object.build_id = code->build_id;
	if (module && module->state == MODULE_LOADED && !code->is_foreign) {
		object.device = module->key.device;
		object.inode = module->key.inode;
		object.ctime_ns = module->key.ctime_ns;
		object.build_id = module->facts.clues.build_id;
	}
	memset(object.build_id.bytes + object.build_id.size, 0,
	       BUILD_ID_MAX - object.build_id.size);

	code->object = table_add_object(table_of(locator), &object);
	if (code->object && code->next_lookup_ns == LOOKUP_DONE && !code_is_loading(code))
		code->table_serial = locator->key.table_serial;
	return code->object;
}

/* The offset at which @code starts in its ELF file. */
static uint64_t elf_offset(const struct code *code)
{
	return code->offset - (elf_of(code) ? code->module->facts.start : 0);
}

static struct stretch file_stretch(struct locator *locator, const struct mapping *mapping)
{
	struct code *code = mapping->code;
	const struct module *module = elf_of(code);
	uint64_t base = code->start - elf_offset(code);
	uint32_t object = file_object(locator, code);
	struct stretch stretch =
		make_stretch((struct extent){ mapping->start, mapping->end }, object, base);

	table_add_placement(table_of(locator), (struct placement){ locator->series, object, base });
	stretch.unwinding = UNWIND_BY_TABLE;
	stretch.to_symbols = -base;
	stretch.code = code;
	if (module) {
		stretch.symbols = module->table;
		stretch.rules = module->rules;
		stretch.origin = module_origin(module);
	}
	locator->saw_unnamed |= !module || module->facts.is_stripped;
	return stretch;
}

static struct stretch mapped_stretch(struct locator *locator, const struct mapping *mapping,
				     uint64_t address)
{
	struct extent extent = { mapping->start, mapping->end };
	struct code *code = mapping->code;

	modules_need(locator->modules, locator->key.process, code);
	locator->must_wait |= code_is_loading(code);
	if (code_is_loading(code))
		locator->loading = code;
	locator->is_provisional |= code_is_loading(code) || code->next_lookup_ns != LOOKUP_DONE;

	if (code_is_jit_memory(code)) {
		locator->saw_jit_code = true;
		return memory_stretch(locator, OBJECT_ANONYMOUS, address, extent);
	}
	if (elf_offset(code) > REGION_BYTES ||
	    code->end - code->start > REGION_BYTES - elf_offset(code))
		return memory_stretch(locator, OBJECT_UNKNOWN, address, extent);
	return file_stretch(locator, mapping);
}

struct stretch *locator_add_stretch(struct locator *locator, uint64_t address)
{
	struct stretch *stretch = &locator->stretches[locator->n_added++ % N_STRETCHES];
	const struct mapping *mapping;

	if (address_is_kernel(address))
		*stretch = kernel_stretch(locator, address);
	else if ((mapping = locator_mapping(locator, address)))
		*stretch = mapped_stretch(locator, mapping, address);
	else
		*stretch = unmapped_stretch(locator, address);
	return stretch;
}

/* A word that only looks like a return address must not make perfd read /proc again. */
bool locator_find_rule(uint64_t address, struct rule *ret, void *locator)
{
	const struct stretch *stretch = locator_recall(locator, address);

	if (!stretch && !address_is_kernel(address) && locator_mapping(locator, address))
		stretch = locator_stretch(locator, address);

	if (stretch && stretch->dumped.size > 0 &&
	    dump_find_rule(maps_of(locator)->context, &stretch->dumped, address, ret))
		return true;

	switch (stretch ? stretch->unwinding : UNWIND_NEVER) {
	case UNWIND_BY_TABLE:
		*ret = rule_table_find(stretch->rules, address + stretch->to_symbols);
		return true;
	case UNWIND_BY_FRAME_POINTER:
		*ret = (struct rule){ .kind = RULE_FRAME_POINTER };
		return true;
	case UNWIND_TRAMPOLINE:
		/* The stack pointer is a word lower, but at the first and the last instruction. */
		if (address == stretch->start || address == stretch->start + stretch->size - 1)
			*ret = rule_after_push(0);
		else
			*ret = rule_after_push(8);
		return true;
	default:
		return false;
	}
}

bool table_add_map_function(struct table *table, const struct process_maps *maps, uint64_t address,
			    uint64_t location, uint64_t scope)
{
	struct extent extent = { address - location_offset(location), UINT64_MAX };
	struct function function = { .scope = scope, .rank = RANK_PERF_MAP };
	struct map_entry entry;
	struct map_function found;

	if (!process_maps_find_entry(maps, address, &extent, &entry))
		return false;
	function.location = location - (address - extent.start);
	function.size = extent.end - extent.start;
	function.tag = entry.tag;
	if (table_has_function(table, &function))
		return true;

	if (!map_entry_read(maps, &entry, &found))
		return false;
	table_add_function(table, function, found.name);
	if (extent.start == entry.symbol.start)
		add_dump_fact(table, function.location, &found);
	return true;
}

static void add_symbol(struct locator *locator, const struct stretch *stretch,
		       const struct symbol *symbol)
{
	struct function function = {
		.location = symbol->start - stretch->to_symbols + stretch->to_location,
		.size = symbol->size,
		.rank = RANK_SYMBOL,
	};

	if (!table_has_function(table_of(locator), &function))
		add_function(locator, function, name_text(stretch->symbols->names, symbol->name),
			     stretch->origin);
}

/* Stores the facts of profile/stripped.h about the file, and has its debug file looked for. */
static void note_stripped(struct locator *locator, struct stretch *stretch, uint32_t object)
{
	const struct module *module = stretch->code->module;
	struct table *table = table_of(locator);
	struct stripped_file file = { table_text(table, table_object(table, object)->path) ?: "",
				      module->owner, module->facts.clues, module->facts.layout };

	stretch->need = debug_files_need(&locator->debug_names->files, locator->open->uid, &file,
					 process_target(locator->key.process));
	table_add_stripped_file(table, object, &file);
}

/*
 * Adds the bounds of the code at @offset, which has no symbol, and its name from a debug file.
 * Returns the offsets for which another call would add nothing new; that may be none.
 */
static struct extent add_bounds(struct locator *locator, struct stretch *stretch, uint64_t offset)
{
	uint64_t to_location = stretch->to_location - stretch->to_symbols;
	bool is_stripped = stretch->code->module->facts.is_stripped;
	struct extent bounds;
	bool is_function =
		rule_table_find_function(stretch->rules, offset, &bounds.start, &bounds.end);
	struct function function = { .rank = is_function ? RANK_BOUNDS : RANK_NONE };

	if (bounds.end <= offset || bounds.end > UINT32_MAX || (!is_function && !is_stripped))
		return (struct extent){};
	function.location = bounds.start + to_location;
	function.size = bounds.end - bounds.start;
	table_add_function(table_of(locator), function, NULL);

	if (is_stripped && !EXCHANGE(stretch->has_facts, true))
		note_stripped(locator, stretch, location_object(function.location));
	if (stretch->need && stretch->need->debug_path) {
		struct name_target target = target_of(locator);

		debug_names_add(locator->debug_names->drafts, &target, stretch->need,
				offset + to_location, 1);
		return (struct extent){};
	}
	return bounds;
}

/* Adds bounds, or a perf map's name, for @place, which lies in @gap between @stretch's symbols. */
static void name_without_symbol(struct locator *locator, struct stretch *stretch, uint64_t place,
				struct extent gap)
{
	const struct module *module = elf_of(stretch->code);
	struct extent bounds = module ? add_bounds(locator, stretch, place) : gap;
	uint64_t address = place - stretch->to_symbols;

	if (stretch->code && (!module || module->facts.is_stripped) && maps_of(locator))
		table_add_map_function(table_of(locator), maps_of(locator), address,
				       address + stretch->to_location, scope_of(locator));
	else
		stretch->named =
			(struct extent){ MAX(bounds.start, gap.start), MIN(bounds.end, gap.end) };
}

void locator_name(struct locator *locator, uint64_t address)
{
	struct stretch *stretch = locator_stretch(locator, address);
	uint64_t place = address + stretch->to_symbols;
	struct extent extent = { 0, UINT64_MAX };
	struct symbol symbol = {};

	if (place >= stretch->named.start && place < stretch->named.end)
		return;
	if (stretch->symbols)
		symbol = symbol_table_find(stretch->symbols, place, &extent);
	if (symbol.size > 0) {
		stretch->named = extent;
		add_symbol(locator, stretch, &symbol);
	} else {
		name_without_symbol(locator, stretch, place, extent);
	}
}
