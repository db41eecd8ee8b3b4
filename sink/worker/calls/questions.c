#include "worker/calls/questions.h"

#include <ctype.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/io.h"
#include "link/question.h"
#include "worker/calls/declaring.h"
#include "worker/calls/inputs.h"
#include "worker/calls/resolving.h"
#include "worker/calls/verdicts.h"
#include "worker/learning.h"
#include "worker/sandboxes/facts.h"

/* A barrier gives up sooner, and then closes its end. */
#define LONGEST_WAIT_MS 60000
#define LOOK_INTERVAL_MS 50

static bool is_fit_name(struct str name)
{
    for (size_t i = 0; i < name.len; i++)
        if (!isalnum((unsigned char)name.ptr[i]) && (!name.ptr[i] || !strchr("._-/:@+", name.ptr[i])))
            return false;
    return name.len && name.len <= SECRET_NAME_LIMIT;
}

static json_t *add_secret(struct worker_sandbox *sandbox, const struct barrier *barrier)
{
    CLEANUP(buf_done) struct buf body = {.limit = VALUE_SIZE_LIMIT + sizeof "\r\n"};
    struct str name = json_str_at(barrier->request, "name");
    if (!is_fit_name(name))
        return failure_new(FAILURE_INVALID, "a secret's name is up to %d letters, digits or any of ._-/:@+",
                           SECRET_NAME_LIMIT);
    int r = barrier_read_body(barrier, &body);
    struct str text = str_trim(buf_str(&body));
    if (r < 0 || text.len > VALUE_SIZE_LIMIT)
        return failure_new(FAILURE_TOO_LARGE, "the value is larger than the limit of %s",
                           size_format(VALUE_SIZE_LIMIT).text);
    if (!value_is_screenable(&(struct secret){.text = text, .secret_end = text.len}))
        return failure_new(FAILURE_INVALID,
                           "the value cannot be screened, since it is under %d bytes or is a plain word",
                           SHORTEST_VALUE);
    if (holdings_add(&sandbox->piped.holdings, name, text) < 0)
        return failure_new(FAILURE_TOO_LARGE,
                           "the sandbox has reached the limit on secrets: %d, and %s in all",
                           VALUE_COUNT_LIMIT, size_format(VALUE_BYTES_LIMIT).text);
    return json_pack("{so}", "name", json_text(name));
}

static json_t *describe_secrets(const struct holdings *holdings)
{
    struct value_list values = holdings->values ? values_list(holdings->values) : (struct value_list){0};
    json_t *rows = json_array(), *is_held;
    const char *name;
    for (size_t i = 0; i < values.count; i++)
        json_array_append_new(
            rows, json_pack("{so,so,ss}", "name", json_text(values.items[i]->name), "source",
                            json_text(values.items[i]->source), "status",
                            value_is_screenable(values.items[i]) ? "screened" : "cannot be screened"));
    json_object_foreach (holdings->added, name, is_held)
        if (!json_is_true(is_held))
            json_array_append_new(rows, json_pack("{ss,ss,ss}", "name", name, "source", "server", "status",
                                                  "must be added again"));
    return rows;
}

static json_t *list_secrets(struct worker_sandbox *sandbox, const struct barrier *barrier)
{
    CLEANUP(buf_done) struct buf text = {0};
    JSON_AUTO json_t *rows = describe_secrets(&sandbox->piped.holdings);
    holdings_hide_in_json(&sandbox->piped.holdings, rows);
    json_add(&text, rows);
    if (text.failed || pwrite(barrier->body, text.data, text.len, 0) != (ssize_t)text.len)
        return failure_new(FAILURE_BUSY, "out of memory");
    return json_pack("{s[I]}", "parts", (json_int_t)text.len);
}

static json_t *name_container(struct worker_sandbox *sandbox, const struct barrier *barrier)
{
    if (!json_at(barrier->request, "container"))
        return failure_new(FAILURE_CONFLICT, "the pod has several containers; give the id of one");
    return json_pack("{sO}", "container", json_at(barrier->request, "container"));
}

/* Those that are about a running sandbox. */
static const struct {
    const char *name;
    json_t *(*answer)(struct worker_sandbox *sandbox, const struct barrier *barrier);
} kinds[] = {
    {.name = "begin", .answer = declaring_begin},
    {.name = "add", .answer = add_secret},
    {.name = "list", .answer = list_secrets},
    {.name = "resolve", .answer = name_container},
};

static bool conclude(struct barrier *barrier)
{
    struct worker_sandbox *sandbox = barrier_sandbox(barrier);
    if (!sandbox || sandbox->is_killed) {
        barrier_answer(barrier, failure_new(FAILURE_NO_SANDBOX, SANDBOX_HAS_ENDED));
        return true;
    }
    worker_sandbox_enter(sandbox);
    json_t *answer = kinds[barrier->stage].answer(sandbox, barrier);
    worker_sandbox_leave(sandbox); /* so that the journal has whatever the answer says */
    barrier_answer(barrier, answer);
    return true;
}

