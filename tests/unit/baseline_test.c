#include <stdio.h>

#include "baseline/baseline.h"
#include "unit.h"

static struct baseline *with_sandboxes(struct baselines *baselines, const char *name, int count)
{
    struct baseline *baseline = baselines_open(baselines, str_of(name), count);
    for (int i = 0; i < count; i++)
        baseline_count_sandbox(baseline, 1);
    return baseline;
}

static void what_is_flagged_becomes_common_only_when_many_do_it(void **state)
{
    CLEANUP(baselines_done) struct baselines baselines = {0};
    struct baseline *baseline = with_sandboxes(&baselines, "image", 19);
    struct habit habit = habit_of(ANOMALY_UNUSUAL_TOOL, STR("nc"));
    assert_false(baseline_finds_rare(baseline, &habit));
    baseline_count_sandbox(baseline, 1);
    for (int flagged = 0; flagged < 10; flagged++) {
        assert_true(baseline_finds_rare(baseline, &habit));
        assert_int_equal(baseline_score(baseline, &habit), 80 * (21 - flagged) / 22);
        baseline_count_habit(baseline, &habit, true, 1);
    }
    assert_false(baseline_finds_rare(baseline, &habit));
}

static void it_forgets_slowly_but_not_what_was_accepted(void **state)
{
    CLEANUP(baselines_done) struct baselines baselines = {0};
    struct baseline *baseline = with_sandboxes(&baselines, "image", 20);
    struct habit old = habit_of(ANOMALY_SYSTEM_WRITE, STR("/etc/a")),
                 accepted = habit_of(ANOMALY_NEW_ROOT, STR_NONE);
    for (int i = 0; i < 4; i++)
        baseline_count_habit(baseline, &old, false, 1);
    assert_int_equal(baseline_accept(baseline, &accepted), 0);
    with_sandboxes(&baselines, "image", 1000);
    assert_false(baseline_finds_rare(baseline, &old));
    with_sandboxes(&baselines, "image", 1000);
    assert_true(baseline_finds_rare(baseline, &old));
    assert_false(baseline_finds_rare(baseline, &accepted));
}

static void a_full_baseline_is_small_and_reads_back_the_same(void **state)
{
    CLEANUP(baselines_done) struct baselines baselines = {0};
    struct baseline *full = with_sandboxes(&baselines, "full", 999),
                    *copy = with_sandboxes(&baselines, "copy", 0);
    struct habit habit;
    char name[200];
    for (int n = 0; n < 2 * TALLY_LIMIT; n++) {
        memset(name, n % 2 ? '"' : '\1', sizeof name);
        name[snprintf(name, sizeof name, "%d", n % TALLY_LIMIT)] = '\xff';
        habit = habit_of(ANOMALY_MANY_FILES_REPLACED, (struct str){name, sizeof name});
        baseline_count_habit(full, &habit, false, 1);
    }
    JSON_AUTO json_t *json = baseline_to_json(full);
    assert_int_equal(full->tallies.count, TALLY_LIMIT);
    assert_true(json_dumpb(json, NULL, 0, JSON_COMPACT) < 256000);
    assert_true(TALLY_LIMIT * sizeof(struct tally) + full->tallies.capacity * sizeof(struct map_slot) <
                256000);
    baseline_read_json(copy, json);
    const struct tally *tally;
    MAP_FOREACH (tally, &full->tallies)
        assert_int_equal(baseline_count(copy, &tally->habit), 2);
    habit = habit_of(ANOMALY_SYSTEM_WRITE, STR("/etc/new"));
    assert_int_equal(baseline_accept(full, &habit), 0);
    assert_true(full->tallies.count <= TALLY_LIMIT && !baseline_finds_rare(full, &habit));
}

static void a_namespace_with_many_images_loses_its_own(void **state)
{
    CLEANUP(baselines_done) struct baselines baselines = {0};
    char name[32];
    with_sandboxes(&baselines, "image@quiet", 1);
    for (int n = 0; n < 2 * BASELINE_LIMIT; n++) {
        snprintf(name, sizeof name, "image%d@loud", n);
        baselines_open(&baselines, str_of(name), 100 + n);
    }
    assert_int_equal(baselines.by_name.count, BASELINE_LIMIT);
    assert_non_null(baselines_find(&baselines, STR("image@quiet")));
    assert_null(baselines_find(&baselines, STR("image0@loud")));
}

int test_baseline(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_flagged_becomes_common_only_when_many_do_it),
        cmocka_unit_test(it_forgets_slowly_but_not_what_was_accepted),
        cmocka_unit_test(a_full_baseline_is_small_and_reads_back_the_same),
        cmocka_unit_test(a_namespace_with_many_images_loses_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
