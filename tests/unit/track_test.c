#include "decode/session.h"
#include "decode/skim.h"
#include "decoding.h"
#include "ingest/trace_file.h"
#include "pipeline/script.h"
#include "track/descriptors.h"
#include "track/track.h"
#include "unit.h"

static void feed(struct sandbox *sandbox, struct str packet, struct arena *arena)
{
    struct point point;
    arena_reset(arena);
    if (point_decode(packet, arena, &sandbox->arch, &point) == 0)
        track_point(sandbox, &point, sandbox->now + 1);
}

static void every_message_decodes_and_survives_damage(void **state)
{
    CLEANUP(trace_file_done) struct trace_file trace = {0};
    CLEANUP(arena_done) struct arena arena = {0};
    struct sandbox sandbox;
    struct error error;
    struct str packet;
    uint64_t types = 0;
    sandbox_init(&sandbox, NULL, NULL);
    assert_int_equal(trace_file_open(&trace, TRACES "/runsc-2026-08/every-point.trace.gz", &error), 0);
    while (trace_file_next(&trace, &packet, &error) > 0) {
        assert_int_equal(point_decode(packet, &arena, &sandbox.arch, &(struct point){0}), 0);
        types |= UINT64_C(1) << packet.ptr[2];
        feed(&sandbox, packet, &arena);
        for (int i = 0; i < 8; i++) {
            feed(&sandbox, str_head(packet, random_below((uint32_t)packet.len)), &arena);
            ((unsigned char *)trace.record.data)[random_below((uint32_t)packet.len)] ^= 1u << random_below(8);
            feed(&sandbox, packet, &arena);
        }
    }
    assert_int_equal(__builtin_popcountll(types), 38);
    sandbox_done(&sandbox);
    assert_int_equal(sandbox.memory, 0);
}

static void skimming_a_packet_is_the_same_as_unpacking_it(void **state)
{
    static const char *const recordings[] = {TRACES "/runsc-2026-08/every-point.trace.gz",
                                             TRACES "/runsc-2026-08/ok-c-build.trace.gz"};
    CLEANUP(arena_done) struct arena arena = {0};
    size_t packets = 0, skimmed = 0;
    for (size_t i = 0; i < COUNT(recordings); i++) {
        CLEANUP(trace_file_done) struct trace_file trace = {0};
        struct error error;
        assert_int_equal(trace_file_open(&trace, recordings[i], &error), 0);
        for (struct str packet; trace_file_next(&trace, &packet, &error) > 0; packets++) {
            skimmed +=
                skim((unsigned char)packet.ptr[2], str_skip(packet, 8), &(struct point){0}, &(uint64_t){0});
            for (int damage = 0; damage < 4; damage++) {
                assert_true(decodes_alike(packet, &arena));
                assert_true(decodes_alike(str_head(packet, random_below((uint32_t)packet.len)), &arena));
                ((unsigned char *)trace.record.data)[random_below((uint32_t)packet.len)] ^=
                    1u << random_below(8);
            }
        }
    }
    assert_in_range(skimmed, packets * 3 / 5, packets);
}

static void syscall_numbers_follow_the_architecture(void **state)
{
    CLEANUP(arena_done) struct arena arena = {0};
    CLEANUP(buf_done) struct buf text = {0};
    JSON_AUTO json_t *session = session_config(&(struct trace_needs){.environment = false},
                                               &(struct trace_sink){.socket = "/s"}, ARCH_ARM64);
    enum arch arch = ARCH_X86_64;
    struct point point;
    assert_int_equal(point_decode(STR("\x08\0\x07\0\0\0\0\0\x18\x38"), &arena, &arch, &point),
                     0); /* Open{sysno: 56} */
    assert_true(arch == ARCH_ARM64 && point.type == EVT_OPENAT);
    assert_int_equal(event_type_of_sysno(56, ARCH_X86_64), EVT_CLONE);
    json_add(&text, session);
    assert_non_null(strstr(buf_text(&text), "sysno/221/enter"));
    assert_null(strstr(buf_text(&text), "syscall/open/"));
}

