#include "worker/sandboxes/witness.h"

#include <fcntl.h>
#include <linux/if_packet.h>
#include <net/if_arp.h>

#include "base/io.h"
#include "track/lookups.h"
#include "track/network.h"
#include "track/traffic.h"
#include "worker/calls/barrier.h"
#include "worker/clock.h"
#include "worker/sandboxes/facts.h"
#include "worker/sandboxes/reader.h"

/* More than the socket can hold, so that a flood cannot keep us here. */
#define CATCH_UP_LIMIT 4096
#define COUNTING_INTERVAL (10 * MILLISECOND)
#define TURN_BUDGET MILLISECOND
#define SENT_COLUMN 9

struct witness {
    uv_poll_t poll;
    int fd, counters;
    int64_t sent_before; /* by the links, when the sandbox had sent nothing */
    int64_t next_count;
    uint64_t events_at_last_tick;
    uint32_t suspects_awaited;
    bool has_heard; /* since the last tick */
};

/* From /proc/net/dev, whose lines are a link's name and colon, and then its numbers. */
static int64_t read_links(int counters)
{
    CLEANUP(buf_done) struct buf table = {.limit = MIB};
    int64_t total = 0, sent;
    if (lseek(counters, 0, SEEK_SET) < 0 || read_all(counters, &table) < 0)
        return 0;
    for (struct str rest = buf_str(&table), line, link, word = STR_NONE; str_split(&rest, '\n', &line);) {
        if (!str_split(&line, ':', &link) || !line.len || str_is(str_trim(link), "lo"))
            continue;
        for (int column = 0; column < SENT_COLUMN && str_split(&line, ' ', &word);)
            column += word.len > 0;
        total += str_to_int(word, &sent) == 0 ? sent : 0;
    }
    return total;
}

static void count_bytes(struct worker_sandbox *sandbox)
{
    struct witness *witness = sandbox->witness;
    struct network *network = &sandbox->piped.tracked.network;
    int64_t sent = read_links(witness->counters) - witness->sent_before;
    witness->next_count = clock_steady() + COUNTING_INTERVAL;
    if (network->view == VIEW_SHARED) {
        witness->sent_before += sent - network->bytes_sent;
    } else if (sent > network->bytes_sent) { /* it falls when a link is removed */
        network->bytes_sent = sent;
        sandbox->piped.recorder.changed = true;
    }
}

static void count_drops(struct worker_sandbox *sandbox)
{
    struct tpacket_stats since_last_asked = {0};
    getsockopt(sandbox->witness->fd, SOL_PACKET, PACKET_STATISTICS, &since_last_asked,
               &(socklen_t){sizeof since_last_asked});
    sandbox->piped.tracked.network.lost += since_last_asked.tp_drops;
}

static bool settle_suspects(struct barrier *barrier)
{
    struct worker_sandbox *sandbox = map_get(&barrier->worker->sandboxes, (uint64_t)barrier->token);
    if (sandbox) {
        worker_sandbox_enter(sandbox);
        traffic_settle(&sandbox->piped.tracked, (uint32_t)barrier->client);
        worker_sandbox_leave(sandbox);
    }
    return true;
}

/* A connect's point is sent before its first packet. */
static void await_connects(struct worker_sandbox *sandbox)
{
    uint32_t suspects = traffic_suspects(&sandbox->piped.tracked);
    struct barrier *barrier =
        suspects == sandbox->witness->suspects_awaited
            ? NULL
            : barrier_new(sandbox->worker, &MESSAGE(TO_WORKER_WITNESS, sandbox->token, suspects), NULL);
    if (!barrier)
        return;
    sandbox->witness->suspects_awaited = suspects;
    barrier_await_sandbox(barrier, sandbox);
    barrier_start(barrier, settle_suspects);
}

/* Returns false if there was none. */
static bool take_packet(struct worker_sandbox *sandbox)
{
    static char bytes[64 * KIB + 64];
    struct sockaddr_ll link = {0};
    struct packet packet;
    ssize_t len = recvfrom(sandbox->witness->fd, bytes, sizeof bytes, MSG_DONTWAIT, (struct sockaddr *)&link,
                           &(socklen_t){sizeof link});
    if (len < 0)
        return false;
    sandbox->witness->has_heard = true;
    enum direction direction = link.sll_pkttype == PACKET_OUTGOING ? OUTGOING : INCOMING;
    if (packet_parse((struct str){bytes, (size_t)len},
                     link.sll_hatype == ARPHRD_LOOPBACK ? ON_LOOPBACK : direction, &packet) == 0)
        traffic_take(&sandbox->piped.tracked, &packet);
    return true;
}

