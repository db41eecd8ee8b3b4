/* A trace point: one packet, decoded. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "decode/event_type.h"
#include "decode/point_shape.h"

/* What decoding one packet may allocate. */
#define POINT_MEMORY_LIMIT (16 * MIB)

/* -EBADMSG if the packet is malformed. `*arch` is corrected if the syscall numbers show another. */
int point_decode(struct str packet, struct arena *arena, enum arch *arch, struct point *ret);
/* The same, without the short cut of skim.h, which must make no difference. */
int point_unpack(struct str packet, struct arena *arena, enum arch *arch, struct point *ret);
/* Appends the packet less the environment that it may carry. */
int point_strip_environment(struct str packet, struct arena *arena, struct buf *out);
