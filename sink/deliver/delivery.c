#include "deliver/delivery.h"

#include "deliver/formats.h"

int delivery_add(struct delivery *delivery, const struct output *output, const struct document *document,
                 int64_t place)
{
    CLEANUP(buf_done) struct buf text = {0};
    output->type->frame(&text, output, document);
    struct record record = {.state = RECORD_PENDING,
                            .place = place,
                            .id = arena_copy(&delivery->arena, document->id),
                            .text = arena_copy(&delivery->arena, buf_str(&text))};
    if (text.failed || !record.id.ptr || !record.text.ptr)
        return -ENOMEM;
    BUF_PUSH(&delivery->records, record);
    delivery->size += text.len;
    return delivery->records.failed ? -ENOMEM : 0;
}

int delivery_add_alert(struct delivery *delivery, const struct output *output, json_t *alert, int64_t place)
{
    JSON_AUTO json_t *body = format_alert(alert, output->format);
    struct document document = {.body = body,
                                .id = json_str_at(alert, "uuid"),
                                .dataset = "alerts",
                                .time = alert_time(alert),
                                .priority = alert_priority(alert)};
    return delivery_add(delivery, output, &document, place);
}

bool delivery_is_full(const struct delivery *delivery, const struct output *output)
{
    return delivery->size >= DELIVERY_SIZE_LIMIT || delivery_record(delivery, (size_t)output->batch_size - 1);
}

bool delivery_is_settled(const struct delivery *delivery)
{
    const struct record *record;
    for (size_t i = 0; (record = delivery_record(delivery, i)); i++)
        if (record->state == RECORD_PENDING)
            return false;
    return true;
}

void delivery_done(struct delivery *delivery)
{
    arena_done(&delivery->arena);
    buf_done(&delivery->records);
    *delivery = (struct delivery){0};
}

static void request_done(struct request *request)
{
    buf_done(&request->records);
    buf_done(&request->body);
    buf_done(&request->reply.body);
}

struct record *request_record(const struct request *request, size_t i)
{
    return i < BUF_COUNT(&request->records, struct record *)
               ? BUF_ITEMS(&request->records, struct record *)[i]
               : NULL;
}

void request_reject(struct request *request, struct record *record, struct error *reason)
{
    client_scrub(request->client, reason->text);
    record->state = RECORD_REJECTED;
    record->reason = arena_copy(&request->delivery->arena, str_head(str_of(reason->text), 300)).ptr;
}

bool http_status_is_passing(int64_t status)
{
    return status == 0 || status == 408 || status == 409 || status == 425 || status == 429 || status >= 500;
}

void request_accept_all(struct request *request)
{
    struct record *record;
    for (size_t i = 0; (record = request_record(request, i)); i++)
        record->state = RECORD_DELIVERED;
}

void request_doubt(struct request *request)
{
    struct record *record = request_record(request, 0);
    request->result = ATTEMPT_RETRY;
    if (!request->delivery || ++request->delivery->doubts < DELIVERY_DOUBT_LIMIT)
        return;
    if (request_record(request, 1)) {
        request->delivery->one_at_a_time = true;
    } else if (record->place) {
        request_reject(request, record, &request->reply.summary);
        record->state = RECORD_DEFERRED;
    }
}

void request_post(struct request *request, const char *path, const char *const *headers)
{
    struct http_request post = {.method = "POST",
                                .url = str_of(request->output->url),
                                .path = path,
                                .headers = headers,
                                .body = buf_str(&request->body)};
    client_request(request->client, &post, &request->reply);
}

void request_settle_by_status(struct request *request, bool blames_content)
{
    if (request->reply.status / 100 == 2)
        request_accept_all(request);
    else if (request->reply.status == 500)
        request_doubt(request);
    else if (!blames_content)
        request->result = http_status_is_passing(request->reply.status) ? ATTEMPT_RETRY : ATTEMPT_PAUSE;
    else if (request_record(request, 1))
        request->delivery->one_at_a_time = true;
    else
        request_reject(request, request_record(request, 0), &request->reply.summary);
}

static struct attempt attempt_of(struct request *request)
{
    client_scrub(request->client, request->reply.summary.text);
    return (struct attempt){.result = request->result,
                            .retry_after = request->reply.retry_after,
                            .problem = request->reply.summary};
}

void delivery_send(struct delivery *delivery, struct client *client, struct attempt *ret)
{
    CLEANUP(request_done)
    struct request request = {.delivery = delivery, .client = client, .output = client->output};
    struct record *record;
    for (size_t i = 0;
         (record = delivery_record(delivery, i)) && !(delivery->one_at_a_time && request.records.len); i++)
        if (record->state == RECORD_PENDING) {
            BUF_PUSH(&request.records, record);
            buf_add(&request.body, record->text);
        }
    *ret = (struct attempt){.result = ATTEMPT_RETRY, .problem.text = "out of memory"};
    if (request.records.failed || request.body.failed || !request.records.len)
        return;
    client->output->type->send(&request);
    *ret = attempt_of(&request);
}

void receiver_prepare(struct client *client, struct attempt *ret)
{
    CLEANUP(request_done) struct request request = {.client = client, .output = client->output};
    if (client->output->type->prepare)
        client->output->type->prepare(&request);
    *ret = attempt_of(&request);
}
