/* The output type `splunk`: its HTTP Event Collector. */
#include <stdio.h>

#include "deliver/delivery.h"

#define COLLECTOR_PATH "/services/collector"
#define ACK_INTERVAL (500 * MILLISECOND)
#define ACK_TIMEOUT (5 * MINUTE)

static int check(const struct output *output, const struct yaml *map, struct error *error)
{
    TRY(output_check_web_address(output, map, error));
    return output->has_token ? 0 : yaml_error(error, map, "a splunk output needs a 'token'");
}

static void frame(struct buf *out, const struct output *output, const struct document *document)
{
    int64_t milliseconds = document->time / MILLISECOND;
    JSON_AUTO json_t *envelope =
        json_pack("{sf,so,ss,ss,ss*,sO}", "time", (double)milliseconds / 1000, "host",
                  json_text(str_of(output->hostname)), "source", "sandwatch", "sourcetype", "sandwatch:alert",
                  "index", output->index, "event", document->body);
    json_add(out, envelope);
    buf_add_char(out, '\n');
}

/* With indexer acknowledgement on, a success says only that the events have arrived, not that they are kept.
 */
static bool await_acknowledgement(struct request *request, const char *const *headers, int64_t id)
{
    CLEANUP(buf_done) struct buf url = {0}, body = {0};
    const char *given = request->output->url, *collector = strstr(given, COLLECTOR_PATH),
               *query = given + strcspn(given, "?#");
    char member[40];
    int64_t deadline = clock_steady() + ACK_TIMEOUT;
    buf_printf(&url, "%.*s%s", (int)((collector ? collector : query) - given), given, query);
    buf_printf(&body, "{\"acks\":[%" PRId64 "]}", id);
    snprintf(member, sizeof member, "acks.%" PRId64, id);
    struct http_request poll = {.method = "POST",
                                .url = buf_str(&url),
                                .path = COLLECTOR_PATH "/ack",
                                .headers = headers,
                                .body = buf_str(&body)};
    do {
        client_request(request->client, &poll, &request->reply);
        JSON_AUTO json_t *answer = json_parse(buf_str(&request->reply.body));
        if (!json_is_false(json_at(answer, member)))
            return json_is_true(json_at(answer, member));
    } while (client_wait(request->client, -1, 0, clock_steady() + ACK_INTERVAL) == -ETIMEDOUT &&
             clock_steady() < deadline);
    return false;
}

static bool blames_event(long status, int64_t code)
{
    static const int64_t bad_event_codes[] = {6, 12, 13, 15};
    for (size_t i = 0; i < COUNT(bad_event_codes); i++)
        if (status == 400 && code == bad_event_codes[i])
            return true;
    return status == 413;
}

/* 24 and 25 add that the collector is nearly full. */
static bool means_taken(const json_t *code)
{
    json_int_t number = json_integer_value(code);
    return json_is_integer(code) && (number == 0 || number == 24 || number == 25);
}

static void send_events(struct request *request)
{
    struct reply *reply = &request->reply;
    char channel[80];
    snprintf(channel, sizeof channel, "X-Splunk-Request-Channel: %s", request->client->uuid);
    const char *headers[] = {JSON_HEADER, channel, NULL};

    request_post(request, strstr(request->output->url, COLLECTOR_PATH) ? NULL : COLLECTOR_PATH "/event",
                 headers);
    JSON_AUTO json_t *answer = json_parse(buf_str(&reply->body));
    int64_t code = json_int_at(answer, "code");
    if (code)
        error_format(&reply->summary, "%s, code %" PRId64 ": %.*s", reply->summary.text, code,
                     STR_ARG(json_str_at(answer, "text")));
    if (reply->status / 100 != 2) {
        request_settle_by_status(request, blames_event(reply->status, code));
    } else if (!means_taken(json_at(answer, "code"))) {
        error_format(&reply->summary,
                     "%s, but not the collector's answer to events; check the URL and its port",
                     reply->summary.text);
        request->result = ATTEMPT_PAUSE;
    } else if (json_at(answer, "ackId") &&
               !await_acknowledgement(request, headers, json_int_at(answer, "ackId"))) {
        error_prefix(&reply->summary, "the events were not acknowledged");
        request->result = ATTEMPT_RETRY;
    } else {
        request_accept_all(request);
    }
}

const struct output_type splunk_type = {
    .keys = (const char *const[]){HTTP_KEYS, "format", "index", "batch_size", NULL},
    .batch_size = 500,
    .token_scheme = "Splunk ",
    .check = check,
    .frame = frame,
    .send = send_events,
};
