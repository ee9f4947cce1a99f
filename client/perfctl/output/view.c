#include "perfctl/output/view.h"

#include <inttypes.h>
#include <math.h>

#include "perfctl/function.h"
#include "perfctl/output/mix.h"
#include "perfctl/output/show.h"
#include "perfctl/selection.h"
#include "protocol.h"

static double number(const struct view_cell *cell, const char *field)
{
	return field_number(cell->row, field);
}

static char *format_number(const struct view_cell *cell)
{
	return strdup(show_number(number(cell, cell->field)).text);
}

static char *format_count(const struct view_cell *cell)
{
	return strdup(show_count(number(cell, cell->field)).text);
}

static char *format_text(const struct view_cell *cell)
{
	return strdup(field_string(cell->row, cell->field) ?: "-");
}

static char *format_name(const struct view_cell *cell)
{
	return show_text("%s%s", field_string(cell->row, cell->field) ?: "[unknown]",
			 field_bool(cell->row, "exited") ? " (exited)" : "");
}

static char *format_group(const struct view_cell *cell)
{
	const char *name = field_string(cell->row, "name");

	if (name && streq(field_string(cell->reply, "by") ?: "", "uid"))
		return strdup(show_user(strtoul(name, NULL, 10)).text);
	return strdup(name ?: SELECTION_NONE);
}

static char *format_function(const struct view_cell *cell)
{
	return function_spell(cell->row);
}

static char *format_frame(const struct view_cell *cell)
{
	CLEANUP(freep) char *name = function_spell(field_get(cell->row, "label"));

	return name ? show_text("%s%s", field_string(cell->row, "indent") ?: "", name) : NULL;
}

static char *format_time(const struct view_cell *cell)
{
	json_object *time = field_get(cell->row, cell->field);

	return strdup(time ? show_time(field_u64(time, "")).text : "-");
}

static char *format_duration(const struct view_cell *cell)
{
	return strdup(show_duration(number(cell, cell->field)).text);
}

static char *format_fraction(const struct view_cell *cell)
{
	return strdup(show_percent(number(cell, cell->field), 1).text);
}

static char *format_cpu_rate(const struct view_cell *cell)
{
	double window_ns = field_number(cell->reply, "window_ms") * NS_PER_MS;

	return strdup(show_percent(number(cell, "cpu_ns"), window_ns).text);
}

static double all_samples(json_object *object)
{
	return field_number(object, "samples") + field_number(object, "kernel_samples");
}

static char *format_samples(const struct view_cell *cell)
{
	return strdup(show_count(all_samples(cell->row)).text);
}

static char *format_sample_share(const struct view_cell *cell)
{
	return strdup(show_percent(all_samples(cell->row), all_samples(cell->reply)).text);
}

static char *format_share(const struct view_cell *cell)
{
	return strdup(show_percent(number(cell, cell->field), all_samples(cell->reply)).text);
}

static char *format_class(const struct view_cell *cell)
{
	json_object *branches = field_get(cell->row, "branches");

	return strdup(
		show_percent(mix_class_count(branches, cell->class), mix_typed(branches)).text);
}

static char *format_misses(const struct view_cell *cell)
{
	return strdup(
		show_percent(number(cell, "branches.mispredicted"), number(cell, "branches.total"))
			.text);
}

static char *format_bar(const struct view_cell *cell)
{
	return strdup("");
}

static char *format_edge_share(const struct view_cell *cell)
{
	double total = field_number(cell->reply, "total.total");

	return strdup(show_percent(number(cell, "count"), total).text);
}

static char *format_taken(const struct view_cell *cell)
{
	double not_taken = field_get(cell->row, "not_taken") ? number(cell, "not_taken") : 0;

	return strdup(
		show_percent(number(cell, "count"), number(cell, "site_count") + not_taken).text);
}

static char *format_edge_misses(const struct view_cell *cell)
{
	return strdup(show_percent(number(cell, "mispredicted"), number(cell, "count")).text);
}

static char *format_edge_cycles(const struct view_cell *cell)
{
	return strdup(show_count(number(cell, "cycles") / number(cell, "count")).text);
}

