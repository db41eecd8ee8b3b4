#include "link/channel.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/log.h"
#include "base/units.h"
#include "ingest/socket.h"

#define READS_PER_TURN 32
#define QUEUE_LIMIT (64 * MIB)

struct header {
    uint32_t type;
    int32_t number;
    int64_t token;
};

struct queued {
    STAILQ_ENTRY(queued) link;
    struct message message;
    char text[];
};

struct channel {
    uv_poll_t poll;
    int fd;
    bool accepts_descriptors;
    message_handler *handler;
    void *context;
    STAILQ_HEAD(, queued) queue;
    size_t queued_size;
    char incoming[MESSAGE_SIZE_LIMIT];
};

int message_parse(struct str bytes, struct message *ret)
{
    struct header header;
    if (bytes.len < sizeof header)
        return -EBADMSG;
    memcpy(&header, bytes.ptr, sizeof header);
    if (header.type >= MESSAGE_TYPE_COUNT)
        return -EBADMSG;
    *ret = (struct message){.type = (enum message_type)header.type,
                            .number = header.number,
                            .token = header.token,
                            .text = str_skip(bytes, sizeof header),
                            .fd = -1};
    return 0;
}

static int transmit(int fd, const struct message *message)
{
    struct header header = {.type = message->type, .number = message->number, .token = message->token};
    struct iovec parts[] = {{&header, sizeof header}, {(void *)message->text.ptr, message->text.len}};
    int r = socket_send(fd, parts, COUNT(parts), message->fd);
    return r == -ETOOMANYREFS || r == -ENOBUFS ? -EAGAIN : r;
}

static void drop_first(struct channel *channel)
{
    struct queued *first = STAILQ_FIRST(&channel->queue);
    STAILQ_REMOVE_HEAD(&channel->queue, link);
    channel->queued_size -= sizeof *first + first->message.text.len;
    closep(&first->message.fd);
    free(first);
}

/* The message's text lies in `room`. -EPIPE once the other end has gone. */
static int read_message(int fd, struct iovec room, bool accepts_descriptors, struct message *ret)
{
    CLEANUP(closep) int attached = -1;
    ssize_t len = socket_receive(fd, room, accepts_descriptors ? &attached : NULL);
    if (len <= 0)
        return len < 0 ? (int)len : -EPIPE;
    TRY(message_parse((struct str){room.iov_base, (size_t)len}, ret));
    ret->fd = steal_fd(&attached);
    return 0;
}

int channel_call(int fd, const struct message *request, int64_t timeout, struct message *ret)
{
    struct header room;
    TRY(transmit(fd, request));
    while (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, (int)(timeout / MILLISECOND)) > 0) {
        TRY(read_message(fd, (struct iovec){.iov_base = &room, .iov_len = sizeof room}, true, ret));
        ret->text = STR_NONE;
        if (ret->token == request->token)
            return 0;
        closep(&ret->fd); /* it answers a request that was given up */
    }
    return -ETIMEDOUT;
}

/* Returns false once there is nothing more to read for now. */
static bool receive(struct channel *channel)
{
    struct message message;
    struct iovec room = {.iov_base = channel->incoming, .iov_len = sizeof channel->incoming};
    int r = read_message(channel->fd, room, channel->accepts_descriptors, &message);
    if (r == -EAGAIN || r == -EINTR || r == -ECONNRESET)
        return r == -ECONNRESET;
    if (r < 0) {
        uv_poll_stop(&channel->poll);
        STEAL(channel->handler)(channel->context, NULL);
        return false;
    }
    channel->handler(channel->context, &message);
    closep(&message.fd);
    return true;
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    struct channel *channel = poll->data;
    bool had_queue = !STAILQ_EMPTY(&channel->queue);
    while (!STAILQ_EMPTY(&channel->queue) &&
           transmit(channel->fd, &STAILQ_FIRST(&channel->queue)->message) != -EAGAIN)
        drop_first(channel);
    if (status < 0 || (had_queue && STAILQ_EMPTY(&channel->queue)))
        uv_poll_start(poll, UV_READABLE, on_ready);
    for (int reads = 0; reads < READS_PER_TURN && channel->handler && receive(channel); reads++)
        ;
}

int channel_open(uv_loop_t *loop, int fd, bool accepts_descriptors, message_handler *handler, void *context,
                 struct channel **ret)
{
    struct channel *channel = calloc(1, sizeof *channel);
    int r = channel ? uv_poll_init(loop, &channel->poll, fd) : -ENOMEM;
    if (r < 0) {
        free(channel);
        close(fd);
        return r;
    }
    channel->poll.data = channel;
    channel->fd = fd;
    channel->accepts_descriptors = accepts_descriptors;
    channel->handler = handler;
    channel->context = context;
    STAILQ_INIT(&channel->queue);
    uv_poll_start(&channel->poll, UV_READABLE, on_ready);
    *ret = channel;
    return 0;
}

static int enqueue(struct channel *channel, const struct message *message)
{
    size_t size = sizeof(struct queued) + message->text.len;
    CLEANUP(freep) struct queued *queued = channel->queued_size < QUEUE_LIMIT ? malloc(size + 1) : NULL;
    if (!queued)
        return -ENOMEM;
    queued->message = *message;
    queued->message.text.ptr = queued->text;
    str_copy(queued->text, message->text.len + 1, message->text);
    if (message->fd >= 0 && (queued->message.fd = fcntl(message->fd, F_DUPFD_CLOEXEC, 0)) < 0)
        return -errno;
    if (STAILQ_EMPTY(&channel->queue))
        uv_poll_start(&channel->poll, UV_READABLE | UV_WRITABLE, on_ready);
    STAILQ_INSERT_TAIL(&channel->queue, queued, link);
    channel->queued_size += size;
    queued = NULL;
    return 0;
}

void channel_send(struct channel *channel, const struct message *message)
{
    if (!channel || !channel->handler)
        return;
    int r = STAILQ_EMPTY(&channel->queue) ? transmit(channel->fd, message) : -EAGAIN;
    if (r == -EAGAIN)
        r = enqueue(channel, message);
    if (r < 0)
        shutdown(channel->fd, SHUT_RDWR);
}

void channel_send_json(struct channel *channel, struct message message, json_t *payload)
{
    CLEANUP(buf_done) struct buf text = {.limit = MESSAGE_SIZE_LIMIT - sizeof(struct header)};
    if (payload)
        json_add(&text, payload);
    json_decref(payload);
    message.text = text.failed ? STR("") : buf_str(&text);
    channel_send(channel, &message);
}

static void on_closed(uv_handle_t *poll)
{
    struct channel *channel = poll->data;
    while (!STAILQ_EMPTY(&channel->queue))
        drop_first(channel);
    close(channel->fd);
    free(channel);
}

void channel_close(struct channel *channel)
{
    if (!channel)
        return;
    channel->handler = NULL;
    uv_close((uv_handle_t *)&channel->poll, on_closed);
}
