/* An action's outcome, as it passes to the worker and across an upgrade. */
#pragma once

#include "base/json.h"
#include "kinds/action.h"

/* The detail of a `kill-call` that failed for want of a worker. */
#define NO_PID_LIST "no worker listed its processes in time"

json_t *outcome_to_json(const struct outcome *outcome);
struct outcome outcome_from_json(const json_t *object);
