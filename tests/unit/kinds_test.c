/* The numbers that the store holds, or an upgrade hands over. These lists only ever grow at their ends. */
#include "base/buf.h"
#include "kinds/action.h"
#include "kinds/gap.h"
#include "track/event.h"
#include "unit.h"

static void assert_names(const char *const *names, size_t count, const char *pinned)
{
    CLEANUP(buf_done) struct buf joined = {0};
    for (size_t i = 0; i < count; i++) {
        assert_non_null(names[i]);
        buf_separate(&joined, " ");
        buf_puts(&joined, names[i]);
    }
    buf_truncate(&joined, MIN(joined.len, strlen(pinned)));
    assert_string_equal(buf_text(&joined), pinned);
}

static void small_kinds_keep_their_numbers(void **state)
{
    assert_names(action_names, ACTION_COUNT, "alert pause kill resume attach deny kill-call isolate");
    assert_names(status_names, STATUS_COUNT, "none audit done gone refused failed");
    assert_names(gap_cause_names, GAP_CAUSE_COUNT,
                 "dropped unencodable evicted unknown-process worker-restart upgrade stopped reconfigured "
                 "detached unwatched cut-off shed retention undelivered corrupt-store rejected "
                 "incomplete-facts witness-dropped");
    assert_names(violation_names, VIOLATION_COUNT, "malformed oversized handshake limit crash");
    assert_names(anomaly_kind_names, ANOMALY_KIND_COUNT,
                 "program parent read write destination listen processes rate rare-program rare-destination "
                 "unusual-tool hidden-program misplaced-program detached-program disguised-program "
                 "decoded-program open-listener raw-socket new-root system-write hidden-write many-processes "
                 "many-ports many-files-replaced");
    assert_names(
        file_kind_names, FILE_KIND_COUNT,
        "unknown file directory ipv4 ipv6 unix pipe event signalfd inotify timerfd netlink memfd other");
    assert_names(transport_names, TRANSPORT_COUNT, "<NA> tcp udp icmp raw");
}

/* The integration tests compare each number with a released store's. */
static void event_types_have_no_hole_and_no_shared_name(void **state)
{
    for (unsigned type = EVT_UNKNOWN + 1; type < event_type_count(); type++) {
        assert_non_null(event_type_name(type));
        assert_int_equal(event_type_find(str_of(event_type_name(type))), type);
    }
}

static void the_views_types_are_what_they_assume(void **state)
{
    for (unsigned type = 0; type < event_type_count(); type++) {
        assert_int_equal(event_type_is_open(type), type >= 1 && type <= 3);
        assert_int_equal(event_type_is_io(type), type >= 5 && type <= 14);
    }
}

int test_kinds(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_kinds_keep_their_numbers),
        cmocka_unit_test(event_types_have_no_hole_and_no_shared_name),
        cmocka_unit_test(the_views_types_are_what_they_assume),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
