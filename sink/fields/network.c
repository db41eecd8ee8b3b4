/* What the witness adds: dns.*, names for addresses, and amounts sent. */
#include "decode/dns.h"
#include "fields/field.h"

enum { NAME, TYPE, RCODE, ANSWERS };

static bool get_part(struct lookup *lookup)
{
    struct str rest = lookup->event->type == EVT_DNS ? lookup->event->names : STR_NONE, word = STR_NONE;
    for (size_t i = 0; i <= (size_t)lookup->which + lookup->item; i++)
        if (!str_split(&rest, ' ', &word))
            return false;
    return !(lookup->which == RCODE && str_is(word, DNS_NO_ANSWER_TEXT)) && yield_text(lookup, word);
}

/* Takes the last label off `name`. */
static struct str take_last_label(struct str *name)
{
    const char *dot = name->len ? memrchr(name->ptr, '.', name->len) : NULL;
    struct str label = str_skip(*name, dot ? (size_t)(dot - name->ptr) + 1 : 0);
    name->len = dot ? (size_t)(dot - name->ptr) : 0;
    return label;
}

static bool get_domain(struct lookup *lookup)
{
    static const char *const registries[] = {"ac", "co", "com", "edu", "gov", "ne", "net", "or", "org"};
    if (!get_part(lookup))
        return false;
    struct str name = lookup->result.text, rest = name;
    bool is_a_countrys = take_last_label(&rest).len == 2;
    if (str_index(take_last_label(&rest), registries, COUNT(registries)) >= 0 && is_a_countrys)
        take_last_label(&rest);
    return yield_text(lookup, str_skip(name, rest.len ? rest.len + 1 : 0));
}

static bool get_destination(struct lookup *lookup)
{
    const struct event *event = lookup->event;
    const struct ip *address = &file_server_end(event->file)->ip;
    if (event_peer_names(event).ptr)
        return yield_text(lookup, event_host(event));
    return file_is_ip(event->file) && address->version &&
           yield_text(lookup, arena_copy(lookup->scratch, str_of(ip_format(address).text)));
}

static bool get_is_trusted_resolver(struct lookup *lookup)
{
    return yield_number(lookup, (lookup->event->traits & EVENT_TO_RESOLVER) != 0);
}

static bool get_uploaded(struct lookup *lookup)
{
    return lookup->event->type == EVT_UPLOAD && yield_number(lookup, lookup->event->args[lookup->which]);
}

static bool get_bytes_sent(struct lookup *lookup)
{
    const struct network *network = &lookup->event->sandbox->network;
    return get_uploaded(lookup) ||
           (network->view == VIEW_WITNESSED && yield_number(lookup, network->bytes_sent));
}

/* clang-format off */
const struct field network_fields[] = {
    {.name = "dns.name", .type = VALUE_TEXT, .get = get_part, .which = NAME, .flags = FIELD_DOMAIN,
     .help = "on dns: the name that was asked for, in lower case"},
    {.name = "dns.domain", .type = VALUE_TEXT, .get = get_domain, .which = NAME, .flags = FIELD_DOMAIN,
     .help = "its last two labels, or three under the likes of co.uk"},
    {.name = "dns.type", .type = VALUE_TEXT, .get = get_part, .which = TYPE,
     .help = "A, AAAA, TXT and so on"},
    {.name = "dns.rcode", .type = VALUE_TEXT, .get = get_part, .which = RCODE,
     .help = "NOERROR, NXDOMAIN and so on; missing if no answer came in 2 s"},
    {.name = "dns.answers", .type = VALUE_TEXT, .get = get_part, .which = ANSWERS, .flags = FIELD_ANY_ITEM,
     .help = "the last alias, if there is one, and the first 16 addresses"},
    {.name = "fd.destination", .type = VALUE_TEXT, .subject = OF_FILE, .get = get_destination,
     .help = "the server's newest name from a trusted answer, or else fd.sip"},
    {.name = "fd.is_trusted_resolver", .type = VALUE_BOOL, .subject = OF_FILE, .get = get_is_trusted_resolver,
     .help = "the server is port 53 of a trusted resolver"},
    {.name = "fd.bytes_sent", .type = VALUE_NUMBER, .subject = OF_FILE, .get = get_uploaded,
     .help = "on upload: an estimate of all that has been sent to fd.sip"},
    {.name = "sandbox.bytes_sent", .type = VALUE_NUMBER, .get = get_bytes_sent, .which = 1,
     .help = "all that has left its network namespace, headers included"},
    {0},
};
/* clang-format on */
