/* The output type `webhook`: one alert to a POST, signed as Standard Webhooks has it. */
#include <sodium.h>

#include "deliver/delivery.h"

static void frame(struct buf *out, const struct output *output, const struct document *document)
{
    json_add(out, document->body);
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
    const struct str *keys = request->output->signing_keys;
    int64_t now = clock_wall() / SECOND;
    buf_printf(&id, "webhook-id: %s", request_record(request, 0)->id.ptr);
    buf_printf(&timestamp, "webhook-timestamp: %" PRId64, now);
    buf_puts(&signature, "webhook-signature:");
    for (size_t i = 0; i < OUTPUT_SIGNING_KEY_LIMIT && keys[i].ptr; i++)
        add_signature(&signature, keys[i], request_record(request, 0)->id, now, buf_str(&request->body));
    const char *headers[] = {JSON_HEADER, buf_text(&id), buf_text(&timestamp),
                             keys[0].ptr ? buf_text(&signature) : NULL, NULL};
    request_post(request, NULL, headers);
    long status = request->reply.status;
    request_settle_by_status(request, status == 400 || status == 413 || status == 422);
}

const struct output_type webhook_type = {
    .keys = (const char *const[]){HTTP_KEYS, "format", "signing_secret", NULL},
    .batch_size = 1,
    .token_scheme = "Bearer ",
    .check = output_check_web_address,
    .frame = frame,
    .send = send_to_webhook,
};
