#include "worker/calls/verdicts.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/io.h"
#include "calls/verdict.h"
#include "http/api.h"
#include "link/control.h"
#include "query/filter.h"
#include "store/calls.h"
#include "worker/calls/barrier.h"
#include "worker/calls/recent.h"
#include "worker/sandboxes/witness.h"

static bool names_call(const json_t *request, const struct call *call)
{
    if (json_at(request, "key"))
        return call->key == json_int_at(request, "key");
    return call->id[0] && str_is(json_str_at(request, "call"), call->id);
}

static bool names_sandbox(const struct barrier *barrier, const char *id, int64_t key)
{
    struct str name = json_str_at(barrier->request, "sandbox");
    return name.len &&
           (str_is(name, id) || (key && key == json_int_at(json_array_get(barrier->stored, 0), "sandbox")));
}

/* An id can be used again, and then means its newest sandbox; but one that only claims the id counts too. */
static bool has_live_namesake(const struct barrier *barrier)
{
    const struct worker_sandbox *sandbox;
    MAP_FOREACH (sandbox, &barrier->worker->sandboxes)
        if (sandbox->piped.tracked.verified && names_sandbox(barrier, sandbox->piped.tracked.id, 0))
            return true;
    return false;
}

static bool audits(const struct barrier *barrier)
{
    return worker_config(barrier->worker)->audit;
}

static void add_call(struct verdict *verdict, const struct barrier *barrier, int64_t sandbox_key,
                     const struct call *call)
{
    verdict_add_call(verdict, call, audits(barrier));
    for (size_t i = json_array_size(barrier->stored); i--;) {
        json_t *row = json_array_get(barrier->stored, i);
        if (json_int_at(row, "sandbox") == sandbox_key && json_int_at(row, "key") == call->key)
            json_put(row, "superseded", json_true());
    }
}

static void add_live_sandbox(struct verdict *verdict, const struct barrier *barrier,
                             const struct worker_sandbox *sandbox)
{
    const struct call *call;
    add_call(verdict, barrier, sandbox->piped.recorder.key, sandbox->piped.tracked.whole);
    for (size_t i = 0; (call = sandbox_call_at(&sandbox->piped.tracked, i)); i++)
        if (!call_has_ended(call))
            verdict_add_kind(verdict, VERDICT_RUNNING, audits(barrier));
}

/* Word of its start, or of an action's outcome, is on its way. */
static bool is_worth_awaiting(const struct barrier *barrier, const struct call *call)
{
    const struct config *config = worker_config(barrier->worker);
    int64_t waited = clock_steady() - barrier->began;
    return (call_awaits_pid(call) && waited < config->runsc_deadline) ||
           (call_awaits_outcome(call) && waited < config_answer_deadline(config) - SECOND);
}

/* A sandbox whose stream has closed is either ending, or has been lost from sight. */
static bool is_settling(const struct worker_sandbox *sandbox)
{
    return sandbox && !sandbox->reader &&
           !(sandbox->piped.tracked.whole->gaps || sandbox->piped.tracked.whole->stopped_by);
}

/* So that the next worker would give the same verdict. */
static void store_what_was_said(const struct barrier *barrier)
{
    const struct recent_call *recent;
    for (size_t i = 0; (recent = recent_at(barrier->worker, i)); i++) {
        struct worker_sandbox *sandbox =
            recent->call->outdated & COPY_IN_STORE && names_call(barrier->request, recent->call)
                ? map_get(&barrier->worker->sandboxes, (uint64_t)recent->token)
                : NULL;
        if (sandbox)
            recorder_flush(&sandbox->piped.recorder);
    }
}

/* Each returns false if it is too soon. */
static bool add_calls(struct verdict *verdict, const struct barrier *barrier)
{
    const struct recent_call *recent;
    for (size_t i = 0; (recent = recent_at(barrier->worker, i)); i++)
        if (names_call(barrier->request, recent->call) && is_worth_awaiting(barrier, recent->call))
            return false;
    for (size_t i = 0; (recent = recent_at(barrier->worker, i)); i++)
        if (names_call(barrier->request, recent->call))
            add_call(verdict, barrier, recent->sandbox_key, recent->call);
    return true;
}

