/* The little language of rule examples. Each step becomes the trace points that gVisor would send, and those
 * go through the real tracker. docs/rules.md lists the steps. */
#pragma once

#include "base/document.h"
#include "track/sandbox.h"

/* Steps are separated by ';'. The sandbox must be new. */
int script_run(struct str script, struct sandbox *sandbox, struct error *error);
