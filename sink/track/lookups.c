#include "track/lookups.h"

#include <netinet/in.h>

#include "base/units.h"
#include "track/dns_streams.h"
#include "track/fragments.h"
#include "track/network.h"

#define QUESTION_LIMIT 1024
/* A question is reported as unanswered after the first, and can still be answered until the second. */
#define TIMEOUT (2 * SECOND)
#define QUESTION_LIFE (30 * SECOND)

#define FORWARDS_PER_QUESTION 3
/* Room for the options that a resolver may add, such as a cookie, but not for a cargo. */
#define FORWARDED_EXTRA_LIMIT 64

struct question {
    struct ip resolver;
    enum transport transport;
    int64_t asked;
    uint16_t type;
    bool on_loopback, is_reported;
    unsigned forwards;
    char name[];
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
    struct address_name model = {
        .expires = steady_now(sandbox) + NAME_LIFE, .from_loopback = on_loopback, .changed = is_recorded};
    /* A cluster's resolver may answer a guess under a search suffix with an alias for the name that was
     * meant. */
    bool is_guess = message->first_alias[0] &&
                    str_is(network_unqualified_name(sandbox, str_of(message->name)), message->first_alias);
    for (size_t i = 0; i < message->address_count; i++) {
        model.address = message->addresses[i];
        names_put(&sandbox->network.names, &model, str_of(is_guess ? message->first_alias : message->name),
                  steady_now(sandbox));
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

void lookups_expire(struct sandbox *sandbox, bool all)
{
    struct expiry expiry = {.sandbox = sandbox,
                            .report_before = all ? INT64_MAX : steady_now(sandbox) - TIMEOUT,
                            .forget_before = steady_now(sandbox) - QUESTION_LIFE};
    if (sandbox->network.questions.count)
        map_prune(&sandbox->network.questions, expire_question, &expiry);
    dns_streams_expire(sandbox, expiry.forget_before);
    fragments_expire(sandbox, steady_now(sandbox) - TIMEOUT);
}

static uint64_t question_key(const struct packet *packet, const struct dns_message *message)
{
    bool is_question = message->rcode == DNS_NO_ANSWER;
    const struct endpoint *client = is_question ? &packet->source : &packet->destination;
    const struct ip *resolver = is_question ? &packet->destination.ip : &packet->source.ip;
    uint64_t numbers = (uint64_t)packet->protocol << 48 | (uint64_t)client->port << 32 |
                       (uint64_t)message->id << 16 | message->type;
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
    if (message->extra_size > FORWARDED_EXTRA_LIMIT)
        return false;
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
    struct question *question = map_get_or_add(questions, question_key(packet, message),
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
    struct question *question = map_remove(&sandbox->network.questions, question_key(packet, message));
    /* The worker before us may have seen the question. */
    bool was_asked_earlier = sandbox->network.taken_over &&
                             sandbox->now - sandbox->network.taken_over < TIMEOUT &&
                             network_trusts_resolver(sandbox, &packet->source.ip);
    if (question || was_asked_earlier)
        lookups_conclude(sandbox, message, &packet->source.ip, transport_of(packet),
                         packet->direction == ON_LOOPBACK);
}

static bool take_message(struct sandbox *sandbox, const struct packet *packet, struct str bytes)
{
    struct dns_message message;
    bool is_read = dns_parse(bytes, &message) == 0;
    bool is_to_resolver = packet->direction == ON_LOOPBACK
                              ? packet->source.port != DNS_PORT
                              : packet->direction == OUTGOING && packet->destination.port == DNS_PORT;
    if (is_read && message.rcode == DNS_NO_ANSWER && packet->direction != INCOMING &&
        (packet->destination.port == DNS_PORT || packet->direction == ON_LOOPBACK)) {
        take_question(sandbox, packet, &message);
        return true;
    }
    if (is_read && message.rcode != DNS_NO_ANSWER && packet->direction != OUTGOING &&
        packet->source.port == DNS_PORT) {
        take_answer(sandbox, packet, &message);
        return true;
    }
    /* The resolver may make more of it than we can, and no rule minds a datagram to there. */
    sandbox->network.lost +=
        is_to_resolver && bytes.len && network_trusts_resolver(sandbox, &packet->destination.ip);
    return false;
}

bool lookups_take(struct sandbox *sandbox, const struct packet *packet)
{
    /* With no payload, it may be a refusal that a neighbour has provoked. */
    if (packet->direction == OUTGOING && packet->source.port == DNS_PORT && packet->payload.len &&
        network_trusts_resolver(sandbox, &packet->source.ip))
        network_note_forgery(sandbox); /* a bridge may send it back in */

    if (packet->protocol == IPPROTO_TCP)
        return dns_streams_take(sandbox, packet, take_message);
    return take_message(sandbox, packet, packet->payload);
}
