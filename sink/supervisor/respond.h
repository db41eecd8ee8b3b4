/* Decides whether an action that was asked for may be taken, and starts it. Every request leads to a report.
 */
#pragma once

#include "supervisor/sandbox.h"

enum requester { BY_RULE, BY_OPERATOR };

void respond(struct supervised *sandbox, enum action action, enum requester requester);
/* Goes on with the actions that were waiting for a sweep. */
void respond_after_sweep(struct supervisor *supervisor);
