#include "deliver/parcel.h"

#include <sodium.h>
#include <stdio.h>

#include "base/assets.h"
#include "deliver/formats.h"

#define JSON_HEADER "Content-Type: application/json"
#define SPLUNK_PATH "/services/collector"

int parcel_add(struct parcel *parcel, const struct output *output, json_t *document, struct str id,
               const char *dataset, int64_t time, int64_t place)
{
    CLEANUP(buf_done) struct buf text = {0};
    JSON_AUTO json_t *owned = document, *envelope = NULL;
    if (output->kind == OUTPUT_SPLUNK) {
        int64_t milliseconds = time / MILLISECOND;
        envelope = json_pack("{sf,so,ss,ss,ss*,sO}", "time", (double)milliseconds / 1000, "host",
                             json_text(str_of(output->hostname)), "source", "sandwatch", "sourcetype",
                             "sandwatch:alert", "index", output->index, "event", document);
        json_add(&text, envelope);
    } else {
        if (output->kind >= OUTPUT_OPENSEARCH) {
            struct formatted day = time_rfc3339(time);
            envelope = json_pack("{s{so,so}}", "create", "_index",
                                 json_sprintf("%s-%s-%.4s.%.2s.%.2s", output->index, dataset, day.text,
                                              day.text + 5, day.text + 8),
                                 "_id", json_text(id));
            json_add(&text, envelope);
            buf_add_char(&text, '\n');
        }
        json_add(&text, document);
    }
    buf_puts(&text, output->kind == OUTPUT_WEBHOOK ? "" : "\n");
    struct record record = {RECORD_PENDING, place, arena_copy(&parcel->arena, id),
                            arena_copy(&parcel->arena, buf_str(&text))};
    if (text.failed || !record.id.ptr || !record.text.ptr)
        return -ENOMEM;
    BUF_PUSH(&parcel->records, record);
    parcel->size += text.len;
    return parcel->records.failed ? -ENOMEM : 0;
}

int parcel_add_alert(struct parcel *parcel, const struct output *output, json_t *alert, int64_t place)
{
    return parcel_add(parcel, output, format_alert(alert, output->format), json_str_at(alert, "uuid"),
                      "alerts", alert_time(alert), place);
}

bool parcel_is_full(const struct parcel *parcel, const struct output *output)
{
    return parcel->size >= PARCEL_SIZE_LIMIT || parcel_record(parcel, (size_t)output->batch_size - 1);
}

bool parcel_is_settled(const struct parcel *parcel)
{
    const struct record *record;
    for (size_t i = 0; (record = parcel_record(parcel, i)); i++)
        if (record->state == RECORD_PENDING)
            return false;
    return true;
}

void parcel_done(struct parcel *parcel)
{
    arena_done(&parcel->arena);
    buf_done(&parcel->records);
    *parcel = (struct parcel){0};
}

/* The pending records that one request carries. */
struct request {
    struct parcel *parcel;
    struct client *client;
    struct buf records, body;
    struct reply reply;
    struct attempt *attempt;
};

static void request_done(struct request *request)
{
    buf_done(&request->records);
    buf_done(&request->body);
    buf_done(&request->reply.body);
}

static struct record *carried(const struct request *request, size_t i)
{
    return i < BUF_COUNT(&request->records, struct record *)
               ? BUF_ITEMS(&request->records, struct record *)[i]
               : NULL;
}

static void reject(struct request *request, struct record *record, struct error *reason)
{
    client_scrub(request->client, reason->text);
    record->state = RECORD_REJECTED;
    record->reason = arena_copy(&request->parcel->arena, str_head(str_of(reason->text), 300)).ptr;
}

static bool is_passing(int64_t status)
{
    return status == 0 || status == 408 || status == 409 || status == 425 || status == 429 || status >= 500;
}

/* For a reply that speaks of the request as a whole. `blames_content` if the fault is in what was sent. */
static void settle_all(struct request *request, bool blames_content)
{
    struct record *record;
    if (request->reply.status / 100 == 2) {
        for (size_t i = 0; (record = carried(request, i)); i++)
            record->state = RECORD_DELIVERED;
    } else if (!blames_content) {
        request->attempt->verdict = is_passing(request->reply.status) ? VERDICT_RETRY : VERDICT_PAUSE;
    } else if (carried(request, 1)) {
        request->parcel->one_at_a_time = true;
    } else {
        reject(request, carried(request, 0), &request->reply.summary);
    }
}

static void add_signature(struct buf *header, struct str key, struct str id, int64_t now, struct str body)
{
    CLEANUP(buf_done) struct buf prefix = {0};
    crypto_auth_hmacsha256_state state;
    unsigned char mac[crypto_auth_hmacsha256_BYTES];
    char encoded[sodium_base64_ENCODED_LEN(crypto_auth_hmacsha256_BYTES, sodium_base64_VARIANT_ORIGINAL)];
    buf_printf(&prefix, "%s.%" PRId64 ".", id.ptr, now);
    crypto_auth_hmacsha256_init(&state, (const unsigned char *)key.ptr, key.len);
    crypto_auth_hmacsha256_update(&state, (const unsigned char *)buf_text(&prefix), prefix.len);
    crypto_auth_hmacsha256_update(&state, (const unsigned char *)body.ptr, body.len);
    crypto_auth_hmacsha256_final(&state, mac);
    buf_printf(header, " v1,%s",
               sodium_bin2base64(encoded, sizeof encoded, mac, sizeof mac, sodium_base64_VARIANT_ORIGINAL));
}