static json_object *end_field(const struct view_cell *cell, const char *suffix)
{
	char key[32];

	snprintf(key, sizeof(key), "%s_%s", cell->field, suffix);
	return field_get(cell->row, key);
}

/* One end of an edge: function+offset, else module+offset, else its address. */
static char *format_place(const struct view_cell *cell)
{
	const char *function = field_string(end_field(cell, "function"), "");
	const char *module = field_string(end_field(cell, "module"), "");
	json_object *offset = end_field(cell, "offset");

	if (function && field_u64(offset, "") == 0)
		return strdup(function);
	if (offset && (function || module))
		return show_text("%s+0x%" PRIx64, function ?: module, field_u64(offset, ""));
	return format_text(cell);
}

/* A target within the source's own function is only an offset, which leaves room for the name. */
static char *format_target(const struct view_cell *cell)
{
	json_object *row = cell->row;

	if (field_get(row, "to_function") &&
	    json_object_equal(field_get(row, "from_function"), field_get(row, "to_function")) &&
	    json_object_equal(field_get(row, "from_module"), field_get(row, "to_module")))
		return show_text("+0x%" PRIx64, field_u64(row, "to_offset"));
	return format_place(cell);
}

#define NUMBER(title_, format_, ...) \
	{ \
		.title = title_, .style = LISTING_NUMBER, .format = format_, __VA_ARGS__ \
	}
#define TEXT(title_, format_, ...) \
	{ \
		.title = title_, .style = LISTING_TEXT, .format = format_, __VA_ARGS__ \
	}
#define NAME(title_, format_, ...) \
	{ \
		.title = title_, .style = LISTING_NAME, .format = format_, __VA_ARGS__ \
	}
#define CLASS(name, needs_) \
	NUMBER(#name, format_class, .is_class = true, .class = MIX_##name, \
	       .needs = VIEW_TYPES | (needs_))

/* The columns for a row's branch statistics. JUMP and RET also need the traits @lesser. */
#define BRANCH_COLUMNS(lesser) \
	NUMBER("BRANCHES", format_count, .field = "branches.total", .needs = VIEW_BRANCHES, \
	       .sort = "branches"), \
		CLASS(COND, 0), CLASS(JUMP, lesser), CLASS(CALL, 0), CLASS(IND, 0), \
		CLASS(RET, lesser), NUMBER("MISS", format_misses, .needs = VIEW_MISSES), \
		NUMBER("EST.LOSS", format_duration, .field = "branches.miss_cost_ns", \
		       .needs = VIEW_MISS_COSTS | VIEW_WIDE, .sort = "unpredictable"), \
		TEXT("MIX", format_bar, .needs = VIEW_BAR | VIEW_TYPES)

#define PROCESS_COLUMNS \
	NUMBER("CPU", format_cpu_rate, .needs = VIEW_RATES, .sort = "cpu_ns"), \
		NUMBER("TIME", format_duration, .field = "cpu_ns", .needs = VIEW_TOTALS, \
		       .sort = "cpu_ns"), \
		NUMBER("SAMPLES", format_count, .field = "samples", .sort = "samples"), \
		NUMBER("KERNEL", format_count, .field = "kernel_samples", .needs = VIEW_WIDE, \
		       .sort = "kernel_samples"), \
		BRANCH_COLUMNS(0)

const struct view view_processes = {
	.path = PERFD_PATH_PROCESSES,
	.rows = "processes",
	.key = { "pid", "start_time_ms", "run" },
	.sorts = { "cpu_ns", "samples", "kernel_samples", "branches", "unpredictable", "comm", "pid" },
	.columns = {
		NUMBER("PID", format_number, .field = "pid", .sort = "pid"),
		PROCESS_COLUMNS,
		NAME("COMMAND", format_name, .field = "comm", .sort = "comm"),
	},
};

const struct view view_runs = {
	.rows = "processes",
	.columns = {
		NUMBER("RUN", format_number, .field = "run"),
		TEXT("STARTED", format_time, .field = "run"),
		NUMBER("TIME", format_duration, .field = "cpu_ns"),
		NUMBER("SAMPLES", format_count, .field = "samples"),
		NAME("COMMAND", format_name, .field = "comm"),
	},
};

