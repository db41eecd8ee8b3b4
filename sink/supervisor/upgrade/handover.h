/* Replaces the running program, keeping every descriptor. What is handed over is JSON with a format number. A
 * program reads its own format, and translates the last release's. */
#pragma once

#include "supervisor/context.h"

/* Returns only on failure. */
int handover_exec(struct supervisor *supervisor, struct error *error);
/* What the previous program handed over, or NULL. From here on, no child inherits its descriptors. */
json_t *handover_receive(void);
/* These two take in supervisor->inheritance. */
void handover_take_descriptors(struct supervisor *supervisor);
void handover_take_sandboxes(struct supervisor *supervisor);
