/* What PERFD_REPORT prints to standard error. */
#pragma once

#include "arena.h"

/* A pass that ends at or after this tick must be given to perfd_report_pass(). */
extern uint64_t perfd_report_due_ticks __attribute__((visibility("hidden")));

/* Reads the environment. */
void perfd_report_init(void);

void perfd_report_pass(const struct perfd_label *label, uint64_t ticks, uint64_t end_ticks);
void perfd_report_exit(void);
