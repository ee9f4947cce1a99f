/* What `status` and /metrics share. */
#pragma once

#include "base/cap.h"

/* The kernel keeps this cap, so it is read when asked for. */
void count_open_files(struct cap *cap);
