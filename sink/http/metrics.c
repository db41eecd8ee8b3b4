#include "http/metrics.h"

#include <ctype.h>

#include "deliver/sender.h"

#define AT(member) offsetof(struct counters, member)
#define OUTPUT_AT(member) offsetof(struct output_counters, member)

static const double delay_bounds[COUNTERS_DELAY_BUCKETS - 1] = {0.005, 0.01, 0.025, 0.05, 0.1, 0.25,
                                                                0.5,   1,    1.5,   2.5,  5};

/* A name that ends in _total is a counter's. With `labels`, the offset is that of an array. */
struct metric {
    const char *name, *help;
    size_t offset;
    const char *label, *const *labels;
    size_t label_count;
};

static const struct metric metrics[] = {
    {.name = "packets_total", .help = "Trace points received.", .offset = AT(packets)},
    {.name = "packets_rejected_total",
     .help = "Packets that were malformed or too large.",
     .offset = AT(rejected)},
    {.name = "packets_dropped_total",
     .help = "Trace points that sandboxes report having dropped.",
     .offset = AT(dropped)},
    {.name = "events_total", .help = "Events run past the rules.", .offset = AT(events)},
    {.name = "calls_total", .help = "Tool calls announced.", .offset = AT(calls)},
    {.name = "unannounced_execs_total",
     .help = "Execs that bypassed sandwatch-runsc.",
     .offset = AT(unannounced_execs)},
    {.name = "events_stored_total", .help = "Events committed to the store.", .offset = AT(store_rows)},
    {.name = "events_shed_total", .help = "Events that the store could not take.", .offset = AT(store_shed)},
    {.name = "throttles_total",
     .help = "Times that a sandbox was made to wait for the store.",
     .offset = AT(throttled)},
    {.name = "gaps_total",
     .help = "Losses of sight.",
     .offset = AT(gaps),
     .label = "cause",
     .labels = gap_cause_names,
     .label_count = GAP_CAUSE_COUNT},
    {.name = "violations_total",
     .help = "Breaches of the protocol or its limits.",
     .offset = AT(violations),
     .label = "kind",
     .labels = violation_names,
     .label_count = VIOLATION_COUNT},
    {.name = "alerts_total",
     .help = "Alerts raised by rules.",
     .offset = AT(alerts),
     .label = "priority",
     .labels = priority_names,
     .label_count = PRIORITY_COUNT},
    {.name = "stdout_dropped_total", .help = "Alerts left out of stdout.", .offset = AT(stdout_dropped)},
    {.name = "sandboxes_watched", .help = "Sandboxes that are streaming to us.", .offset = AT(watched)},
    {.name = "sandboxes_unverified",
     .help = "Those among them that we could not act on.",
     .offset = AT(unverified)},
    {.name = "sandboxes_unwatched",
     .help = "Running sandboxes that are not streaming to us.",
     .offset = AT(unwatched)},
    {.name = "sandboxes_silent", .help = "Connections that have sent nothing yet.", .offset = AT(silent)},
    {.name = "sandboxes_refused_total",
     .help = "Connections refused for want of room.",
     .offset = AT(refused)},
    {.name = "listening", .help = "1 while new sandboxes can connect.", .offset = AT(listening)},
    {.name = "worker_restarts_total", .help = "Workers that crashed or hung.", .offset = AT(worker_restarts)},
    {.name = "reloads_total", .help = "Reloads that took effect.", .offset = AT(reloads)},
    {.name = "reload_failures_total", .help = "Reloads that were refused.", .offset = AT(reload_failures)},
    {.name = "rules", .help = "Rules loaded.", .offset = AT(rules)},
    {.name = "baselines_learning",
     .help = "Baselines that have seen too little to judge.",
     .offset = AT(baselines_learning)},
    {.name = "baselines_judging",
     .help = "Baselines that judge their sandboxes.",
     .offset = AT(baselines_judging)},
    {.name = "store_failing", .help = "1 while events cannot be stored.", .offset = AT(store_failing)},
    {.name = "store_size_bytes", .help = "Space in use in the store.", .offset = AT(store_bytes)},
    {.name = "store_queue_bytes", .help = "Memory waiting to be committed.", .offset = AT(store_queue_bytes)},
};

