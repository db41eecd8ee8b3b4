/* Alerts, as JSON. schema/alert.schema.json describes them. */
#pragma once

#include "detect/detector.h"

enum action_status {
    STATUS_NONE,
    STATUS_AUDIT,
    STATUS_DONE,
    STATUS_GONE,
    STATUS_REFUSED,
    STATUS_FAILED,
    STATUS_COUNT
};
extern const char *const status_names[STATUS_COUNT];

struct outcome {
    enum action_status status;
    int64_t started, finished; /* 0 if nothing was tried */
    char method[16];
    char detail[200];
};

/* Its action's status is "none" until alert_set_outcome. */
json_t *alert_new(const struct rule *rule, const struct evaluation *evaluation, const struct privacy *privacy,
                  const char *hostname, const char *uuid);
/* `seen` is the time of the offending event. */
void alert_set_outcome(json_t *alert, const struct outcome *outcome, int64_t seen);
void alert_set_sandbox(json_t *alert, const struct sandbox *sandbox, const struct container *container);
/* One that no rule raised: a test, a heartbeat, or an operator's own action. */
json_t *alert_of_our_own(const char *name, enum priority priority, enum action action, const char *message,
                         const char *hostname);
int64_t alert_time(const json_t *alert);
