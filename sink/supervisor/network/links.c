#include "supervisor/network/links.h"

#include <linux/rtnetlink.h>

#include "base/common.h"
#include "supervisor/network/namespace.h"

#define NOTICES_PER_TURN 64

struct link_watch {
    uv_poll_t poll;
    int fd;
    void (*on_change)(void *context);
    void *context;
};

/* What a notice says does not matter, and neither does it if some were dropped. */
static void on_readable(uv_poll_t *poll, int status, int events)
{
    struct link_watch *watch = (struct link_watch *)poll;
    for (int i = 0; i < NOTICES_PER_TURN && (recv(watch->fd, NULL, 0, MSG_DONTWAIT) >= 0 || errno == ENOBUFS);
         i++)
        ;
    if (status < 0)
        uv_poll_start(poll, UV_READABLE, on_readable);
    watch->on_change(watch->context);
}

int link_watch_start(uv_loop_t *loop, int namespace, void (*on_change)(void *context), void *context,
                     struct link_watch **ret)
{
    struct sockaddr_nl links = {.nl_family = AF_NETLINK, .nl_groups = RTMGRP_LINK};
    CLEANUP(closep) int fd = namespace_socket(namespace, AF_NETLINK, SOCK_RAW, NETLINK_ROUTE);
    TRY(fd);
    if (bind(fd, (struct sockaddr *)&links, sizeof links) < 0)
        return -errno;
    CLEANUP(freep) struct link_watch *watch = calloc(1, sizeof *watch);
    TRY(watch ? uv_poll_init(loop, &watch->poll, fd) : -ENOMEM);
    watch->fd = steal_fd(&fd);
    watch->on_change = on_change;
    watch->context = context;
    uv_poll_start(&watch->poll, UV_READABLE, on_readable);
    *ret = STEAL(watch);
    return 0;
}

static void on_closed(uv_handle_t *poll)
{
    free(poll);
}

void link_watch_stop(struct link_watch *watch)
{
    if (!watch)
        return;
    uv_close((uv_handle_t *)&watch->poll, on_closed);
    close(watch->fd);
}
