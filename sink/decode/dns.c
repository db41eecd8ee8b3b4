#include "decode/dns.h"

#include <ctype.h>
#include <resolv.h>

#define RECORD_LIMIT (2 * DNS_ADDRESS_LIMIT)
#define ADDRESSES_SHOWN 16

static const char *const type_names[] = {
    [ns_t_a] = "A",     [ns_t_ns] = "NS", [ns_t_cname] = "CNAME", [ns_t_soa] = "SOA",   [ns_t_null] = "NULL",
    [ns_t_ptr] = "PTR", [ns_t_mx] = "MX", [ns_t_txt] = "TXT",     [ns_t_aaaa] = "AAAA", [ns_t_srv] = "SRV",
    [64] = "SVCB",      [65] = "HTTPS",   [ns_t_axfr] = "AXFR",   [ns_t_any] = "ANY",   [ns_t_caa] = "CAA"};
static const char *const rcode_names[] = {"NOERROR", "FORMERR", "SERVFAIL", "NXDOMAIN", "NOTIMP", "REFUSED"};

static void copy_name(char out[static NS_MAXDNAME], const char *name)
{
    str_copy(out, NS_MAXDNAME, str_of(name[0] ? name : "."));
    for (; *out; out++)
        *out = (char)tolower((unsigned char)*out);
}

static void follow_answer(const ns_msg *parser, const ns_rr *record, struct dns_message *message)
{
    char alias[NS_MAXDNAME];
    if (record->rr_class != ns_c_in ||
        strcasecmp(record->name, message->last_alias[0] ? message->last_alias : message->name) != 0)
        return;

    bool is_address = (record->type == ns_t_a && record->rdlength == NS_INADDRSZ) ||
                      (record->type == ns_t_aaaa && record->rdlength == NS_IN6ADDRSZ);
    if (is_address && message->address_count < DNS_ADDRESS_LIMIT)
        message->addresses[message->address_count++] =
            ip_from_bytes((struct str){(const char *)record->rdata, record->rdlength});
    else if (record->type == ns_t_cname &&
             dn_expand(ns_msg_base(*parser), ns_msg_end(*parser), record->rdata, alias, sizeof alias) > 0)
        copy_name(message->last_alias, alias);
    if (!message->first_alias[0])
        str_copy(message->first_alias, NS_MAXDNAME, str_of(message->last_alias));
}

/* ns_initparse refuses a message with anything amiss after the question, which a resolver may still act on.
 */
static int read_question(struct str bytes, struct dns_message *ret)
{
    const unsigned char *start = (const unsigned char *)bytes.ptr;
    char name[NS_MAXDNAME];
    HEADER header;
    if (bytes.len < sizeof header || bytes.len > NS_MAXMSG)
        return -EBADMSG;
    memcpy(&header, start, sizeof header);
    int name_size = dn_expand(start, start + bytes.len, start + sizeof header, name, sizeof name);
    if (ntohs(header.qdcount) != 1 || name_size < 0 ||
        bytes.len - sizeof header - (size_t)name_size < NS_QFIXEDSZ)
        return -EBADMSG;
    *ret = (struct dns_message){.id = ntohs(header.id),
                                .type = (uint16_t)ns_get16(start + sizeof header + name_size),
                                .rcode = header.qr ? (int)header.rcode : DNS_NO_ANSWER,
                                .extra_size = bytes.len - sizeof header - (size_t)name_size - NS_QFIXEDSZ};
    copy_name(ret->name, name);
    return 0;
}

int dns_parse(struct str bytes, struct dns_message *ret)
{
    ns_msg parser;
    ns_rr record;
    TRY(read_question(bytes, ret));
    if (ret->rcode != ns_r_noerror ||
        ns_initparse((const unsigned char *)bytes.ptr, (int)bytes.len, &parser) < 0)
        return 0;
    for (int i = 0; i < RECORD_LIMIT && ns_parserr(&parser, ns_s_an, i, &record) == 0; i++)
        follow_answer(&parser, &record, ret);
    return 0;
}

static void add_code(struct buf *out, size_t code, const char *const *names, size_t count, const char *prefix)
{
    if (code < count && names[code])
        buf_printf(out, " %s", names[code]);
    else
        buf_printf(out, " %s%zu", prefix, code);
}

void dns_describe(const struct dns_message *message, struct buf *out)
{
    buf_puts(out, message->name);
    add_code(out, message->type, type_names, COUNT(type_names), "TYPE");
    if (message->rcode == DNS_NO_ANSWER)
        buf_puts(out, " " DNS_NO_ANSWER_TEXT);
    else
        add_code(out, (size_t)message->rcode, rcode_names, COUNT(rcode_names), "RCODE");
    if (message->last_alias[0])
        buf_printf(out, " %s", message->last_alias);
    for (size_t i = 0; i < MIN(message->address_count, ADDRESSES_SHOWN); i++)
        buf_printf(out, " %s", ip_format(&message->addresses[i]).text);
}
