#include "supervisor/network/witness.h"

#include <arpa/inet.h>
#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <linux/ip.h>
#include <net/if_arp.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>

#include "base/io.h"
#include "kinds/network.h"
#include "supervisor/network/namespace.h"

/* The kernel doubles it. */
#define QUEUE_BYTES (512 * KIB)
#define LARGEST_ACKNOWLEDGEMENT 80
#define FRAGMENT_OFFSET_MASK 0x1fff
#define THROUGH_PORTS 4
#define THROUGH_TCP_FLAGS 14

enum label {
    NEXT,
    LATER_PART,
    IPV6,
    PART,
    PROTOCOL,
    PORTS,
    OTHER,
    TCP_HEADER,
    HEADER,
    QUESTION,
    DNS,
    WHOLE,
    DROP
};
enum { SAVED_PROTOCOL, SAVED_HEADER_SIZE };

struct step {
    enum label label, then, otherwise;
    uint16_t code;
    uint32_t k;
};

#define DO(operation, value) .code = (operation), .k = (uint32_t)(value)
#define LOAD(size, offset) DO(BPF_LD | BPF_ABS | (size), offset)
#define LOAD_PAST_IP(size, offset) DO(BPF_LD | BPF_IND | (size), offset)
#define LOAD_FACT(fact) LOAD(BPF_W, SKF_AD_OFF + (fact))
#define IF_EQUAL(value) DO(BPF_JMP | BPF_JEQ, value)

/* DNS passes whole, and so do the fragments that come in, which have no port to tell them by. Of the rest,
 * only what leaves the namespace passes, and only as headers. X is the size of the IP header. */
