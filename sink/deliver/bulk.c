/* The output types `opensearch` and `elasticsearch`, which share the _bulk API. */
#include <stdio.h>

#include "base/assets.h"
#include "deliver/delivery.h"

#define INDEX_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-_."

static int check(const struct output *output, const struct yaml *map, struct error *error)
{
    TRY(output_check_web_address(output, map, error));
    if (output->index[strspn(output->index, INDEX_CHARACTERS)])
        return yaml_error(error, yaml_get(map, "index"),
                          "'index' may hold only lower-case letters, digits, '-', '_' and '.'");
    return 0;
}

static void frame(struct buf *out, const struct output *output, const struct document *document)
{
    struct formatted day = time_rfc3339(document->time);
    JSON_AUTO json_t *action =
        json_pack("{s{so,so}}", "create", "_index",
                  json_sprintf("%s-%s-%.4s.%.2s.%.2s", output->index, document->dataset, day.text,
                               day.text + 5, day.text + 8),
                  "_id", json_text(document->id));
    json_add(out, action);
    buf_add_char(out, '\n');
    json_add(out, document->body);
    buf_add_char(out, '\n');
}

static void put_template(struct request *request)
{
    const struct output *output = request->output;
    JSON_AUTO json_t *template = json_parse(asset_find("schema/opensearch-template.json"));
    char path[300];
    json_put(template, "index_patterns", json_pack("[o]", json_sprintf("%s-*", output->index)));
    json_add(&request->body, template);
    snprintf(path, sizeof path, "/_index_template/%s", output->index);
    struct http_request put = {.method = "PUT",
                               .url = str_of(output->url),
                               .path = path,
                               .headers = (const char *[]){JSON_HEADER, NULL},
                               .body = buf_str(&request->body)};
    client_request(request->client, &put, &request->reply);
    long status = request->reply.status;
    if (status == 401)
        request->result = ATTEMPT_PAUSE;
    else if (http_status_is_passing(status) && status != 501)
        request->result = ATTEMPT_RETRY;
    else if (status / 100 != 2) /* an account that may only write is common; the administrator then adds it */
        log_warning("output %s: the index template was not accepted (%s)", output->name,
                    request->reply.summary.text);
}

/* A 400 or a 404 is as often the cluster's: it has no room for another shard, or the index is missing or
 * closed. */
static bool blames_document(const json_t *item)
{
    static const char *const types[] = {"mapper_parsing_exception", "document_parsing_exception",
                                        "mapper_exception", "strict_dynamic_mapping_exception",
                                        "action_request_validation_exception"};
    struct str type = json_str_at(item, "error.type"), reason = json_str_at(item, "error.reason");
    if (json_int_at(item, "status") != 400)
        return false;
    if (str_is(type, "illegal_argument_exception"))
        return str_contains(reason, STR("immense term")) || str_starts(reason, STR("mapper ["));
    return !type.ptr || str_index(type, types, COUNT(types)) >= 0;
}

static void settle_item(struct request *request, struct record *record, const json_t *item)
{
    int64_t status = json_int_at(item, "status");
    struct error reason;
    error_format(&reason, "status %" PRId64 ": %.*s: %.*s", status, STR_ARG(json_str_at(item, "error.type")),
                 STR_ARG(json_str_at(item, "error.reason")));
    if (status / 100 == 2 || status == 409) { /* a conflict means that it is there already */
        record->state = RECORD_DELIVERED;
    } else if (blames_document(item)) {
        request_reject(request, record, &reason);
    } else {
        request->result = http_status_is_passing(status) ? ATTEMPT_RETRY : ATTEMPT_PAUSE;
        request->reply.summary = reason;
    }
}

static void send_in_bulk(struct request *request)
{
    request_post(request, "/_bulk", (const char *[]){"Content-Type: application/x-ndjson", NULL});
    if (request->reply.status / 100 != 2) {
        request_settle_by_status(request, request->reply.status == 413);
        return;
    }
    JSON_AUTO json_t *answer = json_parse(buf_str(&request->reply.body));
    const json_t *items = json_at(answer, "items");
    if (json_array_size(items) != BUF_COUNT(&request->records, struct record *)) {
        request->result = ATTEMPT_RETRY;
        error_format(&request->reply.summary, "the reply does not account for each record");
        return;
    }
    for (size_t i = 0; i < json_array_size(items); i++)
        settle_item(request, request_record(request, i), json_at(json_array_get(items, i), "create"));
}

#define BULK_TYPE(its_token_scheme)                                                                          \
    {                                                                                                        \
        .keys = (const char *const[]){HTTP_KEYS, "index", "batch_size", "ship", NULL}, .format = FORMAT_ECS, \
        .batch_size = 500, .index = "sandwatch", .token_scheme = (its_token_scheme), .check = check,         \
        .frame = frame, .prepare = put_template, .send = send_in_bulk,                                       \
    }

const struct output_type opensearch_type = BULK_TYPE("Bearer ");
const struct output_type elasticsearch_type = BULK_TYPE("ApiKey ");
