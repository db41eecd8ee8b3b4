/* The folder beside the socket in which each sandbox has files that outlast the daemon, each named by its
 * token:
 *
 *     TOKEN            We watch it, and take it back after a stop. JSON: "format", "id" and "paused_since".
 *     TOKEN.journal    The worker's, which root never reads: see pipeline/journal_file.h.
 *     TOKEN.probes     For the wrapper: see link/call.h.
 *     TOKEN.freeze     While `kill-call` has it frozen: see supervisor/sandboxes/freeze.h. */
#pragma once

#include "supervisor/context.h"

#define MARKER_SUFFIX ""
#define JOURNAL_SUFFIX ".journal"
#define FREEZE_SUFFIX ".freeze"

/* `flags` are open's. */
int watched_open(const struct supervisor *supervisor, int64_t token, const char *suffix, int flags);
void watched_remove(const struct supervisor *supervisor, int64_t token, const char *suffix);
void watched_rename_journal(const struct supervisor *supervisor, int64_t token, int64_t new_token);

bool marker_exists(const struct supervisor *supervisor, int64_t token);
/* `paused_since` is on the steady clock, or 0 unless a rule has paused it. */
void marker_write(const struct supervisor *supervisor, int64_t token, const char *id, int64_t paused_since);
int64_t marker_paused_since(const struct supervisor *supervisor, int64_t token);
