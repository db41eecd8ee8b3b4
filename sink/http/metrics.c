#include "http/metrics.h"

#include <ctype.h>

#include "deliver/courier.h"

#define SILENCE_LIMIT (3 * SECOND)
#define AT(member) offsetof(struct vitals, member)
#define OUTPUT_AT(member) offsetof(struct output_vitals, member)

static const double delay_bounds[VITALS_DELAY_BUCKETS - 1] = {0.005, 0.01, 0.025, 0.05, 0.1, 0.25,
                                                              0.5,   1,    1.5,   2.5,  5};

/* A name that ends in _total is a counter's. With `labels`, the offset is that of an array. */
struct metric {
    const char *name, *help;
    size_t offset;
    const char *label, *const *labels;
    size_t label_count;
};

static const struct metric metrics[] = {
    {"packets_total", "Trace points received.", AT(packets)},
    {"packets_rejected_total", "Packets that were malformed or too large.", AT(rejected)},
    {"packets_dropped_total", "Trace points that sandboxes report having dropped.", AT(dropped)},
    {"events_total", "Events run past the rules.", AT(events)},
    {"events_stored_total", "Events committed to the store.", AT(store_rows)},
    {"events_shed_total", "Events that the store could not take.", AT(store_shed)},
    {"throttles_total", "Times that a sandbox was made to wait for the store.", AT(throttled)},
    {"gaps_total", "Losses of sight.", AT(gaps), "cause", gap_cause_names, GAP_CAUSE_COUNT},
    {"violations_total", "Breaches of the protocol or its limits.", AT(violations), "kind", violation_names,
     VIOLATION_COUNT},
    {"alerts_total", "Alerts raised by rules.", AT(alerts), "priority", priority_names, PRIORITY_COUNT},
    {"stdout_dropped_total", "Alerts left out of stdout.", AT(stdout_dropped)},
    {"sandboxes_watched", "Sandboxes that are streaming to us.", AT(watched)},
    {"sandboxes_unverified", "Those among them that we could not act on.", AT(unverified)},
    {"sandboxes_unwatched", "Running sandboxes that are not streaming to us.", AT(unwatched)},
    {"sandboxes_silent", "Connections that have sent nothing yet.", AT(silent)},
    {"sandboxes_refused_total", "Connections refused for want of room.", AT(refused)},
    {"listening", "1 while new sandboxes can connect.", AT(listening)},
    {"worker_restarts_total", "Workers that crashed or hung.", AT(worker_restarts)},
    {"reloads_total", "Reloads that took effect.", AT(reloads)},
    {"reload_failures_total", "Reloads that were refused.", AT(reload_failures)},
    {"rules", "Rules loaded.", AT(rules)},
    {"store_failing", "1 while events cannot be stored.", AT(store_failing)},
    {"store_size_bytes", "Space in use in the store.", AT(store_bytes)},
    {"store_queue_bytes", "Memory waiting to be committed.", AT(store_queue_bytes)},
};

static const struct metric output_metrics[] = {
    {"output_delivered_total", "Records that an output accepted.", OUTPUT_AT(delivered)},
    {"output_failures_total", "Attempts that are to be repeated.", OUTPUT_AT(failures)},
    {"output_rejected_total", "Records that an output rejected for good.", OUTPUT_AT(set_aside)},
    {"output_queue_length", "Alerts waiting for an output.", OUTPUT_AT(waiting)},
    {"output_paused", "1 while an output needs the operator.", OUTPUT_AT(paused)},
};

static void add_heading(struct buf *out, const char *name, const char *help, const char *type)
{
    type = type ? type : str_ends(str_of(name), STR("_total")) ? "counter" : "gauge";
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
    for (; *text; text++)
        buf_printf(out,
                   *text == '\n'                   ? "\\n"
                   : *text == '"' || *text == '\\' ? "\\%c"
                                                   : "%c",
                   lower_case ? tolower((unsigned char)*text) : *text);
    buf_printf(out, "\"} %" PRId64 "\n", value);
}

