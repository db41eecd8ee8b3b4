#include "track/lookups.h"

#include <netinet/in.h>

#include "base/units.h"
#include "track/network.h"

#define QUESTION_LIMIT 1024
#define STREAM_LIMIT 16
/* A question is reported as unanswered after the first, and can still be answered until the second. */
#define PATIENCE (2 * SECOND)
#define QUESTION_LIFE (30 * SECOND)
/* Programs keep an address for a while after its time is up. */
#define GRACE (2 * MINUTE)
#define LONGEST_LIFE DAY
#define FORWARDS_PER_QUESTION 3
#define LENGTH_SIZE 2

struct question {
    struct ip resolver;
    enum transport transport;
    int64_t asked;
    uint16_t type;
    bool on_loopback, is_reported;
    unsigned forwards;
    char name[];
};

/* One direction of a TCP connection, while it is in the middle of a message. */
struct stream {
    uint32_t next_sequence;
    int64_t last_heard;
    size_t len;
    char bytes[LENGTH_SIZE + NS_MAXMSG];
};

static int64_t steady_now(const struct sandbox *sandbox)
{
    return sandbox->now + sandbox->skew;
}

static bool is_plain_name(const char *name)
{
    return !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789._-")];
}

void lookups_conclude(struct sandbox *sandbox, const struct dns_message *message, const struct ip *resolver,
                      enum transport transport, bool on_loopback)
{
    CLEANUP(buf_done) struct buf text = {0};
    dns_describe(message, &text);
    bool is_recorded = network_emit(sandbox, &(struct event){.type = EVT_DNS, .names = buf_str(&text)},
                                    &(struct endpoint){.ip = *resolver, .port = DNS_PORT}, transport);
    if (!message->address_count || !is_plain_name(message->name) ||
        !network_trusts_resolver(sandbox, resolver))
        return;
    struct address_name model = {.expires = steady_now(sandbox) +
                                            MIN(message->seconds_to_live * SECOND, LONGEST_LIFE) + GRACE,
                                 .from_loopback = on_loopback,
                                 .changed = is_recorded};
    for (size_t i = 0; i < message->address_count; i++) {
        model.address = message->addresses[i];
        names_put(&sandbox->network.names, &model, str_of(message->name), steady_now(sandbox));
    }
}

struct expiry {
    struct sandbox *sandbox;
    int64_t report_before, forget_before;
};

static bool expire_question(void *value, void *context)
{
    struct question *question = value;
    const struct expiry *expiry = context;
    if (!question->is_reported && question->asked < expiry->report_before) {
        struct dns_message message = {.type = question->type, .rcode = DNS_NO_ANSWER};
        str_copy(message.name, sizeof message.name, str_of(question->name));
        lookups_conclude(expiry->sandbox, &message, &question->resolver, question->transport,
                         question->on_loopback);
        question->is_reported = true;
    }
    if (question->asked >= expiry->forget_before)
        return false;
    free(question);
    return true;
}

static bool expire_stream(void *value, void *context)
{
    const struct expiry *expiry = context;
    if (((struct stream *)value)->last_heard >= expiry->forget_before)
        return false;
    expiry->sandbox->network.lost++;
    free(value);
    return true;
}

void lookups_expire(struct sandbox *sandbox, bool all)
{
    struct expiry expiry = {.sandbox = sandbox,
                            .report_before = all ? INT64_MAX : steady_now(sandbox) - PATIENCE,
                            .forget_before = steady_now(sandbox) - QUESTION_LIFE};
    if (sandbox->network.questions.count)
        map_prune(&sandbox->network.questions, expire_question, &expiry);
    if (sandbox->network.streams.count)
        map_prune(&sandbox->network.streams, expire_stream, &expiry);
}

static uint64_t question_key(const struct dns_message *message, const struct endpoint *client,
                             const struct ip *resolver)
{
    uint64_t numbers = (uint64_t)client->port << 32 | (uint64_t)message->id << 16 | message->type;
    return hash_join(hash_join(numbers, hash_address(resolver)), hash_text(str_of(message->name)));
}

static enum transport transport_of(const struct packet *packet)
{
    return packet->protocol == IPPROTO_TCP ? TRANSPORT_TCP : TRANSPORT_UDP;
}

/* Docker's resolver passes a question on from within the same namespace. */
static bool is_forwarded(const struct sandbox *sandbox, const struct dns_message *message)
{
    struct question *question;
    MAP_FOREACH (question, &sandbox->network.questions)
        if (question->on_loopback && question->type == message->type &&
            strcmp(question->name, message->name) == 0 &&
            network_trusts_resolver(sandbox, &question->resolver) &&
            question->forwards++ < FORWARDS_PER_QUESTION)
            return true;
    return false;
}

