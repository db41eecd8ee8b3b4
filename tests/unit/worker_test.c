#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/units.h"
#include "detect/alert.h"
#include "link/outcome.h"
#include "link/start.h"
#include "pipeline/script.h"
#include "trial.h"
#include "unit.h"
#include "worker/alerts/outcomes.h"
#include "worker/alerts/printer.h"
#include "worker/confined/confine.h"
#include "worker/setup.h"
#include <sys/mman.h>
#include <sys/syscall.h>

/* Returns a bit for each thing that went otherwise than it should. */
static int probe_confinement(const char *state_folder, const char *inside, const char *outside)
{
    struct error error;
    if (confine(&(struct confinement){.state_folder = state_folder}, &error) < 0)
        return 1;
    bool wrong[] = {
        open(inside, O_WRONLY | O_CREAT, 0600) < 0,
        landlock_version() && open(outside, O_WRONLY | O_CREAT, 0600) >= 0,
        landlock_version() && geteuid() == 0 && open("/etc/shadow", O_RDONLY) >= 0,
        kill(getppid(), 0) == 0,
        socket(AF_UNIX, SOCK_STREAM, 0) >= 0,
        syscall(SYS_io_uring_setup, 1, NULL) >= 0 || errno != EPERM,
        execl("/bin/false", "false", NULL) == 0 || errno != EPERM,
    };
    int bits = 0;
    for (size_t i = 0; i < COUNT(wrong); i++)
        bits |= wrong[i] << (i + 1);
    return bits;
}

static void the_worker_can_write_its_state_and_little_else(void **state)
{
    char folder[] = "/tmp/sandwatch-unit-XXXXXX", inside[64], outside[64];
    int status;
    assert_non_null(mkdtemp(folder));
    snprintf(inside, sizeof inside, "%s/file", folder);
    snprintf(outside, sizeof outside, "%s.outside", folder);
    pid_t child = fork();
    if (child == 0)
        _exit(probe_confinement(folder, inside, outside));
    assert_int_equal(waitpid(child, &status, 0), child);
    unlink(inside);
    unlink(outside);
    rmdir(folder);
    assert_int_equal(status, 0);
}

/* A worker with one sandbox, and the supervisor's end of its channel. */
struct bench {
    struct worker worker;
    struct worker_sandbox sandbox;
    struct setup setup;
    struct counters counters;
    struct scratch_store scratch;
    int supervisor, saved_stdout;
};

static void ignore_message(void *context, struct message *message)
{
}

static void bench_init(struct bench *bench)
{
    struct worker *worker = &bench->worker;
    CLEANUP(closep) int nowhere = open("/dev/null", O_WRONLY);
    struct error error;
    int pair[2];
    *bench = (struct bench){.worker = {.setup = &bench->setup,
                                       .counters = &bench->counters,
                                       .pipeline.counters = &bench->counters},
                            .sandbox = {.worker = worker, .token = 1}};
    scratch_store_init(&bench->scratch);
    CLEANUP(closep) int ledger = memfd_create("ledger", 0);
    assert_int_equal(ftruncate(ledger, LEDGER_SIZE) + ledger_map(ledger, &worker->ledger), 0);
    assert_int_equal(rulebook_of_text("- {rule: r, desc: d, priority: error, output: o, condition: evt.type "
                                      "= openat, action: pause, cooldown: 1h}",
                                      &bench->setup.rulebook, &error),
                     0);
    assert_int_equal(store_open(bench->scratch.path, true, &bench->counters, &worker->pipeline.store, &error),
                     0);
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair) + uv_loop_init(&worker->loop), 0);
    assert_int_equal(channel_open(&worker->loop, pair[0], true, ignore_message, NULL, &worker->channel), 0);
    assert_int_equal(printer_start(worker->pipeline.store, &bench->counters, &worker->printer), 0);
    bench->supervisor = pair[1];
    fflush(stdout);
    bench->saved_stdout = dup(STDOUT_FILENO);
    dup2(nowhere, STDOUT_FILENO);
    outcomes_connect(&worker->pipeline);
    pipeline_use(&worker->pipeline, bench->setup.rulebook);
    pipeline_sandbox_init(&bench->sandbox.piped, &worker->pipeline, 1);
}

