#include "query/backtest.h"

struct trial {
    struct filter *filter;
    struct pipeline *pipeline;
    int (*after_each)(void *context, const json_t *sandbox);
    struct pipeline_sandbox piped;
    struct error *error;
};

static int try_event(void *context, struct event *event, int64_t sandbox)
{
    struct trial *trial = context;
    /* With profiles, anomalies are found afresh. */
    if ((event->type == EVT_ANOMALY && trial->pipeline->rulebook->profiles.count) ||
        !filter_admits_event(trial->filter, event))
        return 0;
    event->sandbox->handler = trial->piped.tracked.handler;
    event->sandbox->context = &trial->piped;
    event->sandbox->handler(&trial->piped, event);
    return 0;
}

static int try_sandbox(void *context, json_t *sandbox)
{
    struct trial *trial = context;
    struct history_filter range = trial->filter->range;
    range.sandbox = json_int_at(sandbox, "sandbox");
    range.sieve = NULL; /* a step of the clock shows only between neighbours */
    pipeline_sandbox_init(&trial->piped, trial->pipeline, 0);
    int r = history_walk(trial->filter->db, &range,
                         &(struct history_visitor){.event = try_event, .context = trial}, trial->error);
    pipeline_sandbox_done(&trial->piped);
    return r < 0 ? r : trial->after_each(trial->pipeline->context, sandbox);
}

int backtest(struct filter *filter, struct pipeline *pipeline,
             int (*after_each)(void *context, const json_t *sandbox), struct error *error)
{
    struct trial trial = {.filter = filter, .pipeline = pipeline, .after_each = after_each, .error = error};
    return list_rows(filter, LIST_SANDBOXES, &(int64_t){0},
                     &(struct row_sink){.row = try_sandbox, .context = &trial}, error);
}
