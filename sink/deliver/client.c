#include "deliver/client.h"

#include <poll.h>

#define IDLE_CONNECTION_LIFE (10 * MINUTE)
#define CANCEL_CHECK_MS 50
#define REPLY_LIMIT (16 * MIB)
#define RETRY_AFTER_LIMIT (10 * MINUTE)

static size_t collect(char *bytes, size_t size, size_t count, void *body)
{
    buf_add_bytes(body, bytes, size * count); /* past its limit it fails, and the rest is discarded */
    return size * count;
}

static void set_blob(CURL *easy, CURLoption option, struct str contents)
{
    if (contents.ptr)
        curl_easy_setopt(easy, option,
                         (&(struct curl_blob){(void *)contents.ptr, contents.len, CURL_BLOB_COPY}));
}

int client_init(struct client *client, const struct output *output)
{
    *client = (struct client){.output = output, .multi = curl_multi_init(), .easy = curl_easy_init()};
    CURL *easy = client->easy;
    if (!easy || !client->multi)
        return -ENOMEM;
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    uuid_generate(client->uuid);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    /* So that a firewall does not silently forget a connection that is idle between alerts. */
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_MAXAGE_CONN, (long)(IDLE_CONNECTION_LIFE / SECOND));
    /* Never wait for a name look-up that we have given up on. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
    /* A load balancer's cookie leads back to the Splunk indexer that owes an acknowledgement. */
    curl_easy_setopt(easy, CURLOPT_COOKIEFILE, "");
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "sandwatch/" SANDWATCH_VERSION);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)MAX(output->timeout / MILLISECOND, 1));
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, client->curl_error);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, output->skips_verification ? 0L : 1L);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, output->skips_verification ? 0L : 2L);
    curl_easy_setopt(easy, CURLOPT_USERNAME, output->username);
    curl_easy_setopt(easy, CURLOPT_PASSWORD, output->password);
    if (output->ca.ptr) { /* it is then the only authority */
        curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
    set_blob(easy, CURLOPT_CAINFO_BLOB, output->ca);
    set_blob(easy, CURLOPT_SSLCERT_BLOB, output->certificate);
    set_blob(easy, CURLOPT_SSLKEY_BLOB, output->key.ptr ? output->key : output->certificate);
    return 0;
}

void client_stream_to(struct client *client, curl_write_callback receive, void *context)
{
    curl_easy_setopt(client->easy, CURLOPT_WRITEFUNCTION, receive);
    client->stream_context = context;
}

int client_perform(struct client *client, struct error *error)
{
    int running = 1, left;
    client->curl_error[0] = '\0';
    curl_multi_add_handle(client->multi, client->easy);
    while (!client->cancelled && curl_multi_perform(client->multi, &running) == CURLM_OK && running)
        curl_multi_poll(client->multi, NULL, 0, 1000, NULL);
    const CURLMsg *done = curl_multi_info_read(client->multi, &left);
    CURLcode code = done ? done->data.result : CURLE_ABORTED_BY_CALLBACK;
    if (code == CURLE_OK)
        return 0;
    error_format(error, "%s", client->curl_error[0] ? client->curl_error : curl_easy_strerror(code));
    return -EIO;
}

int client_wait(struct client *client, int fd, short events, int64_t deadline)
{
    while (!client->cancelled && clock_steady() < deadline)
        if (poll(&(struct pollfd){.fd = fd, .events = events}, 1, CANCEL_CHECK_MS) > 0)
            return 0;
    return client->cancelled ? -ECANCELED : -ETIMEDOUT;
}

static bool has_header_like(const char *const *headers, const char *header)
{
    for (; *headers; headers++)
        if (strncasecmp(*headers, header, strcspn(header, ":") + 1) == 0)
            return true;
    return false;
}

static bool add_headers(struct curl_slist **list, const char *const *headers, const char *const *unless_among)
{
    for (; *headers; headers++) {
        if (unless_among && has_header_like(unless_among, *headers))
            continue;
        struct curl_slist *longer = curl_slist_append(*list, *headers);
        if (!longer)
            return false;
        *list = longer;
    }
    return true;
}

static void add_url(struct buf *out, struct str url, const char *path)
{
    struct str start = str_head(url, strcspn(url.ptr, "?#")), query = str_skip(url, start.len);
    buf_add(out, str_head(start, start.len - (path && str_ends(start, STR("/")))));
    buf_puts(out, path ? path : "");
    buf_add(out, query);
}

void client_request(struct client *client, const struct http_request *request, struct reply *reply)
{
    CLEANUP(buf_done) struct buf url = {0};
    const char *const *own = client->output->headers;
    struct curl_slist *list = NULL;
    curl_off_t seconds = 0;
    buf_done(&reply->body);
    *reply = (struct reply){.body.limit = REPLY_LIMIT, .summary.text = "out of memory"};
    add_url(&url, request->url, request->path);
    bool ready = add_headers(&list, request->headers, own) && add_headers(&list, own, NULL) &&
                 add_headers(&list, (const char *[]){"Expect:", NULL}, own);
    curl_easy_setopt(client->easy, CURLOPT_URL, buf_text(&url));
    curl_easy_setopt(client->easy, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(client->easy, CURLOPT_HTTPHEADER, list);
    curl_easy_setopt(client->easy, CURLOPT_POSTFIELDS, request->body.ptr);
    curl_easy_setopt(client->easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.len);
    curl_easy_setopt(client->easy, CURLOPT_WRITEDATA,
                     client->stream_context ? client->stream_context : &reply->body);
    int r = ready ? client_perform(client, &reply->summary) : -ENOMEM;
    curl_multi_remove_handle(client->multi, client->easy);
    curl_easy_setopt(client->easy, CURLOPT_HTTPHEADER, NULL);
    curl_slist_free_all(list);
    if (r < 0)
        return;
    curl_easy_getinfo(client->easy, CURLINFO_RESPONSE_CODE, &reply->status);
    curl_easy_getinfo(client->easy, CURLINFO_RETRY_AFTER, &seconds);
    reply->retry_after = MIN(MAX(seconds, 0), RETRY_AFTER_LIMIT / SECOND) * SECOND;
    error_format(&reply->summary, "HTTP %ld%s", reply->status,
                 reply->status / 100 == 3 ? ", a redirect, which is not followed" : "");
}

void client_cancel(struct client *client)
{
    client->cancelled = true;
    if (client->multi)
        curl_multi_wakeup(client->multi);
}

void client_scrub(const struct client *client, char *text)
{
    for (size_t i = 0; i < client->output->secret_count; i++) {
        const char *secret = client->output->secrets[i];
        for (char *found = text; (found = strstr(found, secret)); found += strlen(secret))
            memset(found, '*', strlen(secret));
    }
}

void client_done(struct client *client)
{
    curl_easy_cleanup(client->easy);
    curl_multi_cleanup(client->multi);
}
