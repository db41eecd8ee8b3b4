#include "cli/rerun.h"

#include <stdio.h>

/* Alerts are held back so that their counts are final, but no more than this many. */
#define HELD_LIMIT 4096

int rerun_release_alerts(struct rerun *rerun)
{
    const char *uuid;
    json_t *alert;
    json_object_foreach (rerun->held, uuid, alert)
        if (rerun->status == 0)
            rerun->status = rerun->report(rerun->context, alert);
    json_object_clear(rerun->held);
    return rerun->status;
}

static void on_alert(struct pipeline_sandbox *piped, json_t *alert, enum action action)
{
    struct rerun *rerun = piped->pipeline->context;
    const struct policy *policy = pipeline_sandbox_policy(piped);
    struct outcome outcome = {.status = STATUS_AUDIT};
    if (policy && policy->audit)
        snprintf(outcome.detail, sizeof outcome.detail, "policy %.64s has audit: true", policy->name);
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

void rerun_init(struct rerun *rerun, const struct rulebook *rulebook)
{
    rerun->pipeline = (struct pipeline){
        .counters = &rerun->counters, .on_alert = on_alert, .on_repeat = on_repeat, .context = rerun};
    rerun->held = json_object();
    pipeline_use(&rerun->pipeline, rulebook);
}

void rerun_done(struct rerun *rerun)
{
    pipeline_done(&rerun->pipeline);
    json_decref(rerun->held);
}