static void add_actions(struct buf *out, const struct vitals *vitals)
{
    int64_t count = 0;
    add_heading(out, "actions_total", "Actions, by outcome.", NULL);
    for (enum action action = ACTION_PAUSE; action < ACTION_COUNT; action++)
        for (enum action_status status = STATUS_AUDIT; status < STATUS_COUNT; status++)
            buf_printf(out, "sandwatch_actions_total{action=\"%s\",status=\"%s\"} %" PRId64 "\n",
                       action_names[action], status_names[status], (int64_t)vitals->actions[action][status]);
    add_heading(out, "action_delay_seconds", "From the offending packet to the action's confirmation.",
                "histogram");
    for (size_t i = 0; i < COUNT(delay_bounds); i++)
        buf_printf(out, "sandwatch_action_delay_seconds_bucket{le=\"%g\"} %" PRId64 "\n", delay_bounds[i],
                   count += vitals->delay_buckets[i]);
    count += vitals->delay_buckets[COUNT(delay_bounds)];
    buf_printf(out,
               "sandwatch_action_delay_seconds_bucket{le=\"+Inf\"} %" PRId64
               "\nsandwatch_action_delay_seconds_sum %f\nsandwatch_action_delay_seconds_count %" PRId64 "\n",
               count, (double)vitals->delay_sum / SECOND, count);
}

void metrics_note_delay(struct vitals *vitals, int64_t delay)
{
    size_t bucket = 0;
    while (bucket < COUNT(delay_bounds) && (double)delay / SECOND > delay_bounds[bucket])
        bucket++;
    counter_add(&vitals->delay_buckets[bucket], 1);
    counter_add(&vitals->delay_sum, MAX(delay, 0));
}

void metrics_add(struct buf *out, const struct vitals *vitals)
{
    char name[sizeof vitals->outputs[0].name];
    add_heading(out, "build_info", "The running version.", NULL);
    add_labelled(out, "build_info", "version", SANDWATCH_VERSION, false, 1);
    if (!vitals)
        return;
    for (const struct metric *metric = metrics; metric < metrics + COUNT(metrics); metric++) {
        add_heading(out, metric->name, metric->help, NULL);
        for (size_t i = 0; i < metric->label_count; i++)
            add_labelled(out, metric->name, metric->label, metric->labels[i], true,
                         value_at(vitals, metric->offset, i));
        if (!metric->labels)
            buf_printf(out, "sandwatch_%s %" PRId64 "\n", metric->name, value_at(vitals, metric->offset, 0));
    }
    add_actions(out, vitals);
    for (const struct metric *metric = output_metrics; metric < output_metrics + COUNT(output_metrics);
         metric++) {
        add_heading(out, metric->name, metric->help, NULL);
        for (int64_t i = 0; i < vitals->output_count; i++) {
            output_vitals_name(&vitals->outputs[i], name, sizeof name);
            add_labelled(out, metric->name, "output", name, false,
                         value_at(&vitals->outputs[i], metric->offset, 0));
        }
    }
}

void health_add_problems(struct buf *out, const struct vitals *vitals)
{
    if (!vitals)
        return;
    int64_t now = clock_steady();
    const struct {
        bool present;
        const char *text;
    } problems[] = {
        {!vitals->listening, "new sandboxes cannot connect"},
        {now - vitals->worker_beat > SILENCE_LIMIT, "the worker is stuck"},
        {now - vitals->supervisor_beat > SILENCE_LIMIT, "the supervisor is stuck"},
        {vitals->unwatched > 0, "some sandboxes are unwatched"},
        {vitals->store_failing != 0, "events cannot be stored"},
    };
    for (size_t i = 0; i < COUNT(problems); i++)
        if (problems[i].present)
            buf_printf(out, "%s\n", problems[i].text);
}
