/*
 * Adds up a replay's equal samples and branches before they reach the sink.
 *
 * A program takes the same few thousand branches again and again. Counting them here takes one
 * look-up each, and the sink's far greater work is then done once for many. A process's sums are
 * passed on before anything changes what they mean: its mappings, its life, or the second.
 */
#pragma once

#include "source/sink.h"
#include "util.h"

struct digest;

int digest_new(const struct sink *target, struct digest **ret);
void digest_free(struct digest *digest);
DEFINE_CLEANUP(struct digest *, digest_free)

/* Takes samples without stamps. Their tids are lost. */
struct sink digest_sink(struct digest *digest);

/* Passes on all that is left, and ends the batch. */
void digest_flush(struct digest *digest);
