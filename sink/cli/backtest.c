/* The backtest command. */
#include "query/backtest.h"

#include <stdio.h>

#include "cli/forensics.h"
#include "cli/rerun.h"
#include "cli/table.h"

/* What belongs to one thread. The table is shared, and is touched only in the thread's turn. */
struct tester {
    struct rerun rerun;
    struct backtest_thread *thread;
    struct table *table;
    json_t *tally; /* by rule, for the sandbox in hand */
    bool has_met_profile;
};

struct testers {
    struct backtest backtest;
    struct tester items[BACKTEST_THREAD_LIMIT];
    struct baselines baselines;
};

static void testers_done(struct testers *testers)
{
    for (size_t i = 0; i < COUNT(testers->items); i++) {
        rerun_done(&testers->items[i].rerun);
        json_decref(testers->items[i].tally);
        sqlite3_close_v2(testers->backtest.threads[i].db);
    }
    baselines_done(&testers->baselines);
}

static int print_alert(void *context, const json_t *alert)
{
    struct tester *tester = context;
    backtest_await_turn(tester->thread);
    return print_json(alert, &tester->thread->error);
}

static int add_to_tally(void *context, const json_t *alert)
{
    const struct tester *tester = context;
    const char *rule = json_str_at(alert, "rule").ptr;
    if (!json_object_get(tester->tally, rule))
        json_object_set_new(tester->tally, rule,
                            json_pack("{ss,sI,sO?,sO,sO,sI,sO}", "rule", rule, "sandbox",
                                      (json_int_t)tester->thread->sandbox, "id", json_at(alert, "sandbox.id"),
                                      "priority", json_at(alert, "priority"), "action",
                                      json_at(alert, "action.type"), "first_ns",
                                      (json_int_t)alert_time(alert), "output", json_at(alert, "output")));
    json_t *row = json_object_get(tester->tally, rule);
    if (json_at(alert, "action.detail")) /* so it would not be taken live either */
        json_put(row, "action", json_sprintf("%s (audit)", json_str_at(alert, "action.type").ptr));
    json_put(row, "withheld",
             json_integer(json_int_at(row, "withheld") +
                          (json_int_t)json_array_size(json_at(alert, "withheld_calls"))));
    json_put(row, "redacted",
             json_integer(json_int_at(row, "redacted") +
                          (json_int_t)json_array_size(json_at(alert, "redacted_calls"))));
    json_put(row, "alerts", json_integer(json_int_at(row, "alerts") + 1));
    json_put(row, "matches", json_integer(json_int_at(row, "matches") + json_int_at(alert, "count")));
    return 0;
}

static void look_for_profile(struct pipeline_sandbox *piped, const struct event *event)
{
    const struct rerun *rerun = piped->pipeline->context;
    struct tester *tester = rerun->context;
    if (!tester->has_met_profile && event->process)
        tester->has_met_profile =
            profiles_select(&piped->pipeline->rulebook->profiles, event->sandbox, event->process->container);
}

static int after_sandbox(struct backtest_thread *thread)
{
    struct rerun *rerun = thread->pipeline->context;
    struct tester *tester = rerun->context;
    const char *rule;
    json_t *row;
    TRY(rerun_release_alerts(rerun));
    if (!json_object_size(tester->tally))
        return 0;
    backtest_await_turn(thread);
    tester->table->error = &thread->error;
    json_object_foreach (tester->tally, rule, row)
        TRY(table_add(tester->table, row));
    json_object_clear(tester->tally);
    return table_pause(tester->table);
}

/* The cursor goes back to the start of the line, so that whatever is printed next covers it. */
static void show_progress(int percent)
{
    if (percent < 100)
        fprintf(stderr, "%3d%%\r", percent);
    else
        fputs("    \r", stderr);
}

static int prepare(struct testers *testers, struct table *table, struct invocation *invocation)
{
    for (size_t i = 0; i < COUNT(testers->items); i++) {
        struct tester *tester = &testers->items[i];
        tester->thread = &testers->backtest.threads[i];
        tester->table = table;
        tester->tally = json_object();
        tester->rerun.report = table->format == FORMAT_JSON ? print_alert : add_to_tally;
        tester->rerun.context = tester;
        rerun_init(&tester->rerun, invocation->rulebook);
        tester->rerun.pipeline.on_event = invocation->rulebook->profiles.count ? look_for_profile : NULL;
        tester->rerun.pipeline.detector.judges.baselines =
            invocation->config->replays_baselines ? &testers->baselines : NULL;
        tester->thread->pipeline = &tester->rerun.pipeline;
        TRY(open_store(invocation, &tester->thread->db));
    }
    return 0;
}

static void remark_on_profiles(const struct testers *testers)
{
    bool has_met_profile = false, has_alerted = false;
    for (size_t i = 0; i < COUNT(testers->items); i++) {
        has_met_profile |= testers->items[i].has_met_profile;
        has_alerted |= testers->items[i].rerun.has_alerted;
    }
    if (!has_met_profile)
        log_warning("no stored sandbox fits the 'match' of any profile, so none was checked against one");
    else if (!has_alerted)
        log_info("nothing matched: no sandbox departed from its profile, or broke a rule");
}

static void remark_on_baselines(const struct baselines *baselines)
{
    const struct baseline *baseline;
    unsigned judging = 0;
    MAP_FOREACH (baseline, &baselines->by_name)
        judging += baseline_is_judging(baseline);
    log_info("of %" PRIu32 " baselines, %u had seen enough to judge", baselines->by_name.count, judging);
}

static void remark_on_rules(const struct ruleset *rules)
{
    CLEANUP(buf_done) struct buf built_in = {0};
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
}

int command_backtest(struct invocation *invocation)
{
    CLEANUP(table_done) struct table table = {0};
    CLEANUP(testers_done)
    struct testers testers = {.backtest = {.after_each = after_sandbox,
                                           .on_progress = isatty(STDERR_FILENO) ? show_progress : NULL}};
    CLEANUP(filter_done) struct filter filter = {0};
    TRY(table_init(&table, invocation,
                   "rule key=sandbox sandbox=id priority action alerts matches withheld redacted "
                   "first=first_ns example=output",
                   "rule sandbox id priority action alerts matches first_ns output withheld redacted"));
    TRY(prepare(&testers, &table, invocation));
    TRY(open_filter(invocation, testers.backtest.threads[0].db, &filter));
    TRY(backtest_run(&testers.backtest, &filter, invocation->error));
    table.error = invocation->error;
    TRY(table_flush(&table));
    if (invocation->rulebook->profiles.count)
        remark_on_profiles(&testers);
    if (invocation->config->replays_baselines)
        remark_on_baselines(&testers.baselines);
    remark_on_rules(invocation->rulebook->rules);
    return 0;
}
