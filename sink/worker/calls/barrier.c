#include "worker/calls/barrier.h"

#include <sys/socket.h>

#include "base/io.h"
#include "link/control.h"
#include "worker/sandboxes/reader.h"

struct mark {
    int64_t token;
    uint64_t place;
};

struct barrier *barrier_new(struct worker *worker, struct message *message, json_t *request)
{
    struct barrier *barrier = malloc(sizeof *barrier);
    if (barrier)
        *barrier = (struct barrier){.worker = worker,
                                    .token = message->token,
                                    .request = json_incref(request),
                                    .client = message->number,
                                    .fd = -1,
                                    .body = steal_fd(&message->fd),
                                    .began = clock_steady()};
    return barrier;
}

struct barrier *barrier_hand_on(struct barrier *barrier)
{
    struct barrier *next = barrier_new(
        barrier->worker, &MESSAGE(TO_WORKER_QUESTION, barrier->token, barrier->client), barrier->request);
    if (next) {
        next->fd = steal_fd(&barrier->fd);
        next->body = steal_fd(&barrier->body);
        next->stored = STEAL(barrier->stored);
    }
    return next;
}

int barrier_read_body(const struct barrier *barrier, struct buf *out)
{
    return barrier->body < 0 ? 0 : read_memory_file(barrier->body, out);
}

void barrier_await_sandbox(struct barrier *barrier, const struct worker_sandbox *sandbox)
{
    if (!sandbox)
        return;
    size_t count = BUF_COUNT(&barrier->marks, struct mark);
    struct mark mark = {.token = sandbox->token, .place = reader_mark(sandbox)};
    if (count && BUF_ITEMS(&barrier->marks, struct mark)[count - 1].token == mark.token)
        buf_truncate(&barrier->marks, barrier->marks.len - sizeof mark);
    BUF_PUSH(&barrier->marks, mark);
}

void barrier_start(struct barrier *barrier, bool (*conclude)(struct barrier *barrier))
{
    barrier->conclude = conclude;
    TAILQ_INSERT_TAIL(&barrier->worker->barriers, barrier, link);
}

struct worker_sandbox *barrier_sandbox(const struct barrier *barrier)
{
    return map_get(&barrier->worker->sandboxes, (uint64_t)barrier->token);
}

void barrier_answer(const struct barrier *barrier, json_t *answer)
{
    CLEANUP(buf_done) struct buf text = {0};
    if (barrier->fd < 0) {
        channel_send_json(barrier->worker->channel, MESSAGE(TO_SUPERVISOR_ANSWER, 0, barrier->client),
                          answer);
        return;
    }
    json_add(&text, answer);
    json_decref(answer);
    send(barrier->fd, buf_text(&text), text.len, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void barrier_free(struct barrier *barrier)
{
    if (barrier->conclude)
        TAILQ_REMOVE(&barrier->worker->barriers, barrier, link);
    json_decref(barrier->request);
    json_decref(barrier->stored);
    buf_done(&barrier->marks);
    closep(&barrier->fd);
    closep(&barrier->body);
    free(barrier);
}

static bool is_due(const struct barrier *barrier)
{
    const struct mark *marks = BUF_ITEMS(&barrier->marks, const struct mark);
    for (size_t i = 0; i < BUF_COUNT(&barrier->marks, struct mark); i++) {
        const struct worker_sandbox *sandbox = map_get(&barrier->worker->sandboxes, (uint64_t)marks[i].token);
        if (sandbox && !reader_has_passed(sandbox, marks[i].place))
            return false;
    }
    return !barrier->marks.failed;
}

void barriers_advance(struct worker *worker)
{
    /* One's conclusion can be what another is waiting for. */
    for (bool concluded = true; concluded;) {
        concluded = false;
        for (struct barrier *barrier = TAILQ_FIRST(&worker->barriers), *next; barrier; barrier = next) {
            next = TAILQ_NEXT(barrier, link);
            if (clock_steady() - barrier->began > config_answer_deadline(worker_config(worker)) ||
                (is_due(barrier) && barrier->conclude(barrier))) {
                barrier_free(barrier);
                concluded = true;
            }
        }
    }
}

void barriers_done(struct worker *worker)
{
    for (struct barrier *barrier = TAILQ_FIRST(&worker->barriers), *next; barrier; barrier = next) {
        next = TAILQ_NEXT(barrier, link);
        barrier_free(barrier);
    }
}
