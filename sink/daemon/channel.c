#include "daemon/channel.h"

#include <fcntl.h>
#include <sys/socket.h>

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

union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

int message_parse(struct str bytes, struct message *ret)
{
    struct header header;
    if (bytes.len < sizeof header)
        return -EBADMSG;
    memcpy(&header, bytes.ptr, sizeof header);
    if (header.type >= MESSAGE_TYPE_COUNT)
        return -EBADMSG;
    *ret = (struct message){(enum message_type)header.type, header.number, header.token,
                            str_skip(bytes, sizeof header), -1};
    return 0;
}

static int transmit(const struct channel *channel, const struct message *message)
{
    struct header header = {message->type, message->number, message->token};
    struct iovec parts[] = {{&header, sizeof header}, {(void *)message->text.ptr, message->text.len}};
    union control control = {.header = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &message->fd, sizeof message->fd);
    struct msghdr envelope = {.msg_iov = parts,
                              .msg_iovlen = COUNT(parts),
                              .msg_control = &control,
                              .msg_controllen = message->fd < 0 ? 0 : sizeof control};
    if (sendmsg(channel->fd, &envelope, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0)
        return 0;
    return errno == EAGAIN || errno == ETOOMANYREFS || errno == ENOBUFS ? -EAGAIN : -errno;
}

static void drop_first(struct channel *channel)
{
    struct queued *first = STAILQ_FIRST(&channel->queue);
    STAILQ_REMOVE_HEAD(&channel->queue, link);
    channel->queued_size -= sizeof *first + first->message.text.len;
    closep(&first->message.fd);
    free(first);
}

/* Returns false once there is nothing more to read for now. */
static bool receive(struct channel *channel)
{
    union control control;
    struct iovec whole = {channel->incoming, sizeof channel->incoming};
    struct msghdr envelope = {.msg_iov = &whole,
                              .msg_iovlen = 1,
                              .msg_control = &control,
                              .msg_controllen = channel->accepts_descriptors ? sizeof control : 0};
    struct message message;
    ssize_t len = recvmsg(channel->fd, &envelope, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (len < 0 && (errno == EAGAIN || errno == EINTR || errno == ECONNRESET))
        return errno == ECONNRESET;
    if (len <= 0 || message_parse((struct str){channel->incoming, (size_t)len}, &message) < 0) {
        uv_poll_stop(&channel->poll);
        STEAL(channel->handler)(channel->context, NULL);
        return false;
    }
    if (CMSG_FIRSTHDR(&envelope))
        memcpy(&message.fd, CMSG_DATA(&control.header), sizeof message.fd);
    channel->handler(channel->context, &message);
    closep(&message.fd);
    return true;
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    struct channel *channel = poll->data;
    bool had_queue = !STAILQ_EMPTY(&channel->queue);
    while (!STAILQ_EMPTY(&channel->queue) &&
           transmit(channel, &STAILQ_FIRST(&channel->queue)->message) != -EAGAIN)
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
    int r = STAILQ_EMPTY(&channel->queue) ? transmit(channel, message) : -EAGAIN;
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
