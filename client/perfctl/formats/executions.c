#include "perfctl/formats/executions.h"

static bool as_start(struct arc *arc, const void *unused)
{
	*arc = (struct arc){ arc->end == NOWHERE ? NOWHERE : arc->to, .count = arc->count };
	return arc->from != NOWHERE;
}

static bool as_end(struct arc *arc, const void *unused)
{
	*arc = (struct arc){ arc->end, .count = arc->count };
	return arc->from != NOWHERE;
}

/* Adds up the counts from *@next on that lie before @limit, and moves past them. */
static uint64_t take_before(const struct arcs *arcs, size_t *next, uint64_t limit)
{
	uint64_t count = 0;

	while (*next < arcs->n && arcs->items[*next].from < limit)
		count += arcs->items[(*next)++].count;
	return count;
}

int executions_visit(const struct profile_data *data,
		     int (*visit)(void *context, const struct execution *execution), void *context)
{
	CLEANUP(arcs_deinit) struct arcs starts = {};
	CLEANUP(arcs_deinit) struct arcs ends = {};
	struct instruction instruction;
	struct execution now = { .instruction = &instruction };
	size_t start = 0, end = 0;
	int r = arcs_project(&data->branches, as_start, NULL, &starts)
			?: arcs_project(&data->branches, as_end, NULL, &ends);

	while (r == 0 && end < ends.n) {
		uint64_t next_start = start < starts.n ? starts.items[start].from : NOWHERE;
		bool is_code;

		if (now.count == 0 && next_start == NOWHERE)
			break;
		now.offset = now.count == 0 ? next_start : MIN(now.offset, next_start);
		is_code = image_decode(&data->image, now.offset, &instruction);
		if (!is_code)
			instruction.size = 1;

		now.count += take_before(&starts, &start, now.offset + 1);
		now.n_taken = take_before(&ends, &end, now.offset + 1);
		r = is_code ? visit(context, &now) : 0;
		now.count -= now.n_taken;
		now.offset += instruction.size;
	}
	return r;
}