void witness_catch_up(struct pipeline_sandbox *piped)
{
    struct worker_sandbox *sandbox = (struct worker_sandbox *)piped;
    if (!sandbox->witness)
        return;
    for (int count = 0; count < CATCH_UP_LIMIT && take_packet(sandbox); count++)
        ;
    await_connects(sandbox);
}

bool witness_can_be_read(const struct worker_sandbox *sandbox)
{
    return sandbox->piped.begun && !facts_wait(sandbox);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    struct worker_sandbox *sandbox = poll->data;
    struct worker *worker = sandbox->worker;
    int64_t began = clock_steady();
    unsigned count = 0;
    if (!witness_can_be_read(sandbox)) {
        uv_poll_stop(poll);
        return;
    }
    worker_sandbox_enter(sandbox);
    if (reader_has_passed(sandbox, UINT64_MAX)) /* else points that are waiting must keep their times */
        pipeline_sandbox_begin(&sandbox->piped, worker_now(worker));
    if (began >= sandbox->witness->next_count)
        count_bytes(sandbox);
    while (count < BATCH_PACKETS && clock_steady() - began < TURN_BUDGET && take_packet(sandbox))
        count++;
    await_connects(sandbox);
    worker->largest_batch = MAX(worker->largest_batch, count);
    worker_sandbox_leave(sandbox);
}

void witness_tick(struct worker_sandbox *sandbox)
{
    struct witness *witness = sandbox->witness;
    if (!witness)
        return;
    if (!uv_is_active((uv_handle_t *)&witness->poll) && witness_can_be_read(sandbox))
        uv_poll_start(&witness->poll, UV_READABLE, on_readable);
    if (witness->has_heard)
        count_drops(sandbox);
    if (witness->has_heard || witness->events_at_last_tick != sandbox->piped.tracked.events)
        count_bytes(sandbox);
    witness->has_heard = false;
    witness->events_at_last_tick = sandbox->piped.tracked.events;
}

static void on_closed(uv_handle_t *poll)
{
    free(poll);
}

void witness_settle(struct worker_sandbox *sandbox)
{
    struct sandbox *tracked = &sandbox->piped.tracked;
    if (!sandbox->witness)
        return;
    count_drops(sandbox);
    count_bytes(sandbox);
    lookups_expire(tracked, true);
    network_report_losses(tracked);
}

void witness_stop(struct worker_sandbox *sandbox)
{
    if (!sandbox->witness)
        return;
    traffic_settle(&sandbox->piped.tracked, traffic_suspects(&sandbox->piped.tracked));
    witness_settle(sandbox);
    struct witness *witness = STEAL(sandbox->witness);
    uv_close((uv_handle_t *)&witness->poll, on_closed);
    close_in_background(&witness->fd);
    closep(&witness->counters);
}

static int start(struct worker_sandbox *sandbox, int *fd, const json_t *payload)
{
    CLEANUP(freep) struct witness *witness = calloc(1, sizeof *witness);
    struct network *network = &sandbox->piped.tracked.network;
    char path[64];
    TRY(witness && *fd >= 0 ? uv_poll_init(&sandbox->worker->loop, &witness->poll, *fd) : -ENOMEM);
    snprintf(path, sizeof path, "/proc/%" PRId64 "/net/dev", json_int_at(payload, "pid"));
    witness->poll.data = sandbox;
    witness->fd = steal_fd(fd);
    witness->counters = open(path, O_RDONLY | O_CLOEXEC);
    witness->sent_before = read_links(witness->counters) - network->bytes_sent;
    witness->suspects_awaited = traffic_suspects(&sandbox->piped.tracked);
    network->witnessed_since = json_int_at(payload, "since");
    network->taken_over = sandbox->last_stored ? worker_now(sandbox->worker) : 0;
    uv_poll_start(&witness->poll, UV_READABLE, on_readable);
    sandbox->witness = STEAL(witness);
    return 0;
}

void witness_receive(struct worker_sandbox *sandbox, struct message *message, json_t *payload)
{
    enum network_view view = (enum network_view)message->number;
    if (sandbox->piped.begun) /* the store remembers any lapse that it is told of, however brief */
        recorder_flush(&sandbox->piped.recorder);
    if (view != VIEW_WITNESSED && view != VIEW_SHARED) {
        witness_stop(sandbox);
    } else if (!sandbox->witness && start(sandbox, &message->fd, payload) < 0) {
        log_error("cannot take a sandbox's witness: out of descriptors or memory");
        view = VIEW_FAILED;
    }
    sandbox->piped.tracked.network.view = view;
    sandbox->piped.recorder.changed |= sandbox->piped.begun;
}
