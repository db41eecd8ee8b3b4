#include "calls/charge.h"
#include "calls/verdict.h"
#include "unit.h"

#define INPUTS(...) {__VA_ARGS__}, sizeof((enum call_input[]){__VA_ARGS__}) / sizeof(enum call_input)

/* The arrows of the diagram in calls/call.h. */
static const struct {
    enum call_state from;
    enum call_input input;
    enum call_state to;
} arrows[] = {
    {CALL_ANNOUNCED, CALL_IS_LATE, CALL_OVERDUE},      {CALL_ANNOUNCED, CALL_IS_REFUSED, CALL_STOPPED},
    {CALL_ANNOUNCED, CALL_NEVER_STARTS, CALL_ENDED},   {CALL_ANNOUNCED, CALL_STARTS, CALL_RUNNING},
    {CALL_OVERDUE, CALL_IS_REFUSED, CALL_STOPPED},     {CALL_OVERDUE, CALL_NEVER_STARTS, CALL_ENDED},
    {CALL_OVERDUE, CALL_STARTS, CALL_RUNNING},         {CALL_RUNNING, CALL_EXITS, CALL_ENDED},
    {CALL_RUNNING, CALL_STOP_BEGINS, CALL_STOPPING},   {CALL_ENDED, CALL_STOP_BEGINS, CALL_STOPPING},
    {CALL_STOPPING, CALL_EXITS, CALL_STOPPING},        {CALL_STOPPING, CALL_STOP_FAILS, CALL_RUNNING},
    {CALL_STOPPING, CALL_STOP_SUCCEEDS, CALL_STOPPED}, {CALL_STOPPED, CALL_EXITS, CALL_STOPPED},
};

static void a_call_moves_only_along_the_arrows(void **state)
{
    for (enum call_state from = 0; from < CALL_STATE_COUNT; from++)
        for (enum call_input input = 0; input < CALL_INPUT_COUNT; input++) {
            struct call call = {.state = from};
            size_t i = 0;
            while (i < COUNT(arrows) && (arrows[i].from != from || arrows[i].input != input))
                i++;
            assert_int_equal(call_advance(&call, (struct call_change){.input = input}), i < COUNT(arrows));
            assert_int_equal(call.state, i < COUNT(arrows) ? arrows[i].to : from);
        }
}

static void a_stop_is_reported_only_once_it_has_happened(void **state)
{
    static const struct {
        enum call_input inputs[5];
        size_t count;
        enum verdict_kind kind;
        enum call_ending ending;
    } lives[] = {
        {INPUTS(CALL_STARTS, CALL_EXITS), VERDICT_CLEAN, ENDED_BY_EXIT},
        {INPUTS(CALL_IS_LATE, CALL_STARTS), VERDICT_RUNNING, ENDED_NOT_YET},
        {INPUTS(CALL_STARTS, CALL_STOP_BEGINS), VERDICT_RUNNING, ENDED_NOT_YET},
        {INPUTS(CALL_STARTS, CALL_STOP_BEGINS, CALL_EXITS), VERDICT_RUNNING, ENDED_NOT_YET},
        {INPUTS(CALL_STARTS, CALL_STOP_BEGINS, CALL_STOP_FAILS), VERDICT_RUNNING, ENDED_NOT_YET},
        {INPUTS(CALL_STARTS, CALL_STOP_BEGINS, CALL_EXITS, CALL_STOP_FAILS), VERDICT_CLEAN, ENDED_BY_EXIT},
        {INPUTS(CALL_STARTS, CALL_STOP_BEGINS, CALL_STOP_SUCCEEDS), VERDICT_STOPPED, ENDED_BY_TIMEOUT},
        {INPUTS(CALL_STARTS, CALL_STOP_SUCCEEDS), VERDICT_RUNNING, ENDED_NOT_YET},
    };
    for (size_t i = 0; i < COUNT(lives); i++) {
        struct call call = {0};
        for (size_t n = 0; n < lives[i].count; n++)
            call_advance(
                &call, (struct call_change){.input = lives[i].inputs[n], .pid = 2, .cause = STOP_AT_TIMEOUT});
        assert_int_equal(verdict_kind_of(&call), lives[i].kind);
        assert_int_equal(call_ending_of(&call), lives[i].ending);
    }
}

static void a_verdict_waits_for_an_action_on_the_sandbox(void **state)
{
    for (int was_taken = 0; was_taken <= 1; was_taken++) {
        struct call call = {.state = CALL_ENDED};
        call_await_action(&call, ACTION_KILL);
        assert_int_equal(verdict_kind_of(&call), VERDICT_RUNNING);
        call_settle_action(&call, ACTION_KILL, was_taken);
        assert_int_equal(verdict_kind_of(&call), was_taken ? VERDICT_STOPPED : VERDICT_CLEAN);
    }
}

static void a_verdict_is_the_worst_of_its_calls_whether_live_or_stored(void **state)
{
    static const struct {
        struct call call;
        const char *verdict;
        bool release;
    } cases[] = {
        {{.state = CALL_ENDED}, "clean", true},
        {{.state = CALL_RUNNING}, "running", false},
        {{.state = CALL_ENDED, .gaps = 1u << GAP_DROPPED, .grave_gaps = 1u << GAP_DROPPED},
         "incomplete",
         false},
        {{.state = CALL_STOPPED, .stopped_by = ACTION_DENY}, "stopped", false},
        {{.state = CALL_ENDED}, "stopped", false},
    };
    /* A running call that only the store knows cannot be followed, so its output is not even screened. */
    static const char *const shared[] = {"verdict", "release", "alerts", "gaps"};
    CLEANUP(verdict_done) struct verdict live = {0};
    CLEANUP(verdict_done) struct verdict stored = {0};
    for (size_t i = 0; i < COUNT(cases); i++) {
        JSON_AUTO json_t *record = call_to_record(&cases[i].call);
        verdict_add_call(&live, &cases[i].call);
        verdict_add_record(&stored, record);
        JSON_AUTO json_t *of_live = verdict_to_json(&live);
        JSON_AUTO json_t *of_stored = verdict_to_json(&stored);
        for (size_t key = 0; key < COUNT(shared); key++)
            assert_true(json_equal(json_at(of_live, shared[key]), json_at(of_stored, shared[key])));
        assert_str(json_str_at(of_live, "verdict"), cases[i].verdict);
        assert_int_equal(json_is_true(json_at(of_live, "release")), cases[i].release);
    }
}

int test_calls(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_moves_only_along_the_arrows),
        cmocka_unit_test(a_stop_is_reported_only_once_it_has_happened),
        cmocka_unit_test(a_verdict_waits_for_an_action_on_the_sandbox),
        cmocka_unit_test(a_verdict_is_the_worst_of_its_calls_whether_live_or_stored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
