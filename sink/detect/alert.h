/* Alerts, as JSON. schema/alert.schema.json describes them. */
#pragma once

#include "detect/detector.h"

/* Its action's status is "none" until alert_set_outcome. */
json_t *alert_new(const struct rule *rule, const struct evaluation *evaluation, const struct privacy *privacy,
                  const char *hostname, const char *uuid);
/* `seen` is the time of the offending event. */
void alert_set_outcome(json_t *alert, const struct outcome *outcome, int64_t seen);
void alert_set_sandbox(json_t *alert, const struct sandbox *sandbox, const struct container *container);
/* Accepts NULL. */
void alert_set_call(json_t *alert, const struct call *call);
/* One that no rule raised: a test, a heartbeat, or an operator's own action. */
json_t *alert_of_our_own(const char *name, enum priority priority, enum action action, const char *message,
                         const char *hostname);
int64_t alert_time(const json_t *alert);
enum priority alert_priority(const json_t *alert);
