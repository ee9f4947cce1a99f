/* Fills in estimated mispredictions where no hardware has measured them. */
#pragma once

#include "perfctl/formats/profile_data.h"

/*
 * Sets `n_mispredicted` in the branches of @data, once it is focused. The formats have no place for
 * a branch that was not taken, so its taken arcs share all the misses of an instruction.
 *
 * Returns 1 if there are mispredictions, measured or estimated; 0 without evidence; or -ENOMEM.
 */
int miss_estimates_fill_in(struct profile_data *data);