static void take_question(struct sandbox *sandbox, const struct packet *packet,
                          const struct dns_message *message)
{
    struct map *questions = &sandbox->network.questions;
    const struct ip *resolver = &packet->destination.ip;
    size_t name_size = strlen(message->name) + 1;
    if (packet->direction == OUTGOING && !network_trusts_resolver(sandbox, resolver) &&
        is_forwarded(sandbox, message))
        return;
    if (questions->count >= QUESTION_LIMIT) {
        sandbox->network.lost += questions->count; /* their answers will not be believed */
        map_prune(
            questions, expire_question,
            &(struct expiry){.sandbox = sandbox, .report_before = INT64_MAX, .forget_before = INT64_MAX});
    }
    struct question *question = map_get_or_add(questions, question_key(message, &packet->source, resolver),
                                               sizeof *question + name_size, QUESTION_LIMIT);
    if (!question || question->name[0])
        return;
    *question = (struct question){.resolver = *resolver,
                                  .transport = transport_of(packet),
                                  .asked = steady_now(sandbox),
                                  .type = message->type,
                                  .on_loopback = packet->direction == ON_LOOPBACK};
    memcpy(question->name, message->name, name_size);
}

static void take_answer(struct sandbox *sandbox, const struct packet *packet,
                        const struct dns_message *message)
{
    CLEANUP(freep)
    struct question *question = map_remove(&sandbox->network.questions,
                                           question_key(message, &packet->destination, &packet->source.ip));
    /* The worker before us may have seen the question. */
    bool was_asked_earlier = sandbox->network.taken_over &&
                             sandbox->now - sandbox->network.taken_over < PATIENCE &&
                             network_trusts_resolver(sandbox, &packet->source.ip);
    if (question || was_asked_earlier)
        lookups_conclude(sandbox, message, &packet->source.ip, transport_of(packet),
                         packet->direction == ON_LOOPBACK);
}

static bool take_message(struct sandbox *sandbox, const struct packet *packet, struct str bytes)
{
    struct dns_message message;
    if (dns_parse(bytes, &message) < 0)
        return false;
    if (message.rcode == DNS_NO_ANSWER && packet->direction != INCOMING &&
        (packet->destination.port == DNS_PORT || packet->direction == ON_LOOPBACK))
        take_question(sandbox, packet, &message);
    else if (message.rcode != DNS_NO_ANSWER && packet->direction != OUTGOING &&
             packet->source.port == DNS_PORT)
        take_answer(sandbox, packet, &message);
    else
        return false;
    return true;
}

/* Of the message that `bytes` start with, its length included; or as far as is known. */
static size_t framed_size(struct str bytes)
{
    return LENGTH_SIZE + (bytes.len < LENGTH_SIZE ? 0 : ns_get16((const unsigned char *)bytes.ptr));
}

static bool take_segment(struct sandbox *sandbox, const struct packet *packet)
{
    struct map *streams = &sandbox->network.streams;
    uint64_t key =
        hash_join(hash_join(hash_address(&packet->source.ip), hash_address(&packet->destination.ip)),
                  (uint64_t)packet->source.port << 16 | packet->destination.port);
    struct stream *stream = map_get(streams, key);
    /* What is sent again is passed over; and so is what comes early, which then shows as a loss. */
    struct str rest = str_skip(packet->payload, stream ? stream->next_sequence - packet->sequence : 0);
    bool is_dns = true;
    while (rest.len) {
        if (!stream && framed_size(rest) <= rest.len) {
            is_dns &= take_message(sandbox, packet, str_skip(str_head(rest, framed_size(rest)), LENGTH_SIZE));
            rest = str_skip(rest, framed_size(rest));
            continue;
        }
        if (!(stream = map_get_or_add(streams, key, sizeof *stream, STREAM_LIMIT))) {
            sandbox->network.lost++;
            break;
        }
        struct str part = str_head(rest, framed_size((struct str){stream->bytes, stream->len}) - stream->len);
        memcpy(stream->bytes + stream->len, part.ptr, part.len);
        stream->len += part.len;
        stream->next_sequence = packet->sequence + (uint32_t)packet->payload.len;
        stream->last_heard = steady_now(sandbox);
        rest = str_skip(rest, part.len);
        struct str gathered = {stream->bytes, stream->len};
        if (gathered.len == framed_size(gathered)) {
            is_dns &= take_message(sandbox, packet, str_skip(gathered, LENGTH_SIZE));
            free(map_remove(streams, key));
            stream = NULL;
        }
    }
    return is_dns;
}

bool lookups_take(struct sandbox *sandbox, const struct packet *packet)
{
    if (packet->direction == OUTGOING && packet->source.port == DNS_PORT &&
        network_trusts_resolver(sandbox, &packet->source.ip))
        network_note_forgery(sandbox); /* a bridge may send it back in */
    if (packet->is_fragment && packet->direction == INCOMING)
        sandbox->network.lost += network_trusts_resolver(sandbox, &packet->source.ip);
    if (packet->protocol == IPPROTO_TCP)
        return take_segment(sandbox, packet);
    return take_message(sandbox, packet, packet->payload);
}
