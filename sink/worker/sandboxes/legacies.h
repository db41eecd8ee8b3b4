/* A sandbox that is restored from a checkpoint has its forebear's files and processes, so it must have what
 * was known of them too. The forebear is known by the time at which their common first process was made.
 *
 * Many can be restored from one checkpoint, and any of those can be checkpointed in turn. Which one a
 * newcomer descends from cannot be told unless it has the same id. So from the others it takes only their
 * copies of secrets: one tenant's taint must not pass to the next. */
#pragma once

#include "worker/context.h"

/* Call it as the sandbox ends. */
void legacies_leave(struct worker_sandbox *sandbox);
/* Call it with a sandbox's first listing. */
void legacies_inherit(struct worker_sandbox *sandbox);
/* Whether it may be the heir of a sandbox that had secrets, and no listing has yet shown whose. */
bool legacies_may_be_missed(const struct worker_sandbox *sandbox);
int legacies_restore(struct worker *worker, sqlite3 *db, struct error *error);
void legacies_done(struct worker *worker);
