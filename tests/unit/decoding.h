/* For the property test and the fuzzer. */
#pragma once

#include "decode/point.h"

static inline bool same_text(struct str a, struct str b)
{
    return a.ptr && b.ptr ? str_equal(a, b) : a.ptr == b.ptr;
}

static inline bool same_point(const struct point *a, const struct point *b)
{
    return a->type == b->type && a->time == b->time && a->tid == b->tid && a->pid == b->pid &&
           a->ppid == b->ppid && a->uid == b->uid && a->gid == b->gid &&
           a->has_credentials == b->has_credentials && a->is_exit == b->is_exit && a->has_fd == b->has_fd &&
           a->fd == b->fd && a->result == b->result && memcmp(a->args, b->args, sizeof a->args) == 0 &&
           same_text(a->container, b->container) && same_text(a->fd_path, b->fd_path) &&
           same_text(a->path, b->path) && same_text(a->address, b->address) &&
           a->argv.count == b->argv.count && a->env.count == b->env.count && !a->exec == !b->exec;
}

/* Whether the short cut and protobuf-c say the same of the packet. */
static inline bool decodes_alike(struct str packet, struct arena *arena)
{
    enum arch short_arch = ARCH_X86_64, full_arch = ARCH_X86_64;
    struct point by_short_cut, in_full;
    /* So that a member which one of them leaves out shows. */
    memset(&by_short_cut, 0, sizeof by_short_cut);
    memset(&in_full, 1, sizeof in_full);
    arena_reset(arena);
    int r = point_decode(packet, arena, &short_arch, &by_short_cut);
    if (r != point_unpack(packet, arena, &full_arch, &in_full))
        return false;
    return r < 0 || (short_arch == full_arch && by_short_cut.kind == in_full.kind &&
                     by_short_cut.dropped == in_full.dropped &&
                     (in_full.kind == POINT_IGNORED || same_point(&by_short_cut, &in_full)));
}
