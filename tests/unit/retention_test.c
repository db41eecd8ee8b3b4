#include <stdio.h>

#include "pipeline/script.h"
#include "store/retention.h"
#include "trial.h"
#include "unit.h"

#define RULES                                                                                                \
    "- {rule: minor, desc: d, priority: notice, output: o, condition: fd.name = /minor}\n"                   \
    "- {rule: grave, desc: d, priority: critical, output: o, condition: fd.name = /grave}\n"

static void store_alert(struct pipeline_sandbox *piped, json_t *alert, enum action action)
{
    recorder_alert(&piped->recorder, alert, piped->recorder.last_row, true);
    json_decref(alert);
}

struct history {
    struct scratch_store scratch;
    struct statements statements;
    struct counters counters;
};

/* Stores a sandbox for each script, with the keys 1, 2 and so on. */
static void history_init(struct history *history, const char *const *scripts)
{
    CLEANUP(trial_done) struct trial trial = {0};
    *history = (struct history){0};
    scratch_store_init(&history->scratch);
    assert_int_equal(trial_load(&trial, RULES), 0);
    assert_int_equal(
        store_open(history->scratch.path, true, &history->counters, &trial.pipeline.store, &trial.error), 0);
    trial.pipeline.on_alert = store_alert;
    for (; *scripts; scripts++) {
        CLEANUP(pipeline_sandbox_done) struct pipeline_sandbox piped;
        pipeline_sandbox_init(&piped, &trial.pipeline, 0);
        assert_int_equal(script_run(str_of(*scripts), &piped.tracked, &trial.error), 0);
        pipeline_sandbox_end(&piped, 0);
    }
    assert_int_equal(store_close(trial.pipeline.store), 0);
    assert_int_equal(database_open_writer(history->scratch.path, NULL, &history->statements.db, &trial.error),
                     0);
}

static void history_done(struct history *history)
{
    statements_done(&history->statements);
    scratch_store_done(&history->scratch);
}

static void retain(struct history *history, struct store_limits limits, int64_t later)
{
    CLEANUP(retention_done)
    struct retention retention = {.statements = &history->statements,
                                  .counters = &history->counters,
                                  .limits = limits,
                                  .now = clock_wall() + later,
                                  .check_age = true};
    struct error error;
    do
        assert_int_equal(retention_step(&retention, &error), 0);
    while (retention.removed);
}

static int64_t used(const struct history *history)
{
    struct store_usage usage;
    struct error error;
    assert_int_equal(store_measure(history->statements.db, &usage, &error), 0);
    return usage.used;
}

static void age_spares_alerts_for_longer(void **state)
{
    CLEANUP(history_done) struct history history;
    struct store_limits limits = {.max_age = DAY, .alert_max_age = 9 * DAY};
    history_init(&history, (const char *[]){"open /a", "open /grave", NULL});
    sqlite3 *db = history.statements.db;
    retain(&history, limits, HOUR);
    assert_int_equal(query_number(db, "SELECT count(*) FROM sandboxes"), 2);
    retain(&history, limits, 2 * DAY);
    assert_int_equal(query_number(db, "SELECT sum(sandbox) FROM sandboxes"), 2);
    retain(&history, limits, 10 * DAY);
    assert_int_equal(query_number(db, "SELECT (SELECT count(*) FROM event) + (SELECT count(*) FROM process)"
                                      " + (SELECT count(*) FROM phrase) + (SELECT count(*) FROM alert)"),
                     0);
}

static void a_flood_loses_its_own_history_and_that_is_a_gap(void **state)
{
    CLEANUP(history_done) struct history history;
    history_init(&history, (const char *[]){"50x open /quiet/{n}", "30000x run /bin/tool {n}", NULL});
    sqlite3 *db = history.statements.db;
    int64_t events = query_number(db, "SELECT count(*) FROM events"), most = used(&history) / 3;
    retain(&history, (struct store_limits){.max_size = most}, 0);
    assert_in_range(used(&history), most / 2, most);
    assert_int_equal(query_number(db, "SELECT count(path) FROM events WHERE sandbox = 1"), 50);
    assert_int_equal(query_number(db, "SELECT count(*) FROM events WHERE type = 'execve' AND exe IS NULL"),
                     0);
    assert_int_equal(
        query_number(db, "SELECT count(*) + (SELECT sum(lost) FROM gaps WHERE sandbox = 2) FROM events"),
        events);
}

static void a_store_that_is_a_little_too_large_loses_a_little(void **state)
{
    CLEANUP(history_done) struct history history;
    history_init(&history, (const char *[]){"5000x open /a/path/of/an/ordinary/length/{n}", NULL});
    int64_t most = used(&history) - 1;
    retain(&history, (struct store_limits){.max_size = most}, 0);
    assert_in_range(used(&history), 0, most);
    assert_in_range(query_number(history.statements.db, "SELECT count(path) FROM events"), 4000, 4999);
}

static void minor_alerts_go_before_grave_ones(void **state)
{
    CLEANUP(history_done) struct history history;
    history_init(&history,
                 (const char *[]){"open /grave", "400x open /minor", "400x open /minor; open /grave", NULL});
    retain(&history, (struct store_limits){.max_size = used(&history) / 2}, 0);
    assert_int_equal(query_number(history.statements.db, "SELECT count(*) FROM alerts WHERE rule = 'grave'"),
                     2);
    assert_in_range(query_number(history.statements.db, "SELECT count(*) FROM alerts"), 2, 500);
}

int test_retention(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(age_spares_alerts_for_longer),
        cmocka_unit_test(a_flood_loses_its_own_history_and_that_is_a_gap),
        cmocka_unit_test(a_store_that_is_a_little_too_large_loses_a_little),
        cmocka_unit_test(minor_alerts_go_before_grave_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
