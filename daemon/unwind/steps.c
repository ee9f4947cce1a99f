#include "unwind/steps.h"

#include "base/bytes.h"
#include "base/search.h"

#define STEPS_PER_GROUP 24

static uint64_t group_end(const struct steps *steps, size_t index)
{
	return index + 1 < steps->n_groups ? steps->groups[index + 1].position : steps->n_bytes;
}

bool steps_are_sound(const struct steps *steps)
{
	for (size_t i = 0; i < steps->n_groups; i++)
		if (group_end(steps, i) - steps->groups[i].position >
		    STEPS_PER_GROUP * 2 * VARINT_MAX_BYTES)
			return false;
	return true;
}

struct step steps_find(const struct steps *steps, uint64_t offset)
{
	const struct step_group *groups = steps->groups;
	struct step step = { .end = UINT32_MAX };
	struct bytes in;
	size_t i;

	if (steps->n_groups == 0 || offset < groups[0].offset) {
		step.end = steps->n_groups ? groups[0].offset : step.end;
		return step;
	}
	i = LAST_AT_MOST(groups, steps->n_groups, offset, offset) - groups;

	in = (struct bytes){ steps->bytes + groups[i].position,
			     group_end(steps, i) - groups[i].position };
	for (step.start = groups[i].offset;; step.start = step.end) {
		step.value = bytes_varint(&in);
		if (in.left == 0)
			break;
		step.end = step.start + (uint32_t)bytes_varint(&in);
		if (step.end > offset)
			return step;
	}
	step.end = i + 1 < steps->n_groups ? groups[i + 1].offset : UINT32_MAX;
	return step;
}

void step_writer_deinit(struct step_writer *writer)
{
	buffer_deinit(&writer->groups);
	buffer_deinit(&writer->bytes);
}

void step_writer_add(struct step_writer *writer, uint32_t offset, uint32_t value)
{
	uint8_t *room = buffer_room(&writer->bytes, 2 * VARINT_MAX_BYTES);

	if (!room)
		return;
	if (writer->n_steps++ % STEPS_PER_GROUP == 0)
		buffer_append(&writer->groups, &(struct step_group){ offset, writer->bytes.size },
			      sizeof(struct step_group));
	else
		room = varint_put(room, offset - writer->last_offset);
	writer->bytes.size = varint_put(room, value) - writer->bytes.bytes;
	writer->bytes.failed |= writer->groups.failed;
	writer->last_offset = offset;
}
