#include "link/control.h"

#include <poll.h>

#include "base/io.h"
#include "config/places.h"
#include "ingest/socket.h"

#define RETRY_INTERVAL (10 * MILLISECOND)

static void explain_absence(const struct config *config, const char *control, struct error *error)
{
    CLEANUP(buf_done) struct buf failure = {.limit = sizeof error->text + 1};
    if (read_file(beside_socket(config, FAILURE_SUFFIX).text, &failure) == 0)
        error_format(error, "the daemon is not running; its last start failed: %s", buf_text(&failure));
    else
        error_format(error, "the daemon is not running: nothing answers at %s", control);
}

/* -EAGAIN if it is worth another try. */
static int ask_once(const struct config *config, struct str packet, int attachment, int64_t deadline,
                    json_t **ret, struct error *error)
{
    struct path path = beside_socket(config, CONTROL_SUFFIX);
    CLEANUP(closep) int fd = socket_connect(path.text);
    CLEANUP(freep) char *room = malloc(CONTROL_PACKET_LIMIT);
    ssize_t len = 0;
    if (fd == -ENOENT || fd == -ECONNREFUSED) {
        explain_absence(config, path.text, error);
        return -ECONNREFUSED;
    }
    if (fd < 0 || !room)
        return error_errno(error, room ? fd : ENOMEM, "%s", path.text);
    if (socket_send(fd, &(struct iovec){(void *)packet.ptr, packet.len}, 1, attachment) == 0 &&
        poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1,
             (int)(MAX(deadline - clock_steady(), 0) / MILLISECOND) + 1) > 0)
        len = recv(fd, room, CONTROL_PACKET_LIMIT, 0);
    JSON_AUTO json_t *reply = json_parse((struct str){room, (size_t)MAX(len, 0)});
    if (reply && !json_at(reply, "error")) {
        *ret = STEAL(reply);
        return 0;
    }
    if (reply)
        error_format(error, "%.*s", STR_ARG(json_str_at(reply, "error")));
    else
        error_format(error, "the daemon did not answer at %s", path.text);
    return !reply || json_is_true(json_at(reply, "retry")) ? -EAGAIN : -EINVAL;
}

int control_ask(const struct config *config, const struct control_request *request, json_t **ret,
                struct error *error)
{
    CLEANUP(buf_done) struct buf packet = {0}, payload = {.limit = CONTROL_PAYLOAD_LIMIT};
    int64_t deadline = clock_steady() + request->timeout;
    json_add(&packet, request->header);
    if (request->payload)
        json_add(&payload, request->payload);
    bool fits = packet.len + payload.len < CONTROL_PACKET_LIMIT;
    CLEANUP(closep) int overflow = fits ? -1 : memory_file("payload", buf_str(&payload));
    if (fits && payload.len)
        buf_printf(&packet, "\n%s", buf_text(&payload));
    if (packet.failed || payload.failed || (!fits && (overflow < 0 || request->attachment)))
        return error_set(error, "the request is too large");
    for (;; clock_sleep(RETRY_INTERVAL)) {
        int r = ask_once(config, buf_str(&packet), request->attachment ? request->attachment : overflow,
                         deadline, ret, error);
        bool may_pass =
            (r == -EAGAIN && request->repeatable) || (r == -ECONNREFUSED && request->outlasts_restart);
        if (!may_pass || clock_steady() + RETRY_INTERVAL >= deadline)
            return r;
    }
}
