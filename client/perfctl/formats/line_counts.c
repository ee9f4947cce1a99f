#include "perfctl/formats/line_counts.h"

#include "perfctl/formats/executions.h"
#include "perfctl/binary/inlines.h"

#define INSTANCE_SHAPE SHAPE(struct instance, offsetof(struct instance, n_entries))
#define LINE_SHAPE SHAPE(struct line_count, offsetof(struct line_count, count))
#define TARGET_SHAPE SHAPE(struct call_target, offsetof(struct call_target, count))

#define POSITION_BITS 16

struct builder {
	struct line_counts *counts;
	const struct image *image;
	struct inlines inlines;
	bool has_discriminators;
	bool failed;
};

static void builder_deinit(struct builder *builder)
{
	inlines_deinit(&builder->inlines);
}

/* GCC knows a clone, such as parse.isra.0 or parse.cold, by the name of its original. */
static uint32_t add_name(struct builder *builder, const char *symbol)
{
	CLEANUP(freep) char *name = strndup(symbol, strcspn(symbol + (*symbol == '.'), "."));
	uint64_t id = texts_add(&builder->counts->texts, name);
	uint32_t number = id ? set_add(&builder->counts->names, WORD_SHAPE, &id) : 0;

	builder->failed |= !name || (*name && !number);
	return number;
}

static uint32_t add_instance(struct builder *builder, uint32_t parent, uint32_t position,
			     uint32_t name)
{
	struct line_counts *counts = builder->counts;
	uint32_t n_before = counts->instances.n;
	uint32_t number = name ? set_add(&counts->instances, INSTANCE_SHAPE,
					 &(struct instance){ parent, position, name })
			       : 0;

	builder->failed |= name && !number;
	if (number == n_before)
		line_counts_instance(counts, number)->next_sibling =
			EXCHANGE(line_counts_instance(counts, parent)->first_child, number);
	return number;
}

static uint32_t position_of(const struct builder *builder, const struct inline_frame *frame)
{
	return (frame->line - frame->start_line) << POSITION_BITS |
	       (builder->has_discriminators ? (uint16_t)frame->discriminator : 0);
}

/* Returns the number of the line at @offset, which lies in @function; or 0. */
static uint32_t add_line(struct builder *builder, const struct binary_function *function,
			 uint64_t offset)
{
	struct line_counts *counts = builder->counts;
	struct inline_frame frames[INLINE_DEPTH_MAX];
	int n = inlines_find(&builder->inlines, image_address(builder->image, offset), frames);
	uint32_t instance, number, n_before = counts->lines.n;

	builder->failed |= n < 0;
	if (n <= 0 || frames[0].line == 0 || frames[0].start_line == 0)
		return 0;

	instance = add_instance(builder, 0, 0, add_name(builder, function->name));
	for (int i = n - 1; instance && i > 0; i--) {
		const struct inline_frame *call = &frames[i], *callee = &frames[i - 1];
		uint32_t name = add_name(builder, callee->linkage_name ?: callee->name ?: "");

		/* Skips a NAME.part that GCC inlined again: a call to itself on the first line. */
		if (name != line_counts_instance(counts, instance)->name ||
		    call->line != call->start_line)
			instance =
				add_instance(builder, instance, position_of(builder, call), name);
	}
	if (!instance)
		return 0;

	number = set_add(&counts->lines, LINE_SHAPE,
			 &(struct line_count){ instance, position_of(builder, &frames[0]) });
	builder->failed |= !number;
	if (number == n_before)
		line_counts_line(counts, number)->next =
			EXCHANGE(line_counts_instance(counts, instance)->first_line, number);
	return number;
}

static int count_instruction(void *context, const struct execution *execution)
{
	struct builder *builder = context;
	const struct binary_function *function =
		binary_function_at(builder->image->binary, execution->offset);
	uint32_t number = function && !execution->instruction->is_padding
				  ? add_line(builder, function, execution->offset)
				  : 0;
	struct line_count *line = line_counts_line(builder->counts, number);

	if (number && EXCHANGE(line->copy, function) != function)
		line->count_in_copy = 0;
	if (number && execution->count > line->count_in_copy)
		line->count += execution->count - EXCHANGE(line->count_in_copy, execution->count);
	return builder->failed ? -ENOMEM : 0;
}

static void count_target(struct builder *builder, const struct binary_function *caller,
			 const struct arc *call, uint32_t name)
{
	struct line_counts *counts = builder->counts;
	uint32_t line = add_line(builder, caller, call->from), n_before = counts->targets.n;
	uint32_t number =
		line ? set_add(&counts->targets, TARGET_SHAPE, &(struct call_target){ line, name })
		     : 0;

	builder->failed |= line && !number;
	if (number == n_before)
		line_counts_target(counts, number)->next =
			EXCHANGE(line_counts_line(counts, line)->first_target, number);
	if (number)
		line_counts_target(counts, number)->count += call->count;
}

static void count_call(struct builder *builder, const struct arc *edge)
{
	const struct binary *binary = builder->image->binary;
	const struct binary_function *callee = binary_function_at(binary, edge->to);
	const struct binary_function *caller = binary_function_at(binary, edge->from);
	struct instruction call = {};
	uint32_t name, instance;

	if (!callee || callee->offset != edge->to || strstr(callee->name, ".part.") ||
	    strstr(callee->name, ".cold"))
		return;
	if (caller && image_decode(builder->image, edge->from, &call) && caller == callee &&
	    !instruction_is_call(&call))
		return;

	name = add_name(builder, callee->name);
	instance = add_instance(builder, 0, 0, name);
	if (instance)
		line_counts_instance(builder->counts, instance)->n_entries += edge->count;
	if (instance && caller && !call.target)
		count_target(builder, caller, edge, name);
}

int line_counts_init(struct line_counts *counts, const struct profile_data *data,
		     bool has_discriminators)
{
	CLEANUP(builder_deinit)
	struct builder builder = { counts, &data->image, .has_discriminators = has_discriminators };
	int r;

	*counts = (struct line_counts){};
	r = set_reserve(&counts->instances, INSTANCE_SHAPE, 1)
		    ?: set_reserve(&counts->lines, LINE_SHAPE, 1)
		    ?: set_reserve(&counts->targets, TARGET_SHAPE, 1)
		    ?: set_reserve(&counts->names, WORD_SHAPE, 1)
		    ?: inlines_init(&builder.inlines, &data->image)
		    ?: executions_visit(data, count_instruction, &builder);
	if (r < 0)
		return r;
	FOR_EACH_ARC (&data->branches, edge)
		count_call(&builder, edge);
	return builder.failed ? -ENOMEM : 0;
}

void line_counts_deinit(struct line_counts *counts)
{
	set_deinit(&counts->instances);
	set_deinit(&counts->lines);
	set_deinit(&counts->targets);
	set_deinit(&counts->names);
	texts_deinit(&counts->texts);
}
