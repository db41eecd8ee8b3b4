/* The output type `syslog`: RFC 5424 messages over TCP, TLS or a unix socket.
 *
 * Syslog has no acknowledgement, and a write succeeds even if nobody will ever read it. So on a stream each
 * batch has a connection of its own, and counts as delivered only once the receiver has read to our end of
 * it, and closed. */
#include <fcntl.h>
#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "deliver/delivery.h"
#include "deliver/formats.h"

#define FACILITY_DAEMON 3
#define HOSTNAME_LIMIT 255
/* With the header, under the 64 KiB past which syslog-ng hangs up. */
#define BODY_LIMIT 65000
#define OBJECTION_TIMEOUT (200 * MILLISECOND)
#define UNIX_SCHEME "unix://"

/* libcurl makes the connection, and is then asked for no more than to carry our bytes. */
static const struct scheme {
    const char *name, *for_curl, *port;
} schemes[] = {
    {.name = "tcp", .for_curl = "http", .port = "514"},
    {.name = "tls", .for_curl = "https", .port = "6514"},
};

DEFINE_CLEANUP(CURLU *, curl_url_cleanup)
DEFINE_CLEANUP(char *, curl_free)

static int add_curl_url(struct buf *out, const char *url)
{
    CLEANUP(curl_url_cleanupp) CURLU *parsed = curl_url();
    CLEANUP(curl_freep) char *name = NULL, *host = NULL, *port = NULL;
    if (!parsed || !url || curl_url_set(parsed, CURLUPART_URL, url, CURLU_NON_SUPPORT_SCHEME) ||
        curl_url_get(parsed, CURLUPART_SCHEME, &name, 0) || curl_url_get(parsed, CURLUPART_HOST, &host, 0))
        return -EINVAL;
    curl_url_get(parsed, CURLUPART_PORT, &port, 0);
    for (const struct scheme *scheme = schemes; scheme < schemes + COUNT(schemes); scheme++)
        if (strcmp(name, scheme->name) == 0) {
            buf_printf(out, "%s://%s:%s", scheme->for_curl, host, port ? port : scheme->port);
            return 0;
        }
    return -EINVAL;
}

/* NULL if it is not a unix socket's. */
static const char *path_of(const struct output *output)
{
    return str_starts(str_of(output->url), STR(UNIX_SCHEME)) ? output->url + strlen(UNIX_SCHEME) : NULL;
}

static int check(const struct output *output, const struct yaml *map, struct error *error)
{
    CLEANUP(buf_done) struct buf url = {0};
    const struct yaml *where = output->url ? yaml_get(map, "url") : map;
    const char *path = path_of(output);
    if (path ? path[0] != '/' : add_curl_url(&url, output->url) < 0)
        return yaml_error(
            error, where,
            "a syslog output needs a 'url' of tcp://HOST:PORT, tls://HOST:PORT or unix:///PATH");
    if (path && strlen(path) >= sizeof((struct sockaddr_un){0}.sun_path))
        return yaml_error(error, where, "the path is too long for a unix socket");
    if (path && output->url_is_secret)
        return yaml_error(error, where, "a unix socket's 'url' must be written in this file");
    if (yaml_get(map, "tls") && !str_starts(buf_str(&url), STR("https:")))
        return yaml_error(error, yaml_get(map, "tls"), "'tls' needs a 'url' that starts with tls://");
    return 0;
}

static void frame(struct buf *out, const struct output *output, const struct document *document)
{
    struct str hostname = str_head(str_of(output->hostname), HOSTNAME_LIMIT);
    /* The format allows no more than microseconds. */
    buf_printf(out, "<%d>1 %.26sZ %s", FACILITY_DAEMON * 8 + document->priority,
               time_rfc3339(document->time).text, hostname.len ? "" : "-");
    for (size_t i = 0; i < hostname.len; i++)
        buf_add_char(out, hostname.ptr[i] > ' ' && hostname.ptr[i] <= '~' ? hostname.ptr[i] : '_');
    buf_puts(out, " sandwatch - - - ");
    format_add_within(out, document->body, BODY_LIMIT);
}

struct link {
    struct client *client;
    int fd;
    bool through_curl;
    int64_t deadline;
};

/* Returns how much was taken. */
static ssize_t write_some(const struct link *link, struct str bytes)
{
    size_t sent = 0;
    if (!link->through_curl) {
        ssize_t len = send(link->fd, bytes.ptr, bytes.len, MSG_DONTWAIT | MSG_NOSIGNAL);
        return len < 0 ? -errno : len;
    }
    CURLcode code = curl_easy_send(link->client->easy, bytes.ptr, bytes.len, &sent);
    if (code == CURLE_AGAIN)
        return -EAGAIN;
    return code == CURLE_OK ? (ssize_t)sent : -EPIPE;
}

static int write_whole(const struct link *link, struct str bytes)
{
    while (bytes.len) {
        ssize_t len = write_some(link, bytes);
        if (len == -EAGAIN)
            TRY(client_wait(link->client, link->fd, POLLOUT, link->deadline));
        else if (len < 0)
            return (int)len;
        else
            bytes = str_skip(bytes, (size_t)len);
    }
    return 0;
}

