#include "calls/verdict.h"
#include "trial.h"
#include "unit.h"

#define OPENS "condition: evt.type = openat, "
#define SEQUENCE "sequence: {within: 10s, steps: [fd.name = /a, fd.name = /b]"

static void a_threshold_counts_within_its_window(void **state)
{
    const char *rule = OPENS "threshold: {count: 3, within: 10s}";
    assert_int_equal(count_alerts(rule, "2x open /a"), 0);
    assert_int_equal(count_alerts(rule, "7x open /a"), 2);
    assert_int_equal(count_alerts(rule, "open /a; wait 6s; open /a; wait 6s; open /a"), 0);
    assert_int_equal(count_alerts(rule, "open /a; wait 6s; open /a; wait 6s; 2x open /a"), 1);
}

static void distinct_and_by_narrow_a_threshold(void **state)
{
    const char *distinct = OPENS "threshold: {count: 3, within: 10s, distinct: [fd.name]}";
    const char *by = OPENS "threshold: {count: 3, within: 10s, by: [proc.pid]}";
    assert_int_equal(count_alerts(distinct, "9x open /a; 9x open /b"), 0);
    assert_int_equal(count_alerts(distinct, "3x open /{n}"), 1);
    assert_int_equal(count_alerts(by, "2x open /a; fork; 2x open /a"), 0);
    assert_int_equal(count_alerts(by, "2x open /a; fork; 2x open /a; exit; open /a"), 1);
}

static void a_sequence_needs_its_order_and_its_pace(void **state)
{
    assert_int_equal(count_alerts(SEQUENCE "}", "open /a; open /x; open /b; open /b"), 1);
    assert_int_equal(count_alerts(SEQUENCE "}", "open /b; open /a"), 0);
    assert_int_equal(count_alerts(SEQUENCE "}", "open /a; wait 11s; open /b"), 0);
    assert_int_equal(count_alerts(SEQUENCE "}", "open /a; wait 6s; open /a; wait 6s; open /b"), 1);
    assert_int_equal(count_alerts(SEQUENCE ", by: [proc.pid]}", "open /a; fork; open /b"), 0);
}

static void windows_that_are_forgotten_are_a_gap(void **state)
{
    CLEANUP(trial_done) struct trial trial = {0};
    assert_int_equal(trial_load_rule(&trial, OPENS "threshold: {count: 2, within: 1h, by: [fd.name]}"), 0);
    assert_int_equal(trial_play(&trial, "5000x open /{n} ENOENT"), 0);
    assert_true(trial.counters.gaps[GAP_EVICTED] > 0);
}

static void a_cooldown_counts_repeats_until_it_ends(void **state)
{
    CLEANUP(trial_done) struct trial trial = {0};
    assert_int_equal(trial_load_rule(&trial, OPENS "cooldown: 1m"), 0);
    assert_int_equal(trial_play(&trial, "5x open /a; wait 59s; open /a; wait 2s; 3x open /a"), 2);
    const struct firing *firing = map_next(&trial.piped.detection.firings, &(uint32_t){0});
    assert_int_equal(firing->superseded_count, 6);
    assert_int_equal(firing->count, 3);
}

static void a_file_matches_each_rule_once_however_many_rules_there_are(void **state)
{
    CLEANUP(trial_done) struct trial trial = {0};
    CLEANUP(buf_done) struct buf rules = {0};
    for (int i = 0; i < 200; i++)
        buf_printf(&rules,
                   "- {rule: r%d, desc: d, priority: info, output: o, condition: file.read startswith /s}\n",
                   i);
    assert_int_equal(trial_load(&trial, buf_text(&rules)), 0);
    assert_int_equal(trial_play(&trial, "open /s/link; read /s/real; read /s/real"), 200);
}

static void an_action_on_a_call_falls_back_to_what_is_possible(void **state)
{
    CLEANUP(trial_done) struct trial trial = {0};
    static const char *const expected[] = {"kill", "deny", "kill-call"};
    assert_int_equal(
        trial_load_rule(&trial,
                        "condition: evt.type = execve and proc.name = bad, action: deny, cooldown: 1h"),
        0);
    assert_int_equal(trial_play(&trial, "run /bad; tool /bad; exit; tool /good; run /bad; run /bad"),
                     COUNT(expected));
    for (size_t i = 0; i < COUNT(expected); i++)
        assert_str(json_str_at(json_array_get(trial.alerts, i), "action.type"), expected[i]);
}

int test_detect(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_threshold_counts_within_its_window),
        cmocka_unit_test(distinct_and_by_narrow_a_threshold),
        cmocka_unit_test(a_sequence_needs_its_order_and_its_pace),
        cmocka_unit_test(windows_that_are_forgotten_are_a_gap),
        cmocka_unit_test(a_cooldown_counts_repeats_until_it_ends),
        cmocka_unit_test(an_action_on_a_call_falls_back_to_what_is_possible),

        cmocka_unit_test(a_file_matches_each_rule_once_however_many_rules_there_are),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
