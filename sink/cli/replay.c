/* replay and backtest: the pipeline, fed from the past. Neither acts nor delivers. */
#include <stdio.h>

#include "base/io.h"
#include "cli/forensics.h"
#include "cli/table.h"
#include "deliver/formats.h"
#include "ingest/trace_file.h"
#include "query/backtest.h"

/* Alerts are held back so that their counts are final, but no more than this many. */
#define HELD_LIMIT 4096
#define PROGRESS_INTERVAL (200 * MILLISECOND)

struct rerun {
    struct pipeline pipeline;
    struct vitals vitals;
    struct table table;
    json_t *held;  /* by uuid, in order */
    json_t *tally; /* by rule, for the sandbox in hand; NULL if alerts are printed instead */
    int status;
    bool has_alerted, has_met_profile;
    int64_t sandbox_count; /* 0 unless progress is shown */
    int64_t sandboxes_done, next_progress;
};

static void rerun_done(struct rerun *rerun)
{
    pipeline_done(&rerun->pipeline);
    table_done(&rerun->table);
    json_decref(rerun->held);
    json_decref(rerun->tally);
}

static void add_to_tally(json_t *tally, const json_t *alert)
{
    const char *rule = json_str_at(alert, "rule").ptr;
    if (!json_object_get(tally, rule))
        json_object_set_new(tally, rule,
                            json_pack("{ss,sO,sO,sI,sO}", "rule", rule, "priority",
                                      json_at(alert, "priority"), "action", json_at(alert, "action.type"),
                                      "first_ns", (json_int_t)alert_time(alert), "output",
                                      json_at(alert, "output")));
    json_t *row = json_object_get(tally, rule);
    if (json_at(alert, "action.detail")) /* so it would not be taken live either */
        json_put(row, "action", json_sprintf("%s (audit)", json_str_at(alert, "action.type").ptr));
    json_put(row, "alerts", json_integer(json_int_at(row, "alerts") + 1));
    json_put(row, "matches", json_integer(json_int_at(row, "matches") + json_int_at(alert, "count")));
}

static int release_alerts(struct rerun *rerun)
{
    const char *uuid;
    json_t *alert;
    json_object_foreach (rerun->held, uuid, alert)
        if (rerun->tally)
            add_to_tally(rerun->tally, alert);
        else if (rerun->status == 0)
            rerun->status = print_json(alert, rerun->table.error);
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
        rerun->vitals.store_shed++;
    if (json_object_size(rerun->held) >= HELD_LIMIT)
        release_alerts(rerun);
    json_object_set_new(rerun->held, json_str_at(alert, "uuid").ptr, alert);
}

static void on_repeat(struct pipeline_sandbox *piped, const char *uuid, int64_t count)
{
    const struct rerun *rerun = piped->pipeline->context;
    json_integer_set(json_at(json_object_get(rerun->held, uuid), "count"), count);
}

static void look_for_profile(struct pipeline_sandbox *piped, const struct event *event)
{
    struct rerun *rerun = piped->pipeline->context;
    if (!rerun->has_met_profile && event->process)
        rerun->has_met_profile =
            profiles_select(&piped->pipeline->rulebook->profiles, event->sandbox, event->process->container);
}

static void rerun_init(struct rerun *rerun, struct invocation *invocation)
{
    rerun->pipeline = (struct pipeline){
        .vitals = &rerun->vitals, .on_alert = on_alert, .on_repeat = on_repeat, .context = rerun};
    rerun->held = json_object();
    rerun->table.error = invocation->error;
    pipeline_use(&rerun->pipeline, invocation->rulebook);
}

static int replay_file(struct rerun *rerun, const char *path, struct error *error)
{
    CLEANUP(trace_file_done) struct trace_file trace = {0};
    CLEANUP(pipeline_sandbox_done) struct pipeline_sandbox piped = {0};
    int64_t rejected_before = rerun->vitals.rejected;
    struct str packet;
    int r;
    TRY(trace_file_open(&trace, path, error));
    pipeline_sandbox_init(&piped, &rerun->pipeline, 0);
    while ((r = trace_file_next(&trace, &packet, error)) > 0 && rerun->status == 0)
        pipeline_sandbox_packet(&piped, trace.oversized ? STR_NONE : packet, 0);
    pipeline_sandbox_end(&piped, 0);
    if (rerun->vitals.rejected > rejected_before)
        log_warning("%s: %" PRId64 " packets were rejected", path, rerun->vitals.rejected - rejected_before);
    TRY(release_alerts(rerun));
    return MIN(r, 0);
}

