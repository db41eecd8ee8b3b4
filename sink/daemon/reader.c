/* Reads one sandbox's connection, giving it no more than its share of the loop. */
#include "daemon/worker.h"

/* A turn that takes longer than this ends early, and is paid for by waiting. */
#define TURN_BUDGET MILLISECOND
#define TURN_PENALTY 4
#define LARGE_PACKET (2 * KIB)
#define PACKETS_PER_LOOK 8
#define ANSWER_PATIENCE SECOND
#define HEAVY_SENDER_MEMORY (250 * MILLISECOND)
/* Waking costs as much as reading dozens of packets, and takes the processor from a sandbox. The long nap is
 * for a pace that is far from filling a sender's queue. */
#define SHORT_NAP MILLISECOND
#define LONG_NAP (3 * MILLISECOND)
#define FEW_PACKETS (BATCH_PACKETS / 2)
#define OVERSIZED UINT32_MAX

static void on_readable(uv_poll_t *poll, int status, int events);
static void on_parking_timer(uv_timer_t *timer);

static void park(struct session *session, int64_t duration)
{
    struct worker *worker = session->worker;
    if (!session->parked_until)
        LIST_INSERT_HEAD(&worker->parked, session, parking);
    session->parked_until = clock_steady() + duration;
    uv_poll_stop(&session->reader->poll);
    if (!uv_is_active((uv_handle_t *)&worker->parking_timer))
        uv_timer_start(&worker->parking_timer, on_parking_timer, 1, 1);
}

static void unpark(struct session *session)
{
    if (session->parked_until)
        LIST_REMOVE(session, parking);
    session->parked_until = 0;
    session->awaited = WANT_NOTHING;
}

void reader_ask(struct session *session, enum track_want want)
{
    struct message question =
        MESSAGE(want == WANT_CONTAINER ? TO_SUPERVISOR_DESCRIBE : TO_SUPERVISOR_LIST, session->token, 0);
    question.text = want == WANT_CONTAINER ? session->feed.wanted_container : STR_NONE;
    channel_send(session->worker->channel, &question);
    park(session, ANSWER_PATIENCE);
    session->awaited = want;
}

/* Returns false if the session has been parked without taking the packet. */
static bool feed_one(struct session *session, struct str packet, int64_t arrival)
{
    enum track_want want = feed_packet(&session->feed, packet, arrival);
    if (want != WANT_NOTHING)
        reader_ask(session, want);
    return want == WANT_NOTHING;
}

/* The clock is read after each large packet, and now and then among small ones. */
static bool overran(struct session *session, struct str packet, unsigned count, int64_t began)
{
    int64_t spent = packet.len > LARGE_PACKET || count % PACKETS_PER_LOOK == 0 ? clock_steady() - began : 0;
    if (spent > TURN_BUDGET)
        park(session, spent * TURN_PENALTY);
    return spent > TURN_BUDGET;
}

static void hold(struct session *session, struct str packet)
{
    uint32_t len = packet.ptr ? (uint32_t)packet.len : OVERSIZED;
    char *room = buf_extend(&session->held, sizeof len + packet.len);
    if (!room) {
        session->held.failed = false;
        sandbox_gap(&session->feed.sandbox, NULL, GAP_EVICTED, 0, 1);
        return;
    }
    memcpy(room, &len, sizeof len);
    if (packet.ptr)
        memcpy(room + sizeof len, packet.ptr, packet.len);
}

/* Returns false if some are still held. */
static bool feed_held(struct session *session, bool may_wait)
{
    int64_t began = clock_steady();
    for (unsigned count = 1; session->held_offset < session->held.len; count++) {
        uint32_t len;
        memcpy(&len, session->held.data + session->held_offset, sizeof len);
        struct str packet = len == OVERSIZED
                                ? STR_NONE
                                : (struct str){session->held.data + session->held_offset + sizeof len, len};
        if (!feed_one(session, packet, session->held_arrival))
            return false;
        session->held_offset += sizeof len + packet.len;
        if (may_wait && overran(session, packet, count, began))
            return false;
    }
    buf_done(&session->held);
    session->held_offset = 0;
    return true;
}

static void on_reader_closed(uv_handle_t *poll)
{
    free(poll);
}

