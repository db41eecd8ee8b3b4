#include <netinet/in.h>

#include "track/lookups.h"
#include "track/marks.h"
#include "track/track.h"
#include "track/traffic.h"
#include "unit.h"

#define QUESTION_PART "\4pypi\3org\0\0\1\0\1"
#define QUESTION "\0\7\1\0\0\1\0\0\0\0\0\0" QUESTION_PART
#define ANSWER "\0\7\201\200\0\1\0\1\0\0\0\0" QUESTION_PART "\300\14\0\1\0\1\0\0\0\74\0\4\313\0\161\11"
#define FRAMED_QUESTION STR("\0\32" QUESTION)
#define FRAMED_ANSWER STR("\0\52" ANSWER)

static const struct endpoint client = {.ip = {.version = 4, .bits = 32, .bytes = {192, 0, 2, 2}},
                                       .port = 4000},
                             server = {.ip = {.version = 4, .bits = 32, .bytes = {192, 0, 2, 53}},
                                       .port = DNS_PORT};

static int set_up(void **state)
{
    static struct sandbox sandbox;
    static struct resolvers resolvers = {.count = 1};
    resolvers.networks[0] = server.ip;
    sandbox_init(&sandbox, NULL, NULL);
    sandbox.now = HOUR;
    sandbox.network.resolvers = &resolvers;
    *state = &sandbox;
    return 0;
}

static int tear_down(void **state)
{
    sandbox_done(*state);
    return 0;
}

/* With no payload, it is a SYN. */
static void pass(struct sandbox *sandbox, enum direction direction, uint8_t protocol, uint32_t sequence,
                 struct str payload)
{
    traffic_take(sandbox, &(struct packet){.direction = direction,
                                           .protocol = protocol,
                                           .source = direction == OUTGOING ? client : server,
                                           .destination = direction == OUTGOING ? server : client,
                                           .is_syn = !payload.len,
                                           .sequence = sequence,
                                           .payload = payload});
}

static void ask_over_tcp(struct sandbox *sandbox, uint32_t servers_start)
{
    pass(sandbox, OUTGOING, IPPROTO_TCP, 1, STR(""));
    pass(sandbox, INCOMING, IPPROTO_TCP, servers_start, STR(""));
    pass(sandbox, OUTGOING, IPPROTO_TCP, 1, FRAMED_QUESTION);
}

static void an_answer_counts_however_its_segments_are_cut_and_repeated(void **state)
{
    struct sandbox *sandbox = *state;
    for (int round = 0; round < 200; round++) {
        uint32_t start = UINT32_MAX - random_below(64);
        names_done(&sandbox->network.names);
        ask_over_tcp(sandbox, start);
        for (uint32_t sent = 0; sent < FRAMED_ANSWER.len;) {
            uint32_t from = random_below(sent + 1), len = 1 + random_below(16);
            assert_null(names_at(&sandbox->network.names, 0));
            pass(sandbox, INCOMING, IPPROTO_TCP, start + from, str_head(str_skip(FRAMED_ANSWER, from), len));
            sent = MAX(sent, from + len);
        }
        assert_string_equal(names_at(&sandbox->network.names, 0)->name, "pypi.org");
    }
    assert_int_equal(sandbox->network.lost, 0);
}

static void the_end_of_a_message_never_passes_for_an_answer(void **state)
{
    struct sandbox *sandbox = *state;
    ask_over_tcp(sandbox, 100);
    pass(sandbox, INCOMING, IPPROTO_TCP, 102, FRAMED_ANSWER); /* early */
    assert_int_equal(sandbox->network.lost, 1);
    pass(sandbox, INCOMING, IPPROTO_TCP, 100, STR("\0\54"));
    pass(sandbox, INCOMING, IPPROTO_TCP, 102, FRAMED_ANSWER);
    pass(sandbox, INCOMING, IPPROTO_TCP, 102, FRAMED_ANSWER); /* again */

    pass(sandbox, INCOMING, IPPROTO_TCP, 146, STR("\0\54"));
    sandbox->now += MINUTE;
    lookups_expire(sandbox, false);
    pass(sandbox, OUTGOING, IPPROTO_TCP, 1 + FRAMED_QUESTION.len, FRAMED_QUESTION);
    pass(sandbox, INCOMING, IPPROTO_TCP, 148, FRAMED_ANSWER); /* too late */
    assert_null(names_at(&sandbox->network.names, 0));
}

static void an_answer_must_come_as_its_question_went(void **state)
{
    struct sandbox *sandbox = *state;
    pass(sandbox, OUTGOING, IPPROTO_UDP, 0, STR(QUESTION));
    pass(sandbox, INCOMING, IPPROTO_TCP, 100, STR(""));
    pass(sandbox, INCOMING, IPPROTO_TCP, 100, FRAMED_ANSWER);
    assert_null(names_at(&sandbox->network.names, 0));
    pass(sandbox, INCOMING, IPPROTO_UDP, 0, STR(ANSWER));
    assert_non_null(names_at(&sandbox->network.names, 0));
}

static void a_name_lasts_for_as_long_as_its_address_is_used(void **state)
{
    struct sandbox *sandbox = *state;
    CLEANUP(buf_done) struct buf found = {0};
    pass(sandbox, OUTGOING, IPPROTO_UDP, 0, STR(QUESTION));
    pass(sandbox, INCOMING, IPPROTO_UDP, 0, STR(ANSWER));
    const struct address_name *entry = names_at(&sandbox->network.names, 0);
    for (int64_t age = 20 * HOUR; age <= 100 * HOUR; age += 20 * HOUR) {
        buf_clear(&found);
        names_use(&sandbox->network.names, &entry->address, sandbox->now + age, true, &found);
        assert_string_equal(buf_text(&found), entry->name);
    }
    buf_clear(&found);
    names_use(&sandbox->network.names, &entry->address, sandbox->now + 125 * HOUR, true, &found);
    assert_int_equal(found.len, 0);
}

static void any_raw_socket_leaves_a_mark(void **state)
{
    static const struct {
        int64_t domain, type, protocol;
        uint32_t marks;
    } cases[] = {
        {AF_INET, SOCK_RAW, IPPROTO_UDP, 1}, {AF_INET, SOCK_RAW, IPPROTO_ICMP, 1},
        {AF_PACKET, SOCK_DGRAM, 0, 1},       {AF_INET, SOCK_DGRAM, IPPROTO_ICMP, 0},
        {AF_NETLINK, SOCK_RAW, 0, 0},
    };
    struct sandbox *sandbox = *state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        marks_done(&sandbox->marks);
        track_point(sandbox,
                    &(struct point){.kind = POINT_SYSCALL,
                                    .type = EVT_SOCKET,
                                    .is_exit = true,
                                    .pid = 1,
                                    .tid = 1,
                                    .result = 3,
                                    .args = {cases[i].domain, cases[i].type, cases[i].protocol}},
                    HOUR);
        assert_int_equal(sandbox->marks.by_name.count, cases[i].marks);
    }
}

int test_network(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(an_answer_counts_however_its_segments_are_cut_and_repeated, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(the_end_of_a_message_never_passes_for_an_answer, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_answer_must_come_as_its_question_went, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_name_lasts_for_as_long_as_its_address_is_used, set_up, tear_down),
        cmocka_unit_test_setup_teardown(any_raw_socket_leaves_a_mark, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