static void send_to_webhook(struct request *request)
{
    CLEANUP(buf_done) struct buf id = {0}, timestamp = {0}, signature = {0};
    const struct str *keys = request->client->output->signing_keys;
    int64_t now = clock_wall() / SECOND;
    buf_printf(&id, "webhook-id: %s", carried(request, 0)->id.ptr);
    buf_printf(&timestamp, "webhook-timestamp: %" PRId64, now);
    buf_puts(&signature, "webhook-signature:");
    for (size_t i = 0; i < OUTPUT_SIGNING_KEY_LIMIT && keys[i].ptr; i++)
        add_signature(&signature, keys[i], carried(request, 0)->id, now, buf_str(&request->body));
    const char *headers[] = {JSON_HEADER, buf_text(&id), buf_text(&timestamp),
                             keys[0].ptr ? buf_text(&signature) : NULL, NULL};
    client_request(request->client, "POST", "", headers, buf_str(&request->body), &request->reply);
    long status = request->reply.status;
    settle_all(request, status == 400 || status == 413 || status == 422);
}

static void send_to_splunk(struct request *request)
{
    static const int64_t bad_event_codes[] = {6, 12, 13, 15};
    const char *path = strstr(request->client->output->url, SPLUNK_PATH) ? "" : SPLUNK_PATH "/event";
    client_request(request->client, "POST", path, (const char *[]){JSON_HEADER, NULL},
                   buf_str(&request->body), &request->reply);
    JSON_AUTO json_t *answer = json_parse(buf_str(&request->reply.body));
    bool bad_event = request->reply.status == 413;
    for (size_t i = 0; i < COUNT(bad_event_codes); i++)
        bad_event |= request->reply.status == 400 && json_int_at(answer, "code") == bad_event_codes[i];
    if (json_int_at(answer, "code"))
        error_format(&request->reply.summary, "%s, code %" PRId64 ": %.*s", request->reply.summary.text,
                     json_int_at(answer, "code"), STR_ARG(json_str_at(answer, "text")));
    settle_all(request, bad_event);
}

static void settle_item(struct request *request, struct record *record, const json_t *item)
{
    int64_t status = json_int_at(item, "status");
    struct error reason;
    error_format(&reason, "status %" PRId64 ": %.*s: %.*s", status, STR_ARG(json_str_at(item, "error.type")),
                 STR_ARG(json_str_at(item, "error.reason")));
    if (status / 100 == 2 || status == 409) { /* a conflict means that it is there already */
        record->state = RECORD_DELIVERED;
    } else if (is_passing(status) || status == 401 ||
               status == 403) { /* 403 is also an index made read-only */
        request->attempt->verdict = is_passing(status) ? VERDICT_RETRY : VERDICT_PAUSE;
        request->reply.summary = reason;
    } else {
        reject(request, record, &reason);
    }
}

static void send_in_bulk(struct request *request)
{
    client_request(request->client, "POST", "/_bulk",
                   (const char *[]){"Content-Type: application/x-ndjson", NULL}, buf_str(&request->body),
                   &request->reply);
    if (request->reply.status / 100 != 2) {
        settle_all(request, request->reply.status == 413);
        return;
    }
    JSON_AUTO json_t *answer = json_parse(buf_str(&request->reply.body));
    const json_t *items = json_at(answer, "items");
    if (json_array_size(items) != BUF_COUNT(&request->records, struct record *)) {
        request->attempt->verdict = VERDICT_RETRY;
        error_format(&request->reply.summary, "the reply does not account for each record");
        return;
    }
    for (size_t i = 0; i < json_array_size(items); i++)
        settle_item(request, carried(request, i), json_at(json_array_get(items, i), "create"));
}

void parcel_send(struct parcel *parcel, struct client *client, struct attempt *ret)
{
    static void (*const senders[])(struct request * request) = {send_to_webhook, send_to_splunk, send_in_bulk,
                                                                send_in_bulk};
    CLEANUP(request_done) struct request request = {parcel, client, .attempt = ret};
    struct record *record;
    for (size_t i = 0; (record = parcel_record(parcel, i)) && !(parcel->one_at_a_time && request.records.len);
         i++)
        if (record->state == RECORD_PENDING) {
            BUF_PUSH(&request.records, record);
            buf_add(&request.body, record->text);
        }
    *ret = (struct attempt){VERDICT_RETRY, .problem = {"out of memory"}};
    if (request.records.failed || request.body.failed || !request.records.len)
        return;
    ret->verdict = VERDICT_PROGRESS;
    senders[client->output->kind](&request);
    client_scrub(client, request.reply.summary.text);
    ret->retry_after = request.reply.retry_after;
    ret->problem = request.reply.summary;
}

void receiver_prepare(struct client *client, struct attempt *ret)
{
    const struct output *output = client->output;
    *ret = (struct attempt){VERDICT_PROGRESS};
    if (output->kind < OUTPUT_OPENSEARCH)
        return;
    CLEANUP(request_done) struct request request = {0};
    JSON_AUTO json_t *template = json_parse(asset_find("schema/opensearch-template.json"));
    char path[300];
    json_put(template, "index_patterns", json_pack("[o]", json_sprintf("%s-*", output->index)));
    json_add(&request.body, template);
    snprintf(path, sizeof path, "/_index_template/%s", output->index);
    client_request(client, "PUT", path, (const char *[]){JSON_HEADER, NULL}, buf_str(&request.body),
                   &request.reply);
    long status = request.reply.status;
    /* An account that may only write is common, and then the template is the administrator's job. */
    if ((is_passing(status) && status != 501) || status == 401)
        *ret = (struct attempt){status == 401 ? VERDICT_PAUSE : VERDICT_RETRY, request.reply.retry_after,
                                request.reply.summary};
    else if (status / 100 != 2)
        log_warning("output %s: the index template was not accepted (%s)", output->name,
                    request.reply.summary.text);
}
