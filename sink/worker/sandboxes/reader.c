#include "worker/sandboxes/reader.h"

#include <poll.h>
#include <sys/ioctl.h>

#include "ingest/socket.h"
#include "link/start.h"
#include "track/pairing.h"
#include "worker/clock.h"
#include "worker/sandboxes/facts.h"

/* A turn that takes longer than this ends early, and is paid for by waiting. */
#define TURN_BUDGET MILLISECOND
#define TURN_PENALTY 4
#define LARGE_PACKET (2 * KIB)
#define PACKETS_PER_LOOK 8
#define LONG_ANSWER (10 * MILLISECOND)
#define HEAVY_SENDER_MEMORY (250 * MILLISECOND)
/* Waking costs as much as reading dozens of packets, and takes the processor from a sandbox. The long nap is
 * for a pace that is far from filling a sender's queue. */
#define SHORT_NAP MILLISECOND
#define LONG_NAP (3 * MILLISECOND)
#define FEW_PACKETS (BATCH_PACKETS / 2)
#define OVERSIZED UINT32_MAX

static void on_readable(uv_poll_t *poll, int status, int events);
static void on_parking_timer(uv_timer_t *timer);

static void park(struct worker_sandbox *sandbox, int64_t duration)
{
    struct worker *worker = sandbox->worker;
    if (!sandbox->parked_until)
        LIST_INSERT_HEAD(&worker->parked, sandbox, parking);
    sandbox->parked_until = clock_steady() + duration;
    uv_poll_stop(&sandbox->reader->poll);
    if (!uv_is_active((uv_handle_t *)&worker->parking_timer))
        uv_timer_start(&worker->parking_timer, on_parking_timer, 1, 1);
}

static void unpark(struct worker_sandbox *sandbox)
{
    if (sandbox->parked_until)
        LIST_REMOVE(sandbox, parking);
    sandbox->parked_until = 0;
    sandbox->awaited = WANT_NOTHING;
}

void reader_ask(struct worker_sandbox *sandbox, enum track_want want)
{
    int64_t timeout = worker_config(sandbox->worker)->runsc_deadline;
    if (want == WANT_CONTAINER) {
        timeout = facts_wait(sandbox);
    } else if (want == WANT_PROCESSES) { /* a call's pid comes unasked */
        channel_send(sandbox->worker->channel, &MESSAGE(TO_SUPERVISOR_LIST, sandbox->token, 0));
        timeout /= 2;
    }
    park(sandbox, timeout);
    sandbox->awaited = want;
}

/* Returns false if the sandbox has been parked without taking the packet. */
static bool feed_one(struct worker_sandbox *sandbox, struct str packet, int64_t arrival)
{
    if (sandbox->piped.asks_questions && !sandbox->survey.has_caught_up)
        facts_catch_up(sandbox);
    if (sandbox->piped.asks_questions && facts_wait(sandbox)) {
        reader_ask(sandbox, WANT_CONTAINER);
        return false;
    }
    if (sandbox->piped.deferred_costs.len)
        costs_settle(&sandbox->piped.tracked, &sandbox->piped.deferred_costs);
    enum track_want want = pipeline_sandbox_packet(&sandbox->piped, packet, arrival);
    if (surveys_are_under_way(sandbox))
        surveys_advance(sandbox);
    if (want == WANT_CONTAINER)
        facts_ask(sandbox, sandbox->piped.wanted_container);
    if (want != WANT_NOTHING)
        reader_ask(sandbox, want);
    return want == WANT_NOTHING;
}

/* When it began, by both clocks. On a busy host we wait for the processor, which is not the sandbox's fault.
 */
struct turn {
    int64_t steady, cpu;
};

static struct turn begin_turn(void)
{
    return (struct turn){.steady = clock_steady(), .cpu = clock_cpu()};
}

/* The clock is read after each large packet, and now and then among small ones. */
static bool overran(struct worker_sandbox *sandbox, struct str packet, unsigned count, struct turn began)
{
    bool looks = packet.len > LARGE_PACKET || count % PACKETS_PER_LOOK == 0;
    int64_t spent = looks && clock_steady() - began.steady > TURN_BUDGET ? clock_cpu() - began.cpu : 0;
    if (spent > TURN_BUDGET)
        park(sandbox, spent * TURN_PENALTY);
    return spent > TURN_BUDGET;
}

