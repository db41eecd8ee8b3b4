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
    return list_sandboxes(filter, &(int64_t){0}, &(struct row_sink){.row = try_sandbox, .context = &trial},
                          error);
}

static void add_types(struct buf *out, const struct rule *rule, enum coverage coverage, const char *remark)
{
    size_t count = 0;
    for (unsigned type = 0; type < event_type_count(); type++) {
        bool fits =
            row_coverage(type) == coverage && (coverage != COVERAGE_WHOLE || !session_always_feeds(type));
        if (!fits || !type_set_has(&rule->named_types, type) || !session_can_feed(type, ARCH_HOST))
            continue;
        buf_separate(out, count++ ? ", " : "; ");
        buf_puts(out, event_type_name(type));
    }
    buf_puts(out, count ? remark : "");
}

void backtest_add_caveat(struct buf *out, const struct rule *rule)
{
    if (rule->beyond_history)
        buf_printf(out, "%s: not stored", rule->beyond_history);
    add_types(out, rule, COVERAGE_NONE, ": not stored");
    add_types(out, rule, COVERAGE_PARTIAL, ": stored only in part");
    add_types(out, rule, COVERAGE_WHOLE, ": traced only while a loaded rule asks");
}
