/* Tells of each link that is added to a network namespace. */
#pragma once

#include <uv.h>

struct link_watch;

int link_watch_start(uv_loop_t *loop, int namespace, void (*on_change)(void *context), void *context,
                     struct link_watch **ret);
void link_watch_stop(struct link_watch *watch);
