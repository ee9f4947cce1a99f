/* The two kinds of host: this machine, and the one that a perf.data was made on. */
#pragma once

#include "process/host.h"

extern const struct process_host host_procfs, host_recorded;