void reader_stop(struct session *session)
{
    if (!session->reader)
        return;
    bool asks_questions = session->feed.asks_questions;
    session->feed.asks_questions = false;
    feed_held(session, false);
    session->feed.asks_questions = asks_questions;
    unpark(session);
    uv_close((uv_handle_t *)&session->reader->poll, on_reader_closed);
    close(STEAL(session->reader)->fd);
}

static void finish_stream(struct session *session)
{
    reader_stop(session);
    track_finish(&session->feed.sandbox);
    channel_send(session->worker->channel, &MESSAGE(TO_SUPERVISOR_DRAINED, session->token, 0));
}

static void receive(struct session *session)
{
    struct worker *worker = session->worker;
    struct batch *batch = &worker->batch;
    int64_t began = clock_steady();
    uint64_t events_before = session->feed.sandbox.events;
    session->at_end = batch_receive(batch, session->reader->fd, BATCH_PACKETS);
    session->held_arrival = clock_wall();
    for (unsigned i = 0; i < batch->count; i++) {
        struct str packet = batch_packet(batch, i);
        if (session->parked_until || !feed_one(session, packet, session->held_arrival))
            hold(session, packet);
        else
            overran(session, packet, i + 1, began);
    }
    counter_add(&worker->vitals->packets, batch->count);
    counter_add(&worker->vitals->events, (int64_t)(session->feed.sandbox.events - events_before));
    worker->largest_batch = MAX(worker->largest_batch, session->at_end ? BATCH_PACKETS : batch->count);
    if (session->at_end && !session->parked_until)
        finish_stream(session);
}

/* A sandbox that is not read has to wait, and so loses nothing. */
static bool must_wait_for_store(const struct session *session)
{
    enum congestion congestion = store_congestion(session->worker->pipeline.store);
    return congestion == SLOW_EVERYONE ||
           (congestion == SLOW_HEAVY_SENDERS &&
            clock_steady() - session->feed.recorder.last_full_chunk < HEAVY_SENDER_MEMORY);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    struct session *session = poll->data;
    struct vitals *vitals = session->worker->vitals;
    if (status < 0) /* libuv stops at an error, but packets may still be queued */
        uv_poll_start(poll, UV_READABLE, on_readable);
    if (must_wait_for_store(session)) {
        counter_add(&vitals->throttled, 1);
        park(session, 2 * MILLISECOND);
        return;
    }
    counter_set(&vitals->busy_with, session->token);
    receive(session);
    counter_set(&vitals->busy_with, 0);
}

static void resume(struct session *session)
{
    unpark(session);
    counter_set(&session->worker->vitals->busy_with, session->token);
    if (feed_held(session, true)) {
        if (session->at_end)
            finish_stream(session);
        else
            uv_poll_start(&session->reader->poll, UV_READABLE, on_readable);
    }
    counter_set(&session->worker->vitals->busy_with, 0);
}

static void on_parking_timer(uv_timer_t *timer)
{
    struct worker *worker = timer->data;
    int64_t now = clock_steady();
    for (struct session *session = LIST_FIRST(&worker->parked), *next; session; session = next) {
        next = LIST_NEXT(session, parking);
        if (now >= session->parked_until)
            resume(session);
    }
    if (LIST_EMPTY(&worker->parked))
        uv_timer_stop(timer);
}

void reader_answered(struct session *session, enum track_want want)
{
    if (session->awaited == want)
        resume(session);
}

void reader_start(struct session *session, int fd)
{
    reader_stop(session);
    struct stream_reader *reader = fd < 0 ? NULL : calloc(1, sizeof *reader);
    if (!reader || uv_poll_init(&session->worker->loop, &reader->poll, fd) < 0) {
        log_error("cannot take a sandbox's connection: out of descriptors or memory");
        free(reader);
        closep(&fd);
        sandbox_gap(&session->feed.sandbox, NULL, GAP_DETACHED, 0, 0);
        channel_send(session->worker->channel, &MESSAGE(TO_SUPERVISOR_DRAINED, session->token, 0));
        return;
    }
    reader->poll.data = session;
    reader->fd = fd;
    session->reader = reader;
    session->at_end = false;
    uv_poll_start(&reader->poll, UV_READABLE, on_readable);
}

void reader_nap(uv_check_t *check)
{
    struct worker *worker = check->data;
    if (worker->largest_batch && worker->largest_batch < BATCH_PACKETS)
        clock_sleep(worker->largest_batch < FEW_PACKETS ? LONG_NAP : SHORT_NAP);
    worker->largest_batch = 0;
}
