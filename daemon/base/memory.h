/* Keeps a long-running process from holding memory that it no longer uses. */
#pragma once

/* Call it first thing. */
void memory_prepare(void);

/* Gives the heap's free pages back to the system. */
void memory_trim(void);

/* Lets go of the heap and the code that were needed only to get this far. */
void memory_release_start_up(void);