static const struct step program[] = {
    {LOAD(BPF_B, 0)},
    {DO(BPF_ALU | BPF_RSH, 4)},
    {IF_EQUAL(6), .then = IPV6},
    {IF_EQUAL(4), .otherwise = DROP},
    {LOAD(BPF_H, offsetof(struct iphdr, frag_off))},
    {DO(BPF_JMP | BPF_JSET, FRAGMENT_OFFSET_MASK), .then = LATER_PART},
    {DO(BPF_LDX | BPF_B | BPF_MSH, 0)},
    {LOAD(BPF_B, offsetof(struct iphdr, protocol))},
    {DO(BPF_ST, SAVED_PROTOCOL)},
    {LOAD(BPF_W, offsetof(struct iphdr, daddr))},
    {IF_EQUAL(EMBEDDED_RESOLVER), .then = QUESTION, .otherwise = PROTOCOL}, /* its port has been translated */

    {.label = LATER_PART, LOAD(BPF_B, offsetof(struct iphdr, protocol))},
    {IF_EQUAL(IPPROTO_UDP), .otherwise = DROP},
    {LOAD_FACT(SKF_AD_PKTTYPE)},
    {IF_EQUAL(PACKET_HOST), .then = PART, .otherwise = DROP},

    {.label = IPV6, DO(BPF_LDX | BPF_IMM, sizeof(struct ip6_hdr))},
    {LOAD(BPF_B, offsetof(struct ip6_hdr, ip6_nxt))},
    {DO(BPF_ST, SAVED_PROTOCOL)},
    {IF_EQUAL(IPPROTO_FRAGMENT), .otherwise = PROTOCOL},
    {LOAD_FACT(SKF_AD_PKTTYPE)},
    {IF_EQUAL(PACKET_HOST), .otherwise = PROTOCOL},
    {.label = PART, LOAD_FACT(SKF_AD_HATYPE)},
    {IF_EQUAL(ARPHRD_LOOPBACK), .then = DROP, .otherwise = WHOLE},

    {.label = PROTOCOL, DO(BPF_LD | BPF_MEM, SAVED_PROTOCOL)},
    {IF_EQUAL(IPPROTO_UDP), .then = PORTS},
    {IF_EQUAL(IPPROTO_TCP), .otherwise = OTHER},
    {.label = PORTS, LOAD_PAST_IP(BPF_H, 0)},
    {IF_EQUAL(DNS_PORT), .then = DNS},
    {LOAD_PAST_IP(BPF_H, 2)},
    {IF_EQUAL(DNS_PORT), .then = QUESTION},

    {.label = OTHER, LOAD_FACT(SKF_AD_PKTTYPE)},
    {IF_EQUAL(PACKET_OUTGOING), .otherwise = DROP},
    {LOAD_FACT(SKF_AD_HATYPE)},
    {IF_EQUAL(ARPHRD_LOOPBACK), .then = DROP},
    {DO(BPF_LD | BPF_MEM, SAVED_PROTOCOL)},
    {IF_EQUAL(IPPROTO_TCP), .otherwise = HEADER},
    {LOAD_PAST_IP(BPF_B, THROUGH_TCP_FLAGS - 1)},
    {DO(BPF_ALU | BPF_AND, TH_SYN | TH_ACK)},
    {IF_EQUAL(TH_SYN), .then = TCP_HEADER},

    /* A packet's chance of being sampled goes by its size. */
    {DO(BPF_STX, SAVED_HEADER_SIZE)},
    {LOAD_FACT(SKF_AD_RANDOM)},
    {DO(BPF_ALU | BPF_AND, TCP_SAMPLE_BYTES - 1)},
    {DO(BPF_ALU | BPF_ADD, LARGEST_ACKNOWLEDGEMENT)},
    {DO(BPF_MISC | BPF_TAX, 0)},
    {DO(BPF_LD | BPF_LEN, 0)},
    {DO(BPF_JMP | BPF_JGT | BPF_X, 0), .otherwise = DROP},
    {DO(BPF_LDX | BPF_MEM, SAVED_HEADER_SIZE)},

    {.label = TCP_HEADER, DO(BPF_MISC | BPF_TXA, 0)},
    {DO(BPF_ALU | BPF_ADD, THROUGH_TCP_FLAGS)},
    {DO(BPF_RET | BPF_A, 0)},

    {.label = HEADER, DO(BPF_MISC | BPF_TXA, 0)},
    {DO(BPF_ALU | BPF_ADD, THROUGH_PORTS)},
    {DO(BPF_RET | BPF_A, 0)},

    /* One that comes in is a neighbour's, and must not fill the queue. */
    {.label = QUESTION, LOAD_FACT(SKF_AD_HATYPE)},
    {IF_EQUAL(ARPHRD_LOOPBACK), .then = DNS},
    {LOAD_FACT(SKF_AD_PKTTYPE)},
    {IF_EQUAL(PACKET_OUTGOING), .then = WHOLE, .otherwise = DROP},

    /* Loopback shows each packet twice. */
    {.label = DNS, LOAD_FACT(SKF_AD_PKTTYPE)},
    {IF_EQUAL(PACKET_HOST), .then = WHOLE},
    {IF_EQUAL(PACKET_OUTGOING), .otherwise = DROP},
    {LOAD_FACT(SKF_AD_HATYPE)},
    {IF_EQUAL(ARPHRD_LOOPBACK), .then = DROP},
    {.label = WHOLE, DO(BPF_RET, UINT32_MAX)},
    {.label = DROP, DO(BPF_RET, 0)},
};

static uint8_t distance(size_t from, enum label label)
{
    uint8_t skipped = 0;
    while (label != NEXT && program[from + 1 + skipped].label != label)
        skipped++;
    return skipped;
}

int witness_open(int namespace)
{
    struct sock_filter code[COUNT(program)];
    for (size_t i = 0; i < COUNT(program); i++)
        code[i] = (struct sock_filter){.code = program[i].code,
                                       .k = program[i].k,
                                       .jt = distance(i, program[i].then),
                                       .jf = distance(i, program[i].otherwise)};
    struct sock_fprog filter = {.len = COUNT(code), .filter = code};
    struct sockaddr_ll everywhere = {.sll_family = AF_PACKET, .sll_protocol = htons(ETH_P_ALL)};
    /* With no protocol, it receives nothing until it is bound, by when it has its filter. */
    CLEANUP(close_in_background)
    int fd = namespace_socket(namespace, AF_PACKET, SOCK_DGRAM | SOCK_NONBLOCK, 0);
    TRY(fd);
    if (setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_LOCK_FILTER, &(int){true}, sizeof(int)) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &(int){QUEUE_BYTES}, sizeof(int)) < 0 ||
        bind(fd, (struct sockaddr *)&everywhere, sizeof everywhere) < 0)
        return -errno;
    return steal_fd(&fd);
}
