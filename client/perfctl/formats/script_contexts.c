/*
 * Branches with their call stacks, for llvm-profgen's context-sensitive profiles.
 *
 * It wants a call stack and the branches that led there, which it replays backward. perfd has
 * counts of a branch, the run after it and the callers of that run. So each count becomes a sample
 * of two branches: that one, and a made-up one that ends the run. profgen counts no branch that
 * leaves the binary, so that is where the made-up one goes. A return cannot, as the run would lose
 * its callers; it goes to its real caller, and profgen makes nothing of a return's count.
 */
#include <inttypes.h>

#include "perfctl/formats/script.h"

/* A compiler inlines no deeper than this, and the text grows with every frame. */
#define CONTEXT_DEPTH_MAX 16

/* A list of return addresses, innermost first. */
struct caller {
	uint64_t offset;
	uint64_t outer; /* A number in `callers`, or 0. */
};

struct counted {
	uint64_t from;
	uint64_t to;
	uint64_t end;
	uint64_t caller;

	uint64_t count;
};

#define CALLER_SHAPE SHAPE(struct caller, sizeof(struct caller))
#define COUNTED_SHAPE SHAPE(struct counted, offsetof(struct counted, count))

struct contexts {
	const struct profile_data *data;
	struct set callers;
	struct set rows;
	/* For each frame of the table: 1 + its number in `callers`, or 0 until it is needed. */
	uint32_t *by_frame;
};

static void contexts_deinit(struct contexts *contexts)
{
	set_deinit(&contexts->callers);
	set_deinit(&contexts->rows);
	free(contexts->by_frame);
}

/* profgen cuts a stack at another binary's frame. Returns a number in `callers`, or -ENOMEM. */
static int64_t add_callers(struct contexts *contexts, uint32_t frame, int depth)
{
	const struct table *table = profile_data_table(contexts->data);
	uint64_t site = frame && depth > 0 ? profile_data_offset(contexts->data,
								 table_frame_location(table, frame))
					   : NOWHERE;
	int64_t outer;

	if (site == NOWHERE)
		return 0;
	outer = add_callers(contexts, table_frame(table, frame)->parent, depth - 1);
	if (outer < 0)
		return outer;
	return (int64_t)set_add(&contexts->callers, CALLER_SHAPE,
				&(struct caller){ site + 1, outer })
		       ?: -ENOMEM;
}

static int add_row(struct contexts *contexts, const struct edge *edge, uint64_t count)
{
	uint32_t *known = &contexts->by_frame[edge->context], number;
	struct arc arc;

	/* A PLT stub is no function, and profgen takes it for another binary's. */
	if (!profile_data_arc(contexts->data, edge, &arc) || arc.end == NOWHERE ||
	    !binary_function_at(contexts->data->image.binary, arc.to))
		return 0;
	if (!*known) {
		int64_t caller = add_callers(contexts, edge->context, CONTEXT_DEPTH_MAX);

		if (caller < 0)
			return -ENOMEM;
		*known = 1 + caller;
	}
	number = set_add(&contexts->rows, COUNTED_SHAPE,
			 &(struct counted){ arc.from, arc.to, arc.end, *known - 1 });
	if (number == 0)
		return -ENOMEM;
	((struct counted *)contexts->rows.items)[number].count += count;
	return 0;
}

static const struct caller *caller_at(const struct contexts *contexts, uint64_t number)
{
	return number ? (const struct caller *)contexts->callers.items + number : NULL;
}

static void write_frame(const struct profile_data *data, uint64_t offset, FILE *file)
{
	fprintf(file, "\t%" PRIx64 "\n", script_address(data, offset));
}

/*
 * The leaf is written as lying elsewhere even after a return. profgen drops a sample whose leaf is
 * near a function's start or end, and otherwise replaces the leaf with the last branch's target.
 */
static void write_row(const struct contexts *contexts, const struct counted *row, FILE *file)
{
	const struct profile_data *data = contexts->data;
	const struct caller *caller = caller_at(contexts, row->caller);
	struct instruction last = {};
	uint64_t target = NOWHERE;

	image_decode(&data->image, row->end, &last);
	fprintf(file, "%" PRIu64 "\n", row->count);
	write_frame(data, NOWHERE, file);
	if (instruction_is_call(&last)) {
		write_frame(data, row->end + last.size, file);
	} else if (last.flow == FLOW_STOP && caller) {
		target = caller->offset;
		caller = caller_at(contexts, caller->outer);
	}
	for (; caller; caller = caller_at(contexts, caller->outer))
		write_frame(data, caller->offset, file);
	fprintf(file, " 0x%" PRIx64 "/0x%" PRIx64 "/P/-/-/0 0x%" PRIx64 "/0x%" PRIx64 "/P/-/-/0\n",
		script_address(data, row->end), script_address(data, target),
		script_address(data, row->from), script_address(data, row->to));
}

int script_write_contexts(const struct profile_data *data, FILE *file)
{
	const struct profile *profile = &data->breakdown.profile;
	CLEANUP(contexts_deinit)
	struct contexts contexts = { data, .by_frame = calloc(profile->table->frames.n,
							      sizeof(uint32_t)) };

	if (!contexts.by_frame)
		return -ENOMEM;
	FOR_EACH_ROW (&profile->edges, row)
		if (add_row(&contexts, table_edge(profile->table, row->id), row->count) < 0)
			return -ENOMEM;

	script_write_mappings(data, file);
	for (uint32_t i = 1; i < contexts.rows.n; i++)
		write_row(&contexts, (const struct counted *)contexts.rows.items + i, file);
	return 0;
}
