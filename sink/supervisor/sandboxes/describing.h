/* Has a confined child gather a container's facts, and passes its output to the worker unread. */
#pragma once

#include "supervisor/sandboxes/sandbox.h"

/* Answers a TO_SUPERVISOR_DESCRIBE within facts_deadline. */
void describing_request(struct supervised *sandbox, const struct message *request);
/* Tries again those whose state file runsc was rewriting. */
void describing_tick(struct supervisor *supervisor);
/* The worker that asked has gone. */
void describing_cancel_all(struct supervisor *supervisor);
