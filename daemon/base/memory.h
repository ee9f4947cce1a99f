/* Keeps a long-running process from holding memory that it no longer uses. */
#pragma once

#include <stdbool.h>

/* Call it first thing. */
void memory_prepare(void);

/* With @reuses, what is freed stays in the heap, so the next allocation has no page faults. */
void memory_set_reuse(bool reuses);

/* Gives the heap's free pages back to the system. */
void memory_trim(void);

/* Lets go of the heap and the code that were needed only to get this far. */
void memory_release_start_up(void);
