/* The ways to lose sight of a sandbox, and the ways in which one can break the protocol. */
#pragma once

/* ROW(enumerator, stored number, name). The store holds the numbers, and an upgrade hands them over, so none
 * may change or be used again. docs/threat-model.md says what each means. */
#define GAP_CAUSE_ROWS(ROW)                                                                                  \
    ROW(GAP_DROPPED, 0, "dropped")                                                                           \
    ROW(GAP_UNENCODABLE, 1, "unencodable")                                                                   \
    ROW(GAP_EVICTED, 2, "evicted")                                                                           \
    ROW(GAP_UNKNOWN_PROCESS, 3, "unknown-process")                                                           \
    ROW(GAP_WORKER_RESTART, 4, "worker-restart")                                                             \
    ROW(GAP_UPGRADE, 5, "upgrade")                                                                           \
    ROW(GAP_STOPPED, 6, "stopped")                                                                           \
    ROW(GAP_RECONFIGURED, 7, "reconfigured")                                                                 \
    ROW(GAP_DETACHED, 8, "detached")                                                                         \
    ROW(GAP_UNWATCHED, 9, "unwatched")                                                                       \
    ROW(GAP_CUT_OFF, 10, "cut-off")                                                                          \
    ROW(GAP_SHED, 11, "shed")                                                                                \
    ROW(GAP_RETENTION, 12, "retention")                                                                      \
    ROW(GAP_UNDELIVERED, 13, "undelivered")                                                                  \
    ROW(GAP_CORRUPT_STORE, 14, "corrupt-store")                                                              \
    ROW(GAP_REJECTED, 15, "rejected")                                                                        \
    ROW(GAP_INCOMPLETE_FACTS, 16, "incomplete-facts")                                                        \
    ROW(GAP_WITNESS_DROPPED, 17, "witness-dropped")

#define VIOLATION_ROWS(ROW)                                                                                  \
    ROW(VIOLATION_MALFORMED, 0, "malformed")                                                                 \
    ROW(VIOLATION_OVERSIZED, 1, "oversized")                                                                 \
    ROW(VIOLATION_HANDSHAKE, 2, "handshake")                                                                 \
    ROW(VIOLATION_LIMIT, 3, "limit")                                                                         \
    ROW(VIOLATION_CRASH, 4, "crash")

#include "kinds/rows.h"

enum gap_cause { GAP_CAUSE_ROWS(ROW_ENUMERATOR) };
enum violation { VIOLATION_ROWS(ROW_ENUMERATOR) };
#define GAP_CAUSE_COUNT ROW_COUNT(GAP_CAUSE_ROWS)
#define VIOLATION_COUNT ROW_COUNT(VIOLATION_ROWS)

extern const char *const gap_cause_names[GAP_CAUSE_COUNT];
extern const char *const violation_names[VIOLATION_COUNT];