static bool add_sandboxes(struct verdict *verdict, const struct barrier *barrier, bool past_is_over)
{
    const struct recent_call *recent;
    const struct worker_sandbox *sandbox;
    for (size_t i = 0; !past_is_over && (recent = recent_at(barrier->worker, i)); i++)
        if (recent->sandbox_id && names_sandbox(barrier, recent->sandbox_id, recent->sandbox_key))
            add_call(verdict, barrier, recent->sandbox_key, recent->call);
    MAP_FOREACH (sandbox, &barrier->worker->sandboxes) {
        if (!names_sandbox(barrier, sandbox->piped.tracked.id, sandbox->piped.recorder.key))
            continue;
        if (is_settling(sandbox) || is_worth_awaiting(barrier, sandbox->piped.tracked.whole))
            return false;
        add_live_sandbox(verdict, barrier, sandbox);
    }
    return true;
}

static bool conclude(struct barrier *barrier)
{
    CLEANUP(verdict_done) struct verdict verdict = {0};
    bool is_of_sandbox = json_at(barrier->request, "sandbox"),
         past_is_over = is_of_sandbox && has_live_namesake(barrier);
    if (!(is_of_sandbox ? add_sandboxes(&verdict, barrier, past_is_over) : add_calls(&verdict, barrier)))
        return false;
    for (size_t i = 0; !past_is_over && i < json_array_size(barrier->stored); i++)
        if (!json_at(json_array_get(barrier->stored, i), "superseded"))
            verdict_add_record(&verdict, json_at(json_array_get(barrier->stored, i), "record"),
                               audits(barrier));
    barrier_answer(barrier, verdict_to_json(&verdict, audits(barrier)));
    store_what_was_said(barrier);
    return true;
}

/* Its datagrams are judged by a barrier of their own, which is ahead of this one. */
static void await_whole_sandbox(struct barrier *barrier, struct worker_sandbox *sandbox)
{
    if (witness_can_be_read(sandbox)) {
        worker_sandbox_enter(sandbox);
        witness_catch_up(&sandbox->piped);
        witness_settle(sandbox);
        worker_sandbox_leave(sandbox);
    }
    barrier_await_sandbox(barrier, sandbox);
}

/* Returns whether any call or sandbox in memory is concerned. */
static bool await_sandboxes(struct barrier *barrier)
{
    const struct worker *worker = barrier->worker;
    const struct recent_call *recent;
    struct worker_sandbox *sandbox;
    bool found = false;
    for (size_t i = 0; (recent = recent_at(worker, i)); i++)
        if (names_call(barrier->request, recent->call)) {
            found = true;
            if (call_is_active(recent->call))
                barrier_await_sandbox(barrier, map_get(&worker->sandboxes, (uint64_t)recent->token));
        }
    if (json_at(barrier->request, "sandbox"))
        MAP_FOREACH (sandbox, &worker->sandboxes) /* one that is not verified has no id until it is read */
            if (!sandbox->piped.tracked.id[0] ||
                names_sandbox(barrier, sandbox->piped.tracked.id, sandbox->piped.recorder.key))
                await_whole_sandbox(barrier, sandbox);
    return found;
}

static int read_store(const struct barrier *barrier, json_t **ret, struct error *error)
{
    DATABASE_AUTO sqlite3 *db = NULL;
    const char *sandbox = json_str_at(barrier->request, "sandbox").ptr;
    int64_t key;
    size_t count;
    TRY(database_open_reader(store_path(barrier->worker->pipeline.store), &db, error));
    if (!sandbox)
        return calls_records_named(db, json_str_at(barrier->request, "call"), ret, error);
    TRY(sandbox_resolve(db, sandbox, &key, &count, error));
    return calls_record_of_sandbox(db, key, ret, error);
}

