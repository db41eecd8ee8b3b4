/* A DNS message, read by libresolv. Names are in lower case, with any odd byte escaped as in a zone file. */
#pragma once

#include <arpa/nameser.h>

#include "base/buf.h"
#include "base/ip.h"

#define DNS_ADDRESS_LIMIT 1024
#define DNS_NO_ANSWER (-1)
#define DNS_NO_ANSWER_TEXT "-"

struct dns_message {
    uint16_t id, type;
    int rcode; /* DNS_NO_ANSWER in a question */
    char name[NS_MAXDNAME];
    size_t extra_size; /* of what follows the question */
    /* Only what the question's own chain of aliases leads to. */
    char first_alias[NS_MAXDNAME], last_alias[NS_MAXDNAME];
    struct ip addresses[DNS_ADDRESS_LIMIT];
    size_t address_count;
};

int dns_parse(struct str bytes, struct dns_message *ret);
/* Appends the name, the type, the rcode and the first answers, with a space between each. */
void dns_describe(const struct dns_message *message, struct buf *out);
