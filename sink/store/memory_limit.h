/* A limit on what SQLite allocates for one thread. Its own limit is for the whole process, where a query
 * could use up what the writer needs. */
#pragma once

#include "base/common.h"

/* Before any other use of SQLite. */
void memory_limit_install(void);
/* From now on, this thread's use may grow by that many bytes; with 0, by any amount. */
void memory_limit_set(int64_t bytes);
/* Since it was last set. */
bool memory_limit_was_reached(void);
