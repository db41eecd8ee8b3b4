/* Decides whether an action that was asked for may be taken, and starts it. Every request leads to a report.
 */
#pragma once

#include "supervisor/actions/action.h"
#include "supervisor/sandboxes/sandbox.h"

void respond(struct supervised *sandbox, enum action action, enum requester requester);
/* Once a second: kills or resumes each sandbox that a rule paused too long ago. */
void respond_to_long_pauses(struct supervisor *supervisor);
/* Goes on with the actions that were waiting for a sweep. */
void respond_after_sweep(struct supervisor *supervisor);
