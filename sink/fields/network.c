/* What the witness adds: dns.*, names for addresses, and amounts sent. */
#include "track/network.h"
#include "decode/dns.h"
#include "fields/field.h"

#include <libpsl.h>

enum { NAME, TYPE, RCODE, ANSWERS };

static bool get_part(struct lookup *lookup)
{
    struct str rest = lookup->event->type == EVT_DNS ? lookup->event->names : STR_NONE, word = STR_NONE;
    for (size_t i = 0; i <= (size_t)lookup->which + lookup->item; i++)
        if (!str_split(&rest, ' ', &word))
            return false;
    return !(lookup->which == RCODE && str_is(word, DNS_NO_ANSWER_TEXT)) && yield_text(lookup, word);
}

static bool get_unqualified_name(struct lookup *lookup)
{
    return get_part(lookup) &&
           yield_text(lookup, network_unqualified_name(lookup->event->sandbox, lookup->result.text));
}

/* Not by the list's private part: anyone can have a name under one of those, and a tunnel could vary it. */
static bool get_domain(struct lookup *lookup)
{
    const char *name = get_part(lookup) ? arena_copy(lookup->scratch, lookup->result.text).ptr : NULL;
    const char *domain = name;
    for (const char *dot; name && (dot = strchr(name, '.')); name = dot + 1) {
        domain = name;
        if (psl_is_public_suffix2(psl_builtin(), dot + 1, PSL_TYPE_ICANN))
            break;
    }
    return yield_text(lookup, str_of(domain));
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
    {.name = "dns.unqualified_name", .type = VALUE_TEXT, .get = get_unqualified_name, .which = NAME, .flags = FIELD_DOMAIN,
     .help = "the same, less a search suffix that the sandbox's resolv.conf had as it started"},
    {.name = "dns.domain", .type = VALUE_TEXT, .get = get_domain, .which = NAME, .flags = FIELD_DOMAIN,
     .exception = EXCEPT_WHERE,
     .help = "its registered domain, by the ICANN part of the Public Suffix List"},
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