int command_replay(struct invocation *invocation)
{
    CLEANUP(closep) int lock = -1;
    CLEANUP(rerun_done) struct rerun rerun = {0};
    const char *db = invocation->config->db;
    bool failed = false;
    rerun_init(&rerun, invocation);
    /* The config file's store is the daemon's, and no place for recordings. */
    if (arguments_have(invocation->arguments, "db")) {
        int r = store_file_inspect(db, invocation->error);
        TRY(r == -ENOENT ? 0 : r);
        (void)make_parent_folders(db, 0700); /* a failure shows in the next step */
        TRY(lock = store_file_lock(db, invocation->error));
        TRY(store_open(db, true, &rerun.vitals, &rerun.pipeline.store, invocation->error));
    }
    for (size_t i = 0; i < invocation->operands.count && rerun.status == 0; i++)
        if (replay_file(&rerun, invocation->operands.items[i], invocation->error) < 0) {
            log_failure(invocation->error);
            failed = true;
        }
    if (store_close(rerun.pipeline.store) < 0 || rerun.vitals.store_shed)
        return error_set(invocation->error, "%s: not everything could be stored", db);
    return failed ? already_reported(invocation) : 0;
}

/* The cursor goes back to the start of the line, so that whatever is printed next covers it. */
static void show_progress(struct rerun *rerun)
{
    rerun->sandboxes_done++;
    if (!rerun->sandbox_count || clock_steady() < rerun->next_progress)
        return;
    rerun->next_progress = clock_steady() + PROGRESS_INTERVAL;
    fprintf(stderr, "%3d%%\r", (int)(100 * rerun->sandboxes_done / rerun->sandbox_count));
}

static int after_sandbox(void *context, const json_t *sandbox)
{
    struct rerun *rerun = context;
    const char *rule;
    json_t *row;
    TRY(release_alerts(rerun));
    json_object_foreach (rerun->tally, rule, row) {
        json_object_set(row, "sandbox", json_at(sandbox, "sandbox"));
        json_object_set(row, "id", json_at(sandbox, "id"));
        TRY(table_add(&rerun->table, row));
    }
    json_object_clear(rerun->tally);
    show_progress(rerun);
    return table_pause(&rerun->table);
}

int command_backtest(struct invocation *invocation)
{
    DATABASE_AUTO sqlite3 *db = NULL;
    CLEANUP(filter_done) struct filter filter = {0};
    CLEANUP(rerun_done) struct rerun rerun = {0};
    CLEANUP(buf_done) struct buf built_in = {0};
    const struct ruleset *rules = invocation->rulebook->rules;
    TRY(table_init(&rerun.table, invocation,
                   "rule key=sandbox sandbox=id priority action alerts matches first=first_ns example=output",
                   "rule sandbox id priority action alerts matches first_ns output"));
    rerun_init(&rerun, invocation);
    bool has_profiles = invocation->rulebook->profiles.count;
    rerun.pipeline.on_event = has_profiles ? look_for_profile : NULL;
    rerun.tally = rerun.table.format == FORMAT_JSON ? NULL : json_object();
    TRY(open_store(invocation, &db));
    TRY(open_filter(invocation, db, &filter));
    if (isatty(STDERR_FILENO))
        TRY(rows_count(
            db,
            &(struct row_query){
                .list = LIST_SANDBOXES, .range = &filter.range, .picks = &filter.picks, .forward = true},
            &rerun.sandbox_count, invocation->error));
    TRY(backtest(&filter, &rerun.pipeline, after_sandbox, invocation->error));
    fputs(rerun.sandbox_count ? "    \r" : "", stderr);
    TRY(table_flush(&rerun.table));
    if (has_profiles && !rerun.has_met_profile)
        log_warning("no stored sandbox fits the 'match' of any profile, so none was checked against one");
    else if (has_profiles && !rerun.has_alerted)
        log_info("nothing matched: no sandbox departed from its profile, or broke a rule");
    FOR_EACH_RULE (rule, rules) {
        CLEANUP(buf_done) struct buf caveat = {0};
        if (rule->enabled && !rule->never_fires)
            history_add_caveat(&caveat, rule->beyond_history, &rule->named_types);
        if (caveat.len && str_starts(str_of(rule->definition->file->path), STR("builtin:"))) {
            buf_separate(&built_in, ", ");
            buf_puts(&built_in, rule->name);
        } else if (caveat.len) {
            log_info("rule '%s' " BEYOND_HISTORY " (%s)", rule->name, buf_text(&caveat));
        }
    }
    if (built_in.len)
        log_info("these built-in rules need more than history may hold: %s", buf_text(&built_in));
    return 0;
}
