/* Tells the wrapper which execs are a pod's probes, so that it knows them while the daemon is slow or down.
 */
#pragma once

#include "supervisor/sandboxes/sandbox.h"

void probes_write(struct supervised *sandbox, const struct message *message);