const struct view view_groups = {
	.path = PERFD_PATH_GROUPS,
	.rows = "groups",
	.key = { "name" },
	.sorts = { "cpu_ns", "samples", "kernel_samples", "branches", "unpredictable", "name", "processes" },
	.columns = {
		NUMBER("PROCS", format_count, .field = "processes", .sort = "processes"),
		PROCESS_COLUMNS,
		NAME("NAME", format_group, .sort = "name"),
	},
};

const struct view view_functions = {
	.path = PERFD_PATH_FUNCTIONS,
	.rows = "functions",
	.key = { "name", "module", "offset" },
	.sorts = { "samples", "total_samples", "branches", "unpredictable", "name" },
	.columns = {
		NUMBER("SHARE", format_sample_share, .sort = "samples"),
		NUMBER("SAMPLES", format_samples, .sort = "samples"),
		NUMBER("TOTAL", format_share, .field = "total_samples", .sort = "total_samples"),
		BRANCH_COLUMNS(VIEW_WIDE),
		NAME("MODULE", format_text, .field = "module", .is_minor = true),
		NAME("FUNCTION", format_function, .sort = "name"),
	},
};

const struct view view_stacks = {
	.path = PERFD_PATH_STACKS,
	.rows = "frames",
	.key = { "label", "indent" },
	.columns = {
		NUMBER("TOTAL", format_share, .field = "total_samples"),
		NUMBER("SELF", format_share, .field = "samples", .needs = VIEW_SELF),
		NUMBER("SAMPLES", format_count, .field = "total_samples"),
		NAME("MODULE", format_text, .field = "label.module", .is_minor = true),
		NAME("FUNCTION", format_frame),
	},
};

const struct view view_branches = {
	.path = PERFD_PATH_BRANCHES,
	.rows = "branches",
	.key = { "from", "to", "from_module" },
	.sorts = { "count", "unpredictable", "from" },
	.columns = {
		NUMBER("SHARE", format_edge_share, .sort = "count"),
		NUMBER("COUNT", format_count, .field = "count", .sort = "count"),
		NUMBER("TAKEN", format_taken, .needs = VIEW_NOT_TAKEN, .sort = "unpredictable"),
		NUMBER("MISS", format_edge_misses, .needs = VIEW_MISSES, .sort = "unpredictable"),
		NUMBER("EST.MISS", format_fraction, .field = "miss_estimate", .needs = VIEW_MISS_ESTIMATES),
		NUMBER("EST.LOSS", format_duration, .field = "miss_cost_ns", .needs = VIEW_MISS_COSTS, .sort = "unpredictable"),
		NUMBER("CYCLES", format_edge_cycles, .needs = VIEW_CYCLES, .sort = "cycles"),
		TEXT("TYPE", format_text, .field = "type", .needs = VIEW_TYPES),
		TEXT("ADDRESS", format_text, .field = "from", .needs = VIEW_ADDRESSES),
		TEXT("TARGET", format_text, .field = "to", .needs = VIEW_ADDRESSES),
		NAME("FROM", format_place, .field = "from", .sort = "from"),
		NAME("TO", format_target, .field = "to"),
	},
};

unsigned view_traits(json_object *reply)
{
	static const struct {
		const char *field;
		unsigned trait;
	} measures[] = {
		{ "mispredicted", VIEW_MISSES },
		{ "cycles", VIEW_CYCLES },
		{ "cond_not_taken", VIEW_NOT_TAKEN },
		{ "miss_cost_ns", VIEW_MISS_COSTS },
	};
	json_object *total = field_get(reply, "total"), *edge;
	bool untyped = field_u64(total, "total") > 0 && mix_typed(total) == 0;
	unsigned traits = 0;

	if (mix_is_measured(total))
		traits = VIEW_BRANCHES | (untyped ? 0 : VIEW_TYPES);
	for (size_t i = 0; i < ARRAY_SIZE(measures); i++)
		if (field_get(total, measures[i].field))
			traits |= measures[i].trait;
	for (size_t i = 0; (edge = field_item(reply, "branches", i)); i++)
		if (field_get(edge, "miss_estimate"))
			traits |= VIEW_MISS_ESTIMATES;
	return traits;
}