static int write_counted(const struct link *link, const struct request *request)
{
    CLEANUP(buf_done) struct buf stream = {0};
    const struct record *record;
    for (size_t i = 0; (record = request_record(request, i)); i++) {
        buf_printf(&stream, "%zu ", record->text.len);
        buf_add(&stream, record->text);
    }
    return stream.failed ? -ENOMEM : write_whole(link, buf_str(&stream));
}

/* A receiver that closes with anything unread resets the connection; one that had closed before leaves our
 * bytes unacknowledged. */
static int await_close(const struct link *link)
{
    char ignored[4 * KIB];
    int unacknowledged = 0, failure = 0;
    shutdown(link->fd, SHUT_WR);
    for (ssize_t len = 1; len;) {
        TRY(client_wait(link->client, link->fd, POLLIN, link->deadline));
        if ((len = recv(link->fd, ignored, sizeof ignored, MSG_DONTWAIT)) < 0 && errno != EAGAIN)
            return -errno;
    }
    if (ioctl(link->fd, SIOCOUTQ, &unacknowledged) < 0 ||
        getsockopt(link->fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof failure}) < 0)
        return -errno;
    /* The end of the stream counts as one. */
    return failure || unacknowledged > 1 ? -ECONNRESET : 0;
}

static int send_datagrams(const struct link *link, struct request *request)
{
    struct record *record;
    for (size_t i = 0; (record = request_record(request, i)); i++) {
        int r = write_whole(link, record->text);
        if (r == -EMSGSIZE)
            request_reject(request, record, &(struct error){.text = "too large for one datagram"});
        else if (r < 0)
            return r;
        else
            record->state = RECORD_DELIVERED;
    }
    return 0;
}

static int send_locally(struct link *link, struct request *request)
{
    int type = 0;
    TRY(link->fd = request->output->dial(path_of(request->output)));
    getsockopt(link->fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
    if (type == SOCK_DGRAM)
        return send_datagrams(link, request);
    TRY(write_counted(link, request));
    TRY(await_close(link));
    request_accept_all(request);
    return 0;
}

/* A receiver judges our certificate after the handshake, and one that refuses it may read on and then close
 * as if all were well. What gives it away is that it hangs up first. */
static int await_objection(const struct link *link, int64_t handshake_time)
{
    int64_t deadline = MIN(clock_steady() + OBJECTION_TIMEOUT + handshake_time, link->deadline);
    char ignored[KIB];
    size_t len;
    int r;
    while ((r = client_wait(link->client, link->fd, POLLIN, deadline)) == 0 && clock_steady() < deadline) {
        CURLcode code = curl_easy_recv(link->client->easy, ignored, sizeof ignored, &len);
        if (code != CURLE_AGAIN && (code != CURLE_OK || !len))
            return -ECONNABORTED;
    }
    return r == -ETIMEDOUT ? 0 : r;
}

static int write_through_curl(struct link *link, struct request *request)
{
    CLEANUP(buf_done) struct buf url = {0};
    CURL *easy = link->client->easy;
    curl_socket_t socket = CURL_SOCKET_BAD;
    TRY(add_curl_url(&url, request->output->url));
    curl_easy_setopt(easy, CURLOPT_URL, buf_text(&url));
    curl_easy_setopt(easy, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_SSL_ENABLE_ALPN, 0L);
    curl_easy_setopt(easy, CURLOPT_SSL_SESSIONID_CACHE, 0L);
    int64_t began = clock_steady();
    TRY(client_perform(link->client, &request->reply.summary));
    int64_t handshake_time = clock_steady() - began;
    curl_easy_getinfo(easy, CURLINFO_ACTIVESOCKET, &socket);
    /* Our own descriptor keeps the connection open after libcurl has said its goodbye. */
    if ((link->fd = fcntl(socket, F_DUPFD_CLOEXEC, 0)) < 0)
        return -errno;
    TRY(write_counted(link, request));
    return str_starts(buf_str(&url), STR("https:")) ? await_objection(link, handshake_time) : 0;
}

static int send_remotely(struct link *link, struct request *request)
{
    link->through_curl = true;
    int r = write_through_curl(link, request);
    curl_multi_remove_handle(link->client->multi, link->client->easy); /* which ends the TLS session */
    TRY(r);
    TRY(await_close(link));
    request_accept_all(request);
    return 0;
}

static const char *describe_failure(int code)
{
    if (code == -ECONNABORTED)
        return "the receiver hung up; it may not accept our certificate";
    return code == -ETIMEDOUT ? "the receiver did not read it all in time" : strerror(-code);
}

static void send_messages(struct request *request)
{
    struct link link = {
        .client = request->client, .fd = -1, .deadline = clock_steady() + request->output->timeout};
    int r = path_of(request->output) ? send_locally(&link, request) : send_remotely(&link, request);
    closep(&link.fd);
    if (r < 0)
        request->result = ATTEMPT_RETRY;
    if (r < 0 && !request->reply.summary.text[0])
        error_format(&request->reply.summary, "%s", describe_failure(r));
    if (r == -ECONNRESET || r == -EPIPE || r == -ECONNABORTED)
        request_doubt(request);
}

const struct output_type syslog_type = {
    .keys = (const char *const[]){"format", "batch_size", NULL},
    .batch_size = 500,
    .check = check,
    .frame = frame,
    .send = send_messages,
};