static const struct metric output_metrics[] = {
    {.name = "output_delivered_total",
     .help = "Records that an output accepted.",
     .offset = OUTPUT_AT(delivered)},
    {.name = "output_failures_total",
     .help = "Attempts that are to be repeated.",
     .offset = OUTPUT_AT(failures)},
    {.name = "output_rejected_total",
     .help = "Records that an output rejected for good.",
     .offset = OUTPUT_AT(set_aside)},
    {.name = "output_queue_length", .help = "Alerts waiting for an output.", .offset = OUTPUT_AT(waiting)},
    {.name = "output_paused", .help = "1 while an output needs the operator.", .offset = OUTPUT_AT(paused)},
};

static void add_heading(struct buf *out, const char *name, const char *help, const char *type)
{
    if (!type)
        type = str_ends(str_of(name), STR("_total")) ? "counter" : "gauge";
    buf_printf(out, "# HELP sandwatch_%s %s\n# TYPE sandwatch_%s %s\n", name, help, name, type);
}

static int64_t value_at(const void *base, size_t offset, size_t i)
{
    return ((const counter *)(const void *)((const char *)base + offset))[i];
}

static void add_labelled(struct buf *out, const char *name, const char *label, const char *text,
                         bool lower_case, int64_t value)
{
    buf_printf(out, "sandwatch_%s{%s=\"", name, label);
    for (; *text; text++) {
        if (strchr("\n\"\\", *text))
            buf_printf(out, "\\%c", *text == '\n' ? 'n' : *text);
        else
            buf_add_char(out, lower_case ? (char)tolower((unsigned char)*text) : *text);
    }
    buf_printf(out, "\"} %" PRId64 "\n", value);
}

static void add_actions(struct buf *out, const struct counters *counters)
{
    int64_t count = 0;
    add_heading(out, "actions_total", "Actions, by outcome.", NULL);
    for (enum action action = ACTION_ALERT + 1; action < ACTION_COUNT; action++)
        for (enum action_status status = STATUS_AUDIT; status < STATUS_COUNT; status++)
            buf_printf(out, "sandwatch_actions_total{action=\"%s\",status=\"%s\"} %" PRId64 "\n",
                       action_names[action], status_names[status],
                       (int64_t)counters->actions[action][status]);
    add_heading(out, "action_delay_seconds", "From the offending packet to the action's confirmation.",
                "histogram");
    for (size_t i = 0; i < COUNT(delay_bounds); i++)
        buf_printf(out, "sandwatch_action_delay_seconds_bucket{le=\"%g\"} %" PRId64 "\n", delay_bounds[i],
                   count += counters->delay_buckets[i]);
    count += counters->delay_buckets[COUNT(delay_bounds)];
    buf_printf(out,
               "sandwatch_action_delay_seconds_bucket{le=\"+Inf\"} %" PRId64
               "\nsandwatch_action_delay_seconds_sum %f\nsandwatch_action_delay_seconds_count %" PRId64 "\n",
               count, (double)counters->delay_sum / SECOND, count);
}

void metrics_note_delay(struct counters *counters, int64_t delay)
{
    size_t bucket = 0;
    while (bucket < COUNT(delay_bounds) && (double)delay / SECOND > delay_bounds[bucket])
        bucket++;
    counter_add(&counters->delay_buckets[bucket], 1);
    counter_add(&counters->delay_sum, MAX(delay, 0));
}

void metrics_add(struct buf *out, const struct counters *counters)
{
    char name[sizeof counters->outputs[0].name];
    add_heading(out, "build_info", "The running version.", NULL);
    add_labelled(out, "build_info", "version", SANDWATCH_VERSION, false, 1);
    if (!counters)
        return;
    for (const struct metric *metric = metrics; metric < metrics + COUNT(metrics); metric++) {
        add_heading(out, metric->name, metric->help, NULL);
        for (size_t i = 0; i < metric->label_count; i++)
            add_labelled(out, metric->name, metric->label, metric->labels[i], true,
                         value_at(counters, metric->offset, i));
        if (!metric->labels)
            buf_printf(out, "sandwatch_%s %" PRId64 "\n", metric->name,
                       value_at(counters, metric->offset, 0));
    }
    add_actions(out, counters);
    for (const struct metric *metric = output_metrics; metric < output_metrics + COUNT(output_metrics);
         metric++) {
        add_heading(out, metric->name, metric->help, NULL);
        for (int64_t i = 0; i < counters->output_count; i++) {
            output_counters_name(&counters->outputs[i], name, sizeof name);
            add_labelled(out, metric->name, "output", name, false,
                         value_at(&counters->outputs[i], metric->offset, 0));
        }
    }
}
