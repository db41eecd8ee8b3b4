#include "worker/inquiry.h"

#include <sys/socket.h>

#include "link/control.h"
#include "worker/reader.h"

struct mark {
    int64_t token;
    uint64_t place;
};

struct inquiry *inquiry_new(struct worker *worker, const struct message *message, json_t *request)
{
    struct inquiry *inquiry = malloc(sizeof *inquiry);
    if (inquiry)
        *inquiry = (struct inquiry){.worker = worker,
                                    .token = message->token,
                                    .request = json_incref(request),
                                    .client = message->number,
                                    .fd = -1,
                                    .began = clock_steady()};
    return inquiry;
}

void inquiry_await_sandbox(struct inquiry *inquiry, const struct worker_sandbox *sandbox)
{
    if (!sandbox)
        return;
    struct mark mark = {.token = sandbox->token, .place = reader_mark(sandbox)};
    BUF_PUSH(&inquiry->marks, mark);
}

void inquiry_start(struct inquiry *inquiry, bool (*conclude)(struct inquiry *inquiry))
{
    inquiry->conclude = conclude;
    TAILQ_INSERT_TAIL(&inquiry->worker->inquiries, inquiry, link);
}

void inquiry_answer(const struct inquiry *inquiry, json_t *answer)
{
    CLEANUP(buf_done) struct buf text = {0};
    if (inquiry->fd < 0) {
        channel_send_json(inquiry->worker->channel, MESSAGE(TO_SUPERVISOR_ANSWER, 0, inquiry->client),
                          answer);
        return;
    }
    json_add(&text, answer);
    json_decref(answer);
    send(inquiry->fd, buf_text(&text), text.len, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void inquiry_free(struct inquiry *inquiry)
{
    if (inquiry->conclude)
        TAILQ_REMOVE(&inquiry->worker->inquiries, inquiry, link);
    json_decref(inquiry->request);
    json_decref(inquiry->stored);
    buf_done(&inquiry->marks);
    closep(&inquiry->fd);
    free(inquiry);
}

static bool is_due(const struct inquiry *inquiry)
{
    const struct mark *marks = BUF_ITEMS(&inquiry->marks, const struct mark);
    for (size_t i = 0; i < BUF_COUNT(&inquiry->marks, struct mark); i++) {
        const struct worker_sandbox *sandbox = map_get(&inquiry->worker->sandboxes, (uint64_t)marks[i].token);
        if (sandbox && !reader_has_passed(sandbox, marks[i].place))
            return false;
    }
    return !inquiry->marks.failed;
}

void inquiries_advance(struct worker *worker)
{
    /* One's conclusion can be what another is waiting for. */
    for (bool concluded = true; concluded;) {
        concluded = false;
        for (struct inquiry *inquiry = TAILQ_FIRST(&worker->inquiries), *next; inquiry; inquiry = next) {
            next = TAILQ_NEXT(inquiry, link);
            if (clock_steady() - inquiry->began > config_answer_deadline(worker_config(worker)) ||
                (is_due(inquiry) && inquiry->conclude(inquiry))) {
                inquiry_free(inquiry);
                concluded = true;
            }
        }
    }
}

void inquiries_done(struct worker *worker)
{
    for (struct inquiry *inquiry = TAILQ_FIRST(&worker->inquiries), *next; inquiry; inquiry = next) {
        next = TAILQ_NEXT(inquiry, link);
        inquiry_free(inquiry);
    }
}