static void read_off_loop(uv_work_t *work)
{
    struct barrier *barrier = work->data;
    struct error error;
    int r = read_store(barrier, &barrier->stored, &error);
    if (r < 0 && r != -ENOENT) /* it may hold a worse call of that name */
        barrier->stored = json_pack("[{s{ss}}]", "record", "verdict", verdict_names[VERDICT_INCOMPLETE]);
}

static void on_read(uv_work_t *work, int status)
{
    struct barrier *barrier = work->data;
    barrier->worker->lookups--;
    if (barrier->worker->state > WORKER_RUNNING) {
        barrier_free(barrier);
        return;
    }
    await_sandboxes(barrier);
    barrier_start(barrier, conclude);
}

static void begin(struct barrier *barrier)
{
    if (json_at(barrier->request, "key") && await_sandboxes(barrier)) {
        barrier_start(barrier, conclude);
        return;
    }
    barrier->lookup.data = barrier;
    barrier->worker->lookups++;
    uv_queue_work(&barrier->worker->loop, &barrier->lookup, read_off_loop, on_read);
}

void verdicts_handle(struct worker *worker, const struct message *message, json_t *request)
{
    struct barrier *barrier = barrier_new(worker, message, request);
    if (barrier)
        begin(barrier);
}

/* It passes whole through the pipe, and then is the loop's. */
struct question {
    json_t *request;
    int fd;
};

static void on_question(uv_poll_t *poll, int status, int events)
{
    struct worker *worker = poll->data;
    for (struct question question;
         read(worker->http_questions.fds[0], &question, sizeof question) == sizeof question;) {
        struct barrier *barrier =
            worker->state > WORKER_RUNNING
                ? NULL
                : barrier_new(worker, &MESSAGE(TO_WORKER_VERDICT, 0, 0), question.request);
        json_decref(question.request);
        if (barrier) {
            barrier->fd = question.fd;
            begin(barrier);
        } else {
            close(question.fd);
        }
    }
}

int verdicts_ask(void *context, const json_t *request, json_t **ret)
{
    const struct worker *worker = context;
    CLEANUP(buf_done) struct buf text = {0};
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return -errno;
    CLEANUP(closep) int ours = pair[0];
    struct question question;
    memset(&question, 0, sizeof question);
    question.request = json_deep_copy(request);
    question.fd = pair[1];
    if (write(worker->http_questions.fds[1], &question, sizeof question) < 0) {
        json_decref(question.request);
        close(question.fd);
        return -EBUSY;
    }
    if (poll(&(struct pollfd){.fd = ours, .events = POLLIN}, 1, API_TIMEOUT / MILLISECOND) <= 0 ||
        read_all(ours, &text) < 0)
        return -EBUSY;
    return (*ret = json_parse(buf_str(&text))) ? 0 : -EBUSY;
}

int verdicts_start(struct worker *worker)
{
    if (pipe2(worker->http_questions.fds, O_CLOEXEC | O_NONBLOCK) < 0)
        return -errno;
    TRY(uv_poll_init(&worker->loop, &worker->http_questions.poll, worker->http_questions.fds[0]));
    worker->http_questions.poll.data = worker;
    return uv_poll_start(&worker->http_questions.poll, UV_READABLE, on_question);
}

void verdicts_dismiss(struct worker *worker)
{
    assert(worker->state > WORKER_RUNNING);
    if (worker->http_questions.poll.data)
        on_question(&worker->http_questions.poll, 0, UV_READABLE);
    barriers_done(worker);
    while (worker->lookups)
        uv_run(&worker->loop, UV_RUN_ONCE);
}

void verdicts_stop(struct worker *worker)
{
    verdicts_dismiss(worker);
    if (!worker->http_questions.poll.data)
        return;
    uv_close((uv_handle_t *)&worker->http_questions.poll, NULL);
    close(worker->http_questions.fds[0]);
    close(worker->http_questions.fds[1]);
}