/* Ends the bench, and compares the stored alerts with "ACTION:STATUS ...". */
static void bench_expect(struct bench *bench, const char *expected)
{
    struct worker *worker = &bench->worker;
    DATABASE_AUTO sqlite3 *db = NULL;
    JSON_AUTO json_t *rows = NULL;
    struct error error;
    pipeline_sandbox_done(&bench->sandbox.piped);
    outcomes_done(&bench->sandbox);
    printer_stop(worker->printer);
    dup2(bench->saved_stdout, STDOUT_FILENO);
    closep(&bench->saved_stdout);
    closep(&bench->supervisor);
    channel_close(worker->channel);
    uv_run(&worker->loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&worker->loop) + store_close(worker->pipeline.store), 0);
    pipeline_done(&worker->pipeline);
    rulebook_free(bench->setup.rulebook);
    assert_int_equal(database_open_reader(bench->scratch.path, &db, &error), 0);
    database_objects(db, "SELECT group_concat(action || ':' || action_status, ' ') AS seen FROM alerts",
                     NO_CELLS, &rows, &error);
    scratch_store_done(&bench->scratch);
    assert_string_equal(json_str_at(json_array_get(rows, 0), "seen").ptr, expected);
}

/* Returns how many actions the supervisor is asked for. */
static int offend(struct bench *bench, const char *script)
{
    struct error error;
    char message[64];
    int requests = 0;
    assert_int_equal(script_run(str_of(script), &bench->sandbox.piped.tracked, &error), 0);
    while (recv(bench->supervisor, message, sizeof message, MSG_DONTWAIT) > 0)
        requests++;
    return requests;
}

static void report(struct bench *bench, enum action_status status)
{
    JSON_AUTO json_t *outcome = outcome_to_json(&(struct outcome){.status = status, .finished = 1});
    outcomes_settle(&bench->sandbox, ACTION_PAUSE, outcome);
}

static void a_repeat_asks_again_and_is_an_alert_only_if_acted_on(void **state)
{
    struct bench bench;
    bench_init(&bench);
    int first = offend(&bench, "3x open /a");
    report(&bench, STATUS_DONE);
    int while_paused = offend(&bench, "3x open /a");
    report(&bench, STATUS_DONE);
    int once_resumed = offend(&bench, "open /a");
    outcomes_acting(&bench.sandbox, ACTION_PAUSE);
    report(&bench, STATUS_FAILED);
    bench_expect(&bench, "pause:done pause:failed");
    assert_true(first == 1 && while_paused == 1 && once_resumed == 1);
}

static void a_stop_that_failed_while_the_worker_was_away_is_tried_once_more(void **state)
{
    struct bench bench;
    JSON_AUTO json_t *outcome = outcome_to_json(
        &(struct outcome){.status = STATUS_FAILED, .method = "signal", .detail = NO_PID_LIST});
    int requests[2];
    bench_init(&bench);
    bench.worker.pipeline.on_alert(&bench.sandbox.piped,
                                   alert_of_our_own("r", PRIORITY_ERROR, ACTION_KILL_CALL, "", "host"),
                                   ACTION_KILL_CALL);
    offend(&bench, "");
    for (size_t i = 0; i < COUNT(requests); i++) {
        outcomes_settle(&bench.sandbox, ACTION_KILL_CALL, outcome);
        requests[i] = offend(&bench, "");
    }
    bench_expect(&bench, "kill-call:failed");
    assert_true(requests[0] == 1 && requests[1] == 0);
}

static void an_inherited_action_is_never_taken_for_another(void **state)
{
    struct bench bench;
    bench_init(&bench);
    json_t *alert = alert_of_our_own("r", PRIORITY_ERROR, ACTION_KILL, "", "host");
    json_put(alert, "action.type", json_string("from-a-later-release"));
    outcomes_inherit(&bench.sandbox, alert, ALREADY_STORED);
    outcomes_ask_again(&bench.sandbox);
    int requests = offend(&bench, "");
    bench_expect(&bench, "from-a-later-release:failed");
    assert_int_equal(requests, 0);
}

int test_worker(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_worker_can_write_its_state_and_little_else),
        cmocka_unit_test(a_repeat_asks_again_and_is_an_alert_only_if_acted_on),
        cmocka_unit_test(a_stop_that_failed_while_the_worker_was_away_is_tried_once_more),
        cmocka_unit_test(an_inherited_action_is_never_taken_for_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