static void hold(struct worker_sandbox *sandbox, struct str packet)
{
    uint32_t len = packet.ptr ? (uint32_t)packet.len : OVERSIZED;
    char *room = buf_extend(&sandbox->held, sizeof len + packet.len);
    if (!room) {
        sandbox->held.failed = false;
        sandbox_gap(&sandbox->piped.tracked, NULL, GAP_EVICTED, 0, 1);
        return;
    }
    memcpy(room, &len, sizeof len);
    if (packet.ptr)
        memcpy(room + sizeof len, packet.ptr, packet.len);
}

/* Returns false if some are still held. */
static bool feed_held(struct worker_sandbox *sandbox, bool may_wait)
{
    struct turn began = begin_turn();
    for (unsigned count = 1; sandbox->held_offset < sandbox->held.len; count++) {
        uint32_t len;
        memcpy(&len, sandbox->held.data + sandbox->held_offset, sizeof len);
        struct str packet = len == OVERSIZED
                                ? STR_NONE
                                : (struct str){sandbox->held.data + sandbox->held_offset + sizeof len, len};
        if (!feed_one(sandbox, packet, sandbox->held_arrival))
            return false;
        sandbox->held_offset += sizeof len + packet.len;
        if (may_wait && overran(sandbox, packet, count, began))
            return false;
    }
    buf_done(&sandbox->held);
    sandbox->held_offset = 0;
    sandbox->judged_bytes = sandbox->received_bytes;
    return true;
}

static void on_reader_closed(uv_handle_t *poll)
{
    free(poll);
}

void reader_stop(struct worker_sandbox *sandbox)
{
    if (!sandbox->reader)
        return;
    bool asks_questions = sandbox->piped.asks_questions;
    sandbox->piped.asks_questions = false;
    pairing_stop_waiting(&sandbox->piped.tracked);
    feed_held(sandbox, false);
    sandbox->piped.asks_questions = asks_questions;
    unpark(sandbox);
    uv_close((uv_handle_t *)&sandbox->reader->poll, on_reader_closed);
    close(STEAL(sandbox->reader)->fd);
}

static void finish_stream(struct worker_sandbox *sandbox)
{
    reader_stop(sandbox);
    track_finish(&sandbox->piped.tracked);
    channel_send(sandbox->worker->channel, &MESSAGE(TO_SUPERVISOR_DRAINED, sandbox->token, 0));
}

static void receive(struct worker_sandbox *sandbox)
{
    struct worker *worker = sandbox->worker;
    struct batch *batch = &worker->batch;
    struct turn began = begin_turn();
    sandbox->at_end = ledger_receive(worker->ledger, sandbox->ledger_entry, batch, sandbox->reader->fd);
    counter_add(&worker->counters->packets, batch->count);
    sandbox->held_arrival = worker_now(worker);
    for (unsigned i = 0; i < batch->count; i++) /* first, since a packet may lead to a mark being taken */
        sandbox->received_bytes += batch->messages[i].msg_len;
    for (unsigned i = 0; i < batch->count; i++) {
        struct str packet = batch_packet(batch, i);
        if (sandbox->parked_until || !feed_one(sandbox, packet, sandbox->held_arrival))
            hold(sandbox, packet);
        else
            overran(sandbox, packet, i + 1, began);
    }

    if (!sandbox->held.len)
        sandbox->judged_bytes = sandbox->received_bytes;
    worker->largest_batch = MAX(worker->largest_batch, sandbox->at_end ? BATCH_PACKETS : batch->count);
    if (sandbox->at_end && !sandbox->parked_until)
        finish_stream(sandbox);
}

/* A sandbox that is not read has to wait, and so loses nothing. */
static bool must_wait_for_store(const struct worker_sandbox *sandbox)
{
    enum congestion congestion = store_congestion(sandbox->worker->pipeline.store);
    return congestion == SLOW_EVERYONE ||
           (congestion == SLOW_HEAVY_SENDERS &&
            clock_steady() - sandbox->piped.recorder.last_full_chunk < HEAVY_SENDER_MEMORY);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    struct worker_sandbox *sandbox = poll->data;
    struct counters *counters = sandbox->worker->counters;
    if (status < 0) /* libuv stops at an error, but packets may still be queued */
        uv_poll_start(poll, UV_READABLE, on_readable);
    if (must_wait_for_store(sandbox)) {
        counter_add(&counters->throttled, 1);
        park(sandbox, 2 * MILLISECOND);
        return;
    }
    worker_sandbox_enter(sandbox);
    receive(sandbox);
    worker_sandbox_leave(sandbox);
}

