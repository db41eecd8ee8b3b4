#include "supervisor/network/cut.h"

#include <arpa/inet.h>
#include <libmnl/libmnl.h>
#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/inet_diag.h>
#include <linux/ip.h>
#include <linux/pkt_cls.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>

#include "base/buf.h"
#include "kinds/network.h"
#include "supervisor/network/namespace.h"

#define LOOPBACK_INDEX 1
#define REPLY_SIZE (32 * KIB)

DEFINE_CLEANUP(struct mnl_socket *, mnl_socket_close)

union request {
    struct nlmsghdr header;
    char room[512];
};

static const uint32_t hooks[] = {TC_H_MAKE(TC_H_CLSACT, TC_H_MIN_EGRESS),
                                 TC_H_MAKE(TC_H_CLSACT, TC_H_MIN_INGRESS)};

static int open_netlink(int namespace, int protocol, struct mnl_socket **ret)
{
    CLEANUP(closep) int fd = namespace_socket(namespace, AF_NETLINK, SOCK_RAW, protocol);
    TRY(fd);
    if (!(*ret = mnl_socket_fdopen(fd)))
        return -ENOMEM;
    (void)steal_fd(&fd);
    return 0;
}

/* Returns the zeroed body. */
static void *begin(union request *request, uint16_t type, uint16_t flags, size_t size)
{
    memset(request, 0, sizeof *request);
    mnl_nlmsg_put_header(request);
    request->header.nlmsg_type = type;
    request->header.nlmsg_flags = NLM_F_REQUEST | flags;
    return mnl_nlmsg_put_extra_header(&request->header, size);
}

/* The kernel has answered by the time that the request has been sent. */
static int ask(struct mnl_socket *netlink, const union request *request, mnl_cb_t visit, void *context)
{
    static _Alignas(struct nlmsghdr) char reply[REPLY_SIZE];
    int r = mnl_socket_sendto(netlink, request, request->header.nlmsg_len) < 0 ? MNL_CB_ERROR : MNL_CB_OK;
    while (r == MNL_CB_OK) {
        ssize_t len = recv(mnl_socket_get_fd(netlink), reply, sizeof reply, MSG_DONTWAIT);
        r = len < 0 ? MNL_CB_ERROR : mnl_cb_run(reply, (size_t)len, 0, 0, visit, context);
    }
    return r == MNL_CB_ERROR ? -errno : 0;
}

static int note_link(const struct nlmsghdr *message, void *indexes)
{
    BUF_PUSH(indexes, ((const struct ifinfomsg *)mnl_nlmsg_get_payload(message))->ifi_index);
    return MNL_CB_OK;
}

static int list_links(struct mnl_socket *netlink, struct buf *indexes)
{
    union request request;
    begin(&request, RTM_GETLINK, NLM_F_DUMP, sizeof(struct ifinfomsg));
    TRY(ask(netlink, &request, note_link, indexes));
    return indexes->failed ? -ENOMEM : 0;
}

static void begin_filter(union request *request, uint16_t type, uint16_t flags, struct tcmsg filter,
                         enum cut_kind kind)
{
    filter.tcm_info = TC_H_MAKE((uint32_t)kind << 16, htons(ETH_P_ALL));
    *(struct tcmsg *)begin(request, type, NLM_F_ACK | flags, sizeof filter) = filter;
    mnl_attr_put_strz(&request->header, TCA_KIND, "bpf");
}

static int add_hooks(struct mnl_socket *netlink, int link)
{
    union request request;
    struct tcmsg *qdisc = begin(&request, RTM_NEWQDISC, NLM_F_ACK | NLM_F_CREATE, sizeof *qdisc);
    *qdisc = (struct tcmsg){
        .tcm_ifindex = link, .tcm_handle = TC_H_MAKE(TC_H_CLSACT, 0), .tcm_parent = TC_H_CLSACT};
    mnl_attr_put_strz(&request.header, TCA_KIND, "clsact");
    return ask(netlink, &request, NULL, NULL);
}

static int add_filter(struct mnl_socket *netlink, struct tcmsg filter, enum cut_kind kind)
{
    /* Loopback stays, but for Docker's resolver, which would pass names on. */
    static const struct sock_filter program[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)(SKF_NET_OFF + offsetof(struct iphdr, daddr))),
        BPF_JUMP(BPF_JMP | BPF_JEQ, EMBEDDED_RESOLVER, 1, 0),
        BPF_STMT(BPF_RET, (uint32_t)TC_ACT_UNSPEC),
        BPF_STMT(BPF_RET, TC_ACT_SHOT),
    };
    uint16_t count = filter.tcm_ifindex == LOOPBACK_INDEX ? COUNT(program) : 1;
    union request request;
    begin_filter(&request, RTM_NEWTFILTER, NLM_F_CREATE, filter, kind);
    struct nlattr *options = mnl_attr_nest_start(&request.header, TCA_OPTIONS);
    mnl_attr_put_u16(&request.header, TCA_BPF_OPS_LEN, count);
    mnl_attr_put(&request.header, TCA_BPF_OPS, count * sizeof *program, program + COUNT(program) - count);
    mnl_attr_put_u32(&request.header, TCA_BPF_FLAGS, TCA_BPF_FLAG_ACT_DIRECT);
    mnl_attr_nest_end(&request.header, options);
    return ask(netlink, &request, NULL, NULL);
}

