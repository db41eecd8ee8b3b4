/* One sandbox before its baselines: it is judged by them, and it teaches them.
 *
 * It teaches once it has done some work, so that a crowd which has only just started does not pass for
 * experience. If it then raises a warning, all that it taught is taken back. */
#pragma once

#include "baseline/baseline.h"
#include "baseline/conduct.h"
#include "profile/profile.h"

/* What judges sandboxes. */
struct judges {
    const struct profiles *profiles;
    struct baselines *baselines; /* NULL if there are none */
    const char *why_no_baselines;
};

struct learner {
    struct conduct conduct;
    struct map lessons;        /* by baseline's name; a pod has one for each image */
    struct workload *workload; /* of the last event, with a reference */
    int64_t began, last_call, calls;
    bool has_met_process, is_mature;
    bool is_suspect; /* the detector sets this */
};

/* Emits what is rare to the sandbox's handler; with `repeats`, each time that it is done. */
void learner_observe(struct learner *learner, const struct judges *judges, const struct event *event,
                     bool repeats);
void learner_done(struct learner *learner);
