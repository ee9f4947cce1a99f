#include "resolve/locator.h"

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

void locator_forget(struct locator *locator)
{
	memset(locator->stretches, 0, sizeof(locator->stretches));
	locator->last = locator->stretches;
	locator->is_provisional = false;
}

/* The mappings of a process that was stale at the sample's time are known only now. */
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
	char name[NAME_MAX_BYTES];
	uint32_t number;

	object.path = add_text(locator, kernel_function_name(locator->kernel, found, name));
	number = table_add_object(table_of(locator), &object);
	function.location = location_make(number, 0);
	table_add_function(table_of(locator), function, name);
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

/* Returns the number of @entry's function, or 0 if the entry says that there is no code. */
static uint32_t add_jit_function(struct locator *locator, const struct map_entry *entry)
{
	struct object object = memory_object(locator, OBJECT_JIT);
	struct function function = { .tag = entry->tag,
				     .size = entry->symbol.size,
				     .rank = RANK_PERF_MAP };
	struct table *table = table_of(locator);
	const char *name = NULL;
	uint32_t number;

	object.address = entry->symbol.start;
	object.entry = entry->serial;
	number = set_find(&table->objects, OBJECT_SHAPE, &object);
	if (!number && !(name = map_entry_name(maps_of(locator), entry)))
		return 0;

	function.location = location_make(number ?: table_add_object(table, &object), 0);
	if (name)
		table_add_function(table, function, name);
	return set_find(&table->functions, FUNCTION_SHAPE, &function);
}

static struct stretch memory_stretch(struct locator *locator, enum object_kind kind,
				     uint64_t address, struct extent extent)
{
	const struct table *table = table_of(locator);
	struct map_entry entry;
	struct stretch stretch;
	uint32_t number;

	if (process_maps_find_entry(maps_of(locator), address, &extent, &entry) &&
	    (number = add_jit_function(locator, &entry))) {
		const struct function *function = table_function(table, number);
		bool is_python =
			skip_prefix(texts_get(&table->names, function->name) ?: "", "py::");

		stretch = make_stretch(extent, location_object(function->location),
				       entry.symbol.start);
		stretch.unwinding = is_python ? UNWIND_TRAMPOLINE : UNWIND_BY_FRAME_POINTER;
		return stretch;
	}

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

static uint32_t file_object(struct locator *locator, struct code *code)
{
	const struct module *module = code->module;
	struct object object = { .kind = code->kind == CODE_VDSO ? OBJECT_VDSO : OBJECT_FILE };

	if (code->table_serial == locator->key.table_serial)
		return code->object;

	object.path = add_text(locator, code->path);
	object.is_program = streq(code->path, locator->key.run->exe ?: "");
	object.build_id = code->build_id;
	if (module && module->state == MODULE_LOADED && !code->is_foreign) {
		object.device = module->key.device;
		object.inode = module->key.inode;
		object.ctime_ns = module->key.ctime_ns;
		object.build_id = module->build_id;
	}
	memset(object.build_id.bytes + object.build_id.size, 0,
	       BUILD_ID_MAX - object.build_id.size);

	code->object = table_add_object(table_of(locator), &object);
	if (code->object && code->next_lookup_ns == LOOKUP_DONE && !code_is_loading(code))
		code->table_serial = locator->key.table_serial;
	return code->object;
}

static struct stretch file_stretch(struct locator *locator, const struct mapping *mapping)
{
	struct code *code = mapping->code;
	uint64_t base = code->start - code->offset;
	uint32_t object = file_object(locator, code);
	struct stretch stretch =
		make_stretch((struct extent){ mapping->start, mapping->end }, object, base);

	table_add_placement(table_of(locator), (struct placement){ locator->series, object, base });
	stretch.symbols = code->module ? code->module->table : NULL;
	stretch.rules = code->module ? code->module->rules : NULL;
	stretch.unwinding = UNWIND_BY_TABLE;
	stretch.to_symbols = -base;
	stretch.is_stripped = !stretch.symbols || code->module->is_stripped;
	locator->saw_unnamed |= stretch.is_stripped;
	return stretch;
}

static struct stretch mapped_stretch(struct locator *locator, const struct mapping *mapping,
				     uint64_t address)
{
	struct extent extent = { mapping->start, mapping->end };
	struct code *code = mapping->code;

	modules_need(locator->modules, locator->key.process, code);
	locator->must_wait |= code_is_loading(code);
	locator->is_provisional |= code_is_loading(code) || code->next_lookup_ns != LOOKUP_DONE;

	if (code_is_jit_memory(code)) {
		locator->saw_jit_code = true;
		return memory_stretch(locator, OBJECT_ANONYMOUS, address, extent);
	}
	if (code->offset > REGION_BYTES || code->end - code->start > REGION_BYTES - code->offset)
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

	switch (stretch ? stretch->unwinding : UNWIND_NEVER) {
	case UNWIND_BY_TABLE:
		*ret = rule_table_find(stretch->rules, address + stretch->to_symbols);
		return true;
	case UNWIND_BY_FRAME_POINTER:
		*ret = (struct rule){ .kind = RULE_FRAME_POINTER };
		return true;
	case UNWIND_TRAMPOLINE:
		/* Its first instruction lowers the stack pointer by a word, and the one before its
		 * last raises it. */
		*ret = rule_after_push(address == stretch->start ||
						       address == stretch->start + stretch->size - 1
					       ? 0
					       : 8);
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
	const char *name;

	if (!process_maps_find_entry(maps, address, &extent, &entry))
		return false;
	function.location = location - (address - extent.start);
	function.size = extent.end - extent.start;
	function.tag = entry.tag;
	if (table_has_function(table, &function))
		return true;

	name = map_entry_name(maps, &entry);
	if (name)
		table_add_function(table, function, name);
	return name;
}

static void add_symbol(struct table *table, const struct stretch *stretch,
		       const struct symbol *symbol)
{
	struct function function = {
		.location = symbol->start - stretch->to_symbols + stretch->to_location,
		.size = symbol->size,
		.rank = RANK_SYMBOL,
	};

	if (!table_has_function(table, &function))
		table_add_function(table, function,
				   name_text(stretch->symbols->names, symbol->name));
}

void locator_name(struct locator *locator, uint64_t address)
{
	struct stretch *stretch = locator_stretch(locator, address);
	uint64_t place = address + stretch->to_symbols;
	const struct symbol *symbol;

	if (place >= stretch->named.start && place < stretch->named.end)
		return;
	symbol = stretch->symbols ? symbol_table_find(stretch->symbols, place) : NULL;
	if (symbol) {
		stretch->named = (struct extent){ symbol->start, symbol_end(symbol) };
		add_symbol(table_of(locator), stretch, symbol);
	} else if (stretch->is_stripped && maps_of(locator)) {
		table_add_map_function(table_of(locator), maps_of(locator), address,
				       address + stretch->to_location, scope_of(locator));
	}
}