static void begin(struct barrier *barrier)
{
    struct resolved found;
    if (learning_take_question(barrier))
        return;
    if (str_is(json_str_at(barrier->request, "ask"), "input")) {
        barrier_answer(barrier, inputs_record(barrier));
        barrier_free(barrier);
        return;
    }
    while (barrier->stage < COUNT(kinds) &&
           !str_is(json_str_at(barrier->request, "ask"), kinds[barrier->stage].name))
        barrier->stage++;
    if (barrier->stage == COUNT(kinds)) {
        barrier->stage = 0;
        verdicts_begin(barrier);
        return;
    }
    json_t *failure = resolving_find(barrier->worker, json_str_at(barrier->request, "sandbox"), &found);
    if (failure) {
        barrier_answer(barrier, failure);
        barrier_free(barrier);
        return;
    }
    barrier->token = found.sandbox->token;
    json_object_del(barrier->request, "container");
    json_put(barrier->request, "container", json_text(found.container));
    worker_sandbox_enter(found.sandbox);
    facts_catch_up(found.sandbox);
    worker_sandbox_leave(found.sandbox);
    barrier_await_sandbox(barrier, found.sandbox);
    barrier_start(barrier, conclude);
}

void questions_handle(struct worker *worker, struct message *message, json_t *request)
{
    struct barrier *barrier = barrier_new(worker, message, request);
    if (barrier)
        begin(barrier);
}

/* It passes whole through the pipe, and then is the loop's. */
struct parcel {
    json_t *request;
    int fd, body;
};

static void parcel_done(struct parcel *parcel)
{
    json_decref(parcel->request);
    closep(&parcel->fd);
    closep(&parcel->body);
}

static void on_parcel(uv_poll_t *poll, int status, int events)
{
    struct worker *worker = poll->data;
    for (struct parcel parcel; read(worker->http_questions.fds[0], &parcel, sizeof parcel) == sizeof parcel;
         parcel_done(&parcel)) {
        struct barrier *barrier =
            worker->state == WORKER_RUNNING
                ? barrier_new(worker, &MESSAGE(TO_WORKER_QUESTION, 0, 0), parcel.request)
                : NULL;
        if (barrier) {
            barrier->fd = steal_fd(&parcel.fd);
            barrier->body = steal_fd(&parcel.body);
            begin(barrier);
        }
    }
}

int questions_ask(void *context, const json_t *request, int body, json_t **ret)
{
    const struct worker *worker = context;
    CLEANUP(buf_done) struct buf text = {0};
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return -errno;
    CLEANUP(closep) int ours = pair[0];
    struct parcel parcel = {.request = json_deep_copy(request),
                            .fd = pair[1],
                            .body = body < 0 ? -1 : fcntl(body, F_DUPFD_CLOEXEC, 0)};
    if ((body >= 0 && parcel.body < 0) || write(worker->http_questions.fds[1], &parcel, sizeof parcel) < 0) {
        parcel_done(&parcel);
        return -EBUSY;
    }
    for (int waited = 0; poll(&(struct pollfd){.fd = ours, .events = POLLIN}, 1, LOOK_INTERVAL_MS) == 0;
         waited += LOOK_INTERVAL_MS)
        if (worker->http_questions.is_closed || waited > LONGEST_WAIT_MS)
            return -EBUSY;
    if (read_all(ours, &text) < 0)
        return -EBUSY;
    return (*ret = json_parse(buf_str(&text))) ? 0 : -EBUSY;
}

int questions_start(struct worker *worker)
{
    if (pipe2(worker->http_questions.fds, O_CLOEXEC | O_NONBLOCK) < 0)
        return -errno;
    TRY(uv_poll_init(&worker->loop, &worker->http_questions.poll, worker->http_questions.fds[0]));
    worker->http_questions.poll.data = worker;
    return 0;
}

void questions_take_up(struct worker *worker)
{
    uv_poll_start(&worker->http_questions.poll, UV_READABLE, on_parcel);
}

void questions_dismiss(struct worker *worker)
{
    assert(worker->state > WORKER_RUNNING);
    if (worker->http_questions.poll.data) {

        worker->http_questions.is_closed = true;
        on_parcel(&worker->http_questions.poll, 0, UV_READABLE);
    }
    barriers_done(worker);
    while (worker->lookups)
        uv_run(&worker->loop, UV_RUN_ONCE);
}

void questions_stop(struct worker *worker)
{
    questions_dismiss(worker);
    if (!worker->http_questions.poll.data)
        return;
    uv_close((uv_handle_t *)&worker->http_questions.poll, NULL);
    close(worker->http_questions.fds[0]);
    close(worker->http_questions.fds[1]);
}
