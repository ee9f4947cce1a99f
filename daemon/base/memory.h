/* Keeps a long-running process from holding memory that it no longer uses. */
#pragma once

#include <stdbool.h>

/* Sets malloc's options. Call it at the start of main(). */
void memory_prepare(void);

/* With @reuses, what is freed stays in the heap, so the next allocation has no page faults. */
void memory_set_reuse(bool reuses);

/* Gives the heap's free pages back to the system. */
void memory_trim(void);

/* Releases the free heap, and the pages of code and constants that start-up has touched. */
void memory_release_start_up(void);
