/* The pipeline, fed from the past. It neither acts nor delivers. */
#pragma once

#include "pipeline/pipeline.h"

/* It must not move. */
struct rerun {
    struct pipeline pipeline;
    struct counters counters;
    /* Is given each alert, in order, once its count is final. After a failure it is given no more. */
    int (*report)(void *context, const json_t *alert);
    void *context;
    json_t *held;        /* by uuid */
    json_t *held_output; /* by uuid: the calls whose output its matches would have withheld or redacted */
    int status;
    bool has_alerted;
};

/* Set `report` and `context` first. */
void rerun_init(struct rerun *rerun, const struct rulebook *rulebook);
/* Call it at the end of each sandbox. */
int rerun_release_alerts(struct rerun *rerun);
void rerun_done(struct rerun *rerun);