static void resume(struct worker_sandbox *sandbox)
{
    unpark(sandbox);
    worker_sandbox_enter(sandbox);
    if (feed_held(sandbox, true)) {
        if (sandbox->at_end)
            finish_stream(sandbox);
        else
            uv_poll_start(&sandbox->reader->poll, UV_READABLE, on_readable);
    }
    worker_sandbox_leave(sandbox);
}

static void on_parking_timer(uv_timer_t *timer)
{
    struct worker *worker = timer->data;
    int64_t now = clock_steady();
    for (struct worker_sandbox *sandbox = LIST_FIRST(&worker->parked), *next; sandbox; sandbox = next) {
        next = LIST_NEXT(sandbox, parking);
        if (now < sandbox->parked_until)
            continue;
        if (sandbox->awaited == WANT_CALL)
            pairing_stop_waiting(&sandbox->piped.tracked);
        resume(sandbox);
    }
    if (LIST_EMPTY(&worker->parked))
        uv_timer_stop(timer);
}

void reader_answered(struct worker_sandbox *sandbox, enum track_want want, int64_t cost)
{
    if (sandbox->awaited != want)
        return;
    sandbox->awaited = WANT_NOTHING;
    if (cost > LONG_ANSWER)
        park(sandbox, cost * TURN_PENALTY);
    else
        resume(sandbox);
}

void reader_start(struct worker_sandbox *sandbox, int fd)
{
    reader_stop(sandbox);
    struct stream_reader *reader = fd < 0 ? NULL : calloc(1, sizeof *reader);
    if (!reader || uv_poll_init(&sandbox->worker->loop, &reader->poll, fd) < 0) {
        log_error("cannot take a sandbox's connection: out of descriptors or memory");
        free(reader);
        closep(&fd);
        sandbox_gap(&sandbox->piped.tracked, NULL, GAP_DETACHED, 0, 0);
        channel_send(sandbox->worker->channel, &MESSAGE(TO_SUPERVISOR_DRAINED, sandbox->token, 0));
        return;
    }
    if (!sandbox->ledger_entry)
        sandbox->ledger_entry =
            ledger_add(sandbox->worker->ledger, sandbox->token, recorder_key(&sandbox->piped.recorder), 0);
    reader->poll.data = sandbox;
    reader->fd = fd;
    sandbox->reader = reader;
    sandbox->at_end = false;
    uv_poll_start(&reader->poll, UV_READABLE, on_readable);
}

static uint64_t queued_bytes(const struct worker_sandbox *sandbox)
{
    int bytes = 0;
    return sandbox->reader && ioctl(sandbox->reader->fd, FIONREAD, &bytes) < 0 ? UINT32_MAX : (uint64_t)bytes;
}

uint64_t reader_mark(const struct worker_sandbox *sandbox)
{
    return sandbox->received_bytes + queued_bytes(sandbox);
}

/* An oversized packet is cut short, so the bytes alone may never add up. The stream's end counts too, since
 * it is a gap. */
bool reader_has_passed(const struct worker_sandbox *sandbox, uint64_t mark)
{
    bool awaits_end = sandbox->reader && socket_peer_has_closed(sandbox->reader->fd);
    return !facts_wait(sandbox) && !awaits_end &&
           (sandbox->judged_bytes >= mark || (!sandbox->held.len && !queued_bytes(sandbox)));
}

void reader_nap(struct worker *worker)
{
    struct pollfd askers[] = {{.fd = WORKER_FD_CHANNEL, .events = POLLIN},
                              {.fd = worker->http_questions.fds[0], .events = POLLIN}};
    worker->is_busy |= worker->largest_batch >= FEW_PACKETS; /* the last of a flood's batches may be small */
    bool owes_answers = !TAILQ_EMPTY(&worker->barriers) || worker->lookups;
    if (worker->largest_batch && worker->largest_batch < BATCH_PACKETS && !owes_answers) {
        int64_t nap = worker->is_busy ? SHORT_NAP : LONG_NAP;
        ppoll(askers, COUNT(askers), TIMESPEC(nap), NULL);
        worker->is_busy = false;
    }
    worker->largest_batch = 0;
}
