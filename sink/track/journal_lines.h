/* A sandbox's live processes and its calls, in its journal. The store has more of each, but is a moment
 * behind, or may be failing. */
#pragma once

#include "track/sandbox.h"

/* The numbers of a `process` line, before its container and its program's path and name. */
enum {
    PROCESS_PID,
    PROCESS_PPID,
    PROCESS_SID,
    PROCESS_STARTED,
    PROCESS_CALL,
    PROCESS_FLAGS,
    PROCESS_NUMBERS
};
/* Of a `call` line, before its id and its container. */
enum {
    LINE_KEY,
    LINE_NUMBER,
    LINE_STATE,
    LINE_STOP_CAUSE,
    LINE_FIRST_PID,
    LINE_BEGAN,
    LINE_ENDED,
    LINE_EXIT_STATUS,
    LINE_CHARGES,
    LINE_GAPS,
    LINE_GRAVE_GAPS,
    LINE_STOPPED_BY,
    LINE_DEADLINE, /* 0 unless it is declared */
    LINE_NUMBERS
};

void journal_add_process(struct sandbox *sandbox, const struct group *group);
void journal_add_exit(struct sandbox *sandbox, const struct group *group);
/* Those that have changed, or `all`. */
void journal_add_calls(struct sandbox *sandbox, bool all);