static int cut_link(struct mnl_socket *netlink, int link, enum cut_kind kind, uint32_t owner)
{
    TRY(add_hooks(netlink, link));
    for (size_t hook = 0; hook < COUNT(hooks); hook++)
        TRY(add_filter(netlink,
                       (struct tcmsg){.tcm_ifindex = link, .tcm_parent = hooks[hook], .tcm_handle = owner},
                       kind));
    return 0;
}

int cut_make(int namespace, enum cut_kind kind, uint32_t owner)
{
    CLEANUP(mnl_socket_closep) struct mnl_socket *netlink = NULL;
    CLEANUP(buf_done) struct buf links = {0};
    TRY(open_netlink(namespace, NETLINK_ROUTE, &netlink));
    TRY(list_links(netlink, &links));
    /* Loopback is listed first and cut last, so that its filter shows the cut to be whole. */
    for (size_t i = BUF_COUNT(&links, int); i--;) {
        int r = cut_link(netlink, BUF_ITEMS(&links, int)[i], kind, owner);
        if (r < 0 && r != -ENODEV) /* it has been removed meanwhile */
            return r;
    }
    return 0;
}

int cut_lift(int namespace, enum cut_kind kind)
{
    CLEANUP(mnl_socket_closep) struct mnl_socket *netlink = NULL;
    CLEANUP(buf_done) struct buf links = {0};
    TRY(open_netlink(namespace, NETLINK_ROUTE, &netlink));
    TRY(list_links(netlink, &links));
    for (size_t i = 0; i < BUF_COUNT(&links, int); i++)
        for (size_t hook = 0; hook < COUNT(hooks); hook++) {
            union request request;
            begin_filter(&request, RTM_DELTFILTER, 0,
                         (struct tcmsg){.tcm_ifindex = BUF_ITEMS(&links, int)[i], .tcm_parent = hooks[hook]},
                         kind);
            int r = ask(netlink, &request, NULL, NULL);
            if (r < 0 && r != -ENOENT && r != -EINVAL && r != -ENODEV) /* no such filter, hook or link */
                return r;
        }
    return 0;
}

bool cut_exists(int namespace, enum cut_kind kind, uint32_t owner)
{
    CLEANUP(mnl_socket_closep) struct mnl_socket *netlink = NULL;
    union request request;
    begin_filter(&request, RTM_GETTFILTER, 0,
                 (struct tcmsg){.tcm_ifindex = LOOPBACK_INDEX, .tcm_parent = hooks[0], .tcm_handle = owner},
                 kind);
    return open_netlink(namespace, NETLINK_ROUTE, &netlink) == 0 && ask(netlink, &request, NULL, NULL) == 0;
}

static int note_orphan(const struct nlmsghdr *message, void *orphans)
{
    const struct inet_diag_msg *found = mnl_nlmsg_get_payload(message);
    struct inet_diag_req_v2 orphan = {
        .sdiag_family = found->idiag_family, .sdiag_protocol = IPPROTO_TCP, .id = found->id};
    if (!found->idiag_inode && found->idiag_wqueue > 1) /* the FIN counts as one */
        BUF_PUSH(orphans, orphan);
    return MNL_CB_OK;
}

void cut_discard_unsent(int namespace)
{
    static const uint8_t families[] = {AF_INET, AF_INET6};
    CLEANUP(mnl_socket_closep) struct mnl_socket *netlink = NULL;
    CLEANUP(buf_done) struct buf orphans = {.limit = MIB};
    union request request;
    if (open_netlink(namespace, NETLINK_SOCK_DIAG, &netlink) < 0)
        return;
    for (size_t i = 0; i < COUNT(families); i++) {
        struct inet_diag_req_v2 *query = begin(&request, SOCK_DIAG_BY_FAMILY, NLM_F_DUMP, sizeof *query);
        *query = (struct inet_diag_req_v2){.sdiag_family = families[i],
                                           .sdiag_protocol = IPPROTO_TCP,
                                           .idiag_states =
                                               1 << TCP_FIN_WAIT1 | 1 << TCP_CLOSING | 1 << TCP_LAST_ACK};
        (void)ask(netlink, &request, note_orphan, &orphans);
    }
    for (size_t i = 0; i < BUF_COUNT(&orphans, struct inet_diag_req_v2); i++) {
        struct inet_diag_req_v2 *orphan = begin(&request, SOCK_DESTROY, NLM_F_ACK, sizeof *orphan);
        *orphan = BUF_ITEMS(&orphans, struct inet_diag_req_v2)[i];
        (void)ask(netlink, &request, NULL, NULL);
    }
}
