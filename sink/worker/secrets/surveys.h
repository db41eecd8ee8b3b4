/* Has the describer read a sandbox's secrets: see describe/survey.h. */
#pragma once

#include "worker/context.h"

/* A TO_SUPERVISOR_DESCRIBE's number. */
enum describing { DESCRIBE_AWAITED, DESCRIBE_AGAIN, DESCRIBE_FILES };

/* Asks for the container's facts and its survey. */
void surveys_ask(struct worker_sandbox *sandbox, struct str container, enum describing why);
/* Takes the describer's output, if there was any. */
void surveys_receive(struct worker_sandbox *sandbox, enum describing why, struct str container,
                     struct str output, bool has_failed);
/* Asks for the files that are wanted, and settles what waited for those that have come. */
void surveys_advance(struct worker_sandbox *sandbox);

/* How much longer the sandbox's points are to wait for a file, or 0. */
static inline int64_t surveys_wait(const struct worker_sandbox *sandbox)
{
    return sandbox->survey.due ? MAX(sandbox->survey.due - clock_steady(), 0) : 0;
}

static inline bool surveys_are_under_way(const struct worker_sandbox *sandbox)
{
    return sandbox->piped.holdings.wanted.len || sandbox->piped.holdings.asked.len;
}