static void an_endless_line_of_descent_takes_bounded_memory(void **state)
{
    CLEANUP(sandbox_done) struct sandbox sandbox;
    sandbox_init(&sandbox, NULL, NULL);
    for (int32_t pid = 1; pid < 20000; pid++) {
        track_point(
            &sandbox,
            &(struct point){.kind = POINT_CLONE, .pid = pid, .tid = pid, .args = {0, pid + 1, pid + 1}}, pid);
        track_point(&sandbox, &(struct point){.kind = POINT_PROCESS_EXIT, .pid = pid, .tid = pid}, pid);
    }
    assert_int_equal(sandbox.groups.count, 1);
    assert_int_equal(group_find(&sandbox, 20000)->process->parent->parent->pid, 19998);
    assert_in_range(sandbox.memory, 1, 32 * KIB);
}

static void note_type(void *log, struct event *event)
{
    buf_printf(log, "%s%s ", event_type_name(event->type), event->result < 0 ? "!" : "");
}

/* New gVisor reports success for an exec before it has looked for the file. */
static void an_unreported_exec_is_judged_by_what_follows(void **state)
{
    CLEANUP(buf_done) struct buf log = {0};
    CLEANUP(sandbox_done) struct sandbox sandbox;
    sandbox_init(&sandbox, note_type, &log);
    track_point(&sandbox, &(struct point){.kind = POINT_START, .pid = 1, .tid = 1}, 1);
    buf_clear(&log);
    for (int attempt = 0; attempt < 2; attempt++)
        for (int exit = 0; exit < 2; exit++)
            track_point(&sandbox,
                        &(struct point){.kind = POINT_SYSCALL,
                                        .type = EVT_EXECVE,
                                        .pid = 1,
                                        .tid = 1,
                                        .is_exit = exit,
                                        .path = attempt ? STR("/b/tool") : STR("/a/tool")},
                        2);
    track_point(&sandbox, &(struct point){.kind = POINT_RAW, .type = EVT_ARCH_PRCTL, .pid = 1, .tid = 1}, 3);
    assert_string_equal(buf_text(&log), "execve! execve gap ");
    assert_str(group_find(&sandbox, 1)->process->program->path, "/b/tool");
}

static void note_growth(void *greatest, struct event *event)
{
    if (event->type == EVT_CLONE)
        *(int64_t *)greatest = MAX(*(int64_t *)greatest, event->args[2]);
}

static void children_share_their_parents_descriptors(void **state)
{
    CLEANUP(sandbox_done) struct sandbox sandbox;
    struct error error;
    sandbox_init(&sandbox, NULL, NULL);
    assert_int_equal(script_run(STR("2000x open /a; 500x spawn; fork; close; exit"), &sandbox, &error), 0);
    assert_in_range(sandbox.memory, 1, MIB);
    assert_non_null(descriptor_find(group_find(&sandbox, 1)->descriptors, 2002));
    assert_non_null(descriptor_find(group_find(&sandbox, 2)->descriptors, 2002));
}

static void processes_are_counted_after_their_detail_is_forgotten(void **state)
{
    CLEANUP(sandbox_done) struct sandbox sandbox;
    static char filler[ARGS_LIMIT];
    struct str argv[] = {STR("x"), {filler, sizeof filler}};
    int64_t growth = 0;
    sandbox_init(&sandbox, note_growth, &growth);
    track_point(&sandbox, &(struct point){.kind = POINT_START, .pid = 1, .tid = 1}, MINUTE);
    for (int32_t pid = 2; pid <= 3001; pid++) {
        track_point(&sandbox, &(struct point){.kind = POINT_CLONE, .pid = 1, .tid = 1, .args = {0, pid, pid}},
                    MINUTE);
        track_point(&sandbox,
                    &(struct point){.kind = POINT_EXEC,
                                    .pid = pid,
                                    .tid = pid,
                                    .path = STR("/x"),
                                    .argv = {argv, COUNT(argv)},
                                    .exec = &(struct exec_facts){.inode = 0}},
                    MINUTE);
    }
    assert_true(sandbox.evicted.count > 0);
    assert_in_range(sandbox.memory, 1, SANDBOX_MEMORY_LIMIT + 64 * KIB);
    assert_int_equal(growth, 3000);
}

int test_track(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_message_decodes_and_survives_damage),
        cmocka_unit_test(skimming_a_packet_is_the_same_as_unpacking_it),
        cmocka_unit_test(syscall_numbers_follow_the_architecture),
        cmocka_unit_test(an_endless_line_of_descent_takes_bounded_memory),
        cmocka_unit_test(an_unreported_exec_is_judged_by_what_follows),
        cmocka_unit_test(children_share_their_parents_descriptors),
        cmocka_unit_test(processes_are_counted_after_their_detail_is_forgotten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
