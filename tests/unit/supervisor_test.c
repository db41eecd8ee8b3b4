#include "base/rate_limit.h"
#include "base/units.h"
#include "ingest/handshake.h"
#include "runsc/state_file.h"
#include "unit.h"

static void the_rate_limit_slides(void **state)
{
    CLEANUP(rate_limit_done) struct rate_limit limit = {0};
    assert_true(rate_limit_admits(&limit, 2, 0) && rate_limit_admits(&limit, 2, 30 * SECOND));
    assert_false(rate_limit_admits(&limit, 2, 59 * SECOND));
    assert_true(rate_limit_admits(&limit, 2, 61 * SECOND));
    assert_false(rate_limit_admits(&limit, 2, 62 * SECOND));
}

static void a_high_rate_limit_is_still_a_limit(void **state)
{
    CLEANUP(rate_limit_done) struct rate_limit limit = {0};
    int admitted = 0;
    for (int64_t time = 0; time < 12000; time++)
        admitted += rate_limit_admits(&limit, 10000, time);
    assert_int_equal(admitted, 10000);
}

static void nothing_that_a_tenant_wrote_passes_for_the_pid(void **state)
{
    struct str text =
        STR("{\"id\":\"a\",\"status\":\"paused\",\"sandbox\":{\"pid\":7},\"spec\":{\"annotations\":"
            "{\"sandbox\":{\"pid\":1},\"k\":\"\\\"}},\\\"sandbox\\\":{\\\"pid\\\":2}\\\\\"}}}");
    struct container_state scanned;
    assert_int_equal(state_file_scan(text, &scanned), 0);
    assert_true(str_is(scanned.id, "a") && scanned.pid == 7 && scanned.status == CONTAINER_PAUSED);
    for (size_t len = 0; len < text.len; len++)
        assert_int_equal(state_file_scan(str_head(text, len), &scanned), -EAGAIN);
}

static void a_handshake_may_grow(void **state)
{
    assert_true(handshake_is_valid(HANDSHAKE_REPLY));
    assert_true(handshake_is_valid(STR("\x12\x02hi\x08\x87\x01")));
    assert_false(handshake_is_valid(STR("")));
    assert_false(handshake_is_valid(STR("\x08\x00")));
    assert_false(handshake_is_valid(STR("\x08\x01\x12\x7f")));
}

int test_supervisor(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_rate_limit_slides),
        cmocka_unit_test(a_high_rate_limit_is_still_a_limit),
        cmocka_unit_test(nothing_that_a_tenant_wrote_passes_for_the_pid),
        cmocka_unit_test(a_handshake_may_grow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
