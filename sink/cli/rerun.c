#include "cli/rerun.h"

#include <stdio.h>

/* Alerts are held back so that their counts are final, but no more than this many. */
#define HELD_LIMIT 4096

int rerun_release_alerts(struct rerun *rerun)
{
    const char *uuid;
    json_t *alert;
    json_object_foreach (rerun->held, uuid, alert) {
        json_object_update(alert, json_object_get(rerun->held_output, uuid));
        json_object_del(rerun->held_output, uuid);
        if (rerun->status == 0)
            rerun->status = rerun->report(rerun->context, alert);
    }
    json_object_clear(rerun->held);
    return rerun->status;
}

static void on_alert(struct pipeline_sandbox *piped, json_t *alert, enum action action)
{
    struct rerun *rerun = piped->pipeline->context;
    const struct policy *policy = pipeline_sandbox_policy(piped);
    struct outcome outcome = {.status = STATUS_AUDIT};
    if (policy && policy->audit)
        snprintf(outcome.detail, sizeof outcome.detail, "policy %.64s has audit: %s", policy->name,
                 policy->audit == AUDIT_ALL ? "true" : "actions");
    rerun->has_alerted = true;
    if (action != ACTION_ALERT)
        alert_set_outcome(alert, &outcome, 0);
    if (recorder_alert(&piped->recorder, alert, piped->recorder.last_row, true) < 0)
        rerun->counters.store_shed++;
    if (json_object_size(rerun->held) >= HELD_LIMIT)
        rerun_release_alerts(rerun);
    json_object_set_new(rerun->held, json_str_at(alert, "uuid").ptr, alert);
}

static void on_repeat(struct pipeline_sandbox *piped, const char *uuid, int64_t count)
{
    const struct rerun *rerun = piped->pipeline->context;
    json_integer_set(json_at(json_object_get(rerun->held, uuid), "count"), count);
}

static void on_held_output(struct pipeline_sandbox *piped, const char *uuid, const struct call *call,
                           enum output_status status)
{
    const struct rerun *rerun = piped->pipeline->context;
    const char *list = status == OUTPUT_WITHHELD ? "withheld_calls" : "redacted_calls";
    if (!json_object_get(rerun->held_output, uuid) && json_object_size(rerun->held_output) < 2 * HELD_LIMIT)
        json_object_set_new(rerun->held_output, uuid, json_object());
    json_t *lists = json_object_get(rerun->held_output, uuid);
    if (!json_at(lists, list))
        json_put(lists, list, json_array());
    json_t *ids = json_at(lists, list);
    if (!str_is(json_str(json_array_get(ids, json_array_size(ids) - 1)), call->id))
        json_array_append_new(ids, json_string(call->id));
}

void rerun_init(struct rerun *rerun, const struct rulebook *rulebook)
{
    rerun->pipeline = (struct pipeline){.counters = &rerun->counters,
                                        .on_alert = on_alert,
                                        .on_repeat = on_repeat,
                                        .on_held_output = on_held_output,
                                        .context = rerun,
                                        .detector.judges.why_no_baselines = "a replay has no baselines"};
    rerun->held_output = json_object();
    rerun->held = json_object();
    pipeline_use(&rerun->pipeline, rulebook);
}

void rerun_done(struct rerun *rerun)
{
    pipeline_done(&rerun->pipeline);
    json_decref(rerun->held);
    json_decref(rerun->held_output);
}
