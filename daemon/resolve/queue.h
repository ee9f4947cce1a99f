/* Counts each sample at once, or holds it in its feed's queue until the readers have answered. */
#pragma once

#include "resolve/feed.h"

/* What queued samples may still wait for. */
enum haste {
	PATIENT,	       /* Mappings, files and perf maps. */
	WITH_MAPS_AS_THEY_ARE, /* Mappings and files, but no perf maps, as at an exec. */
	AT_ONCE,	       /* Nothing. */
};

/* Counts queued samples up to the first that has to wait. A PATIENT drain also ends at TURN_NS. */
void feed_drain(struct feed *feed, enum haste haste);
