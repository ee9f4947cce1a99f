/*
 * A step function from a file's offsets to numbers, in about 4 bytes a step. Steps come in groups,
 * which are found by binary search. A group is varints: its first value, and then pairs of the
 * distance to the next step and that step's value.
 */
#pragma once

#include "base/buffer.h"

struct step_group {
	uint32_t offset;   /* At which its first value starts to hold. */
	uint32_t position; /* Of its varints. */
};

struct steps {
	const struct step_group *groups;
	const uint8_t *bytes;
	uint32_t n_groups;
	uint32_t n_bytes;
};

struct step {
	uint64_t start;
	uint64_t end;
	uint64_t value;
};

/* Whether a look-up stays within @steps, and is quick. */
bool steps_are_sound(const struct steps *steps);

/* Before the first step, the value is 0. */
struct step steps_find(const struct steps *steps, uint64_t offset);

struct step_writer {
	struct buffer groups;
	struct buffer bytes;
	uint32_t n_steps;
	uint32_t last_offset;
};

void step_writer_deinit(struct step_writer *writer);

/* Offsets must not descend. */
void step_writer_add(struct step_writer *writer, uint32_t offset, uint32_t value);
