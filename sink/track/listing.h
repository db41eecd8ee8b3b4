/* Processes that we did not see start, learned from `runsc trace procfs`. The listing shows the present,
 * while queued points still tell of the past, so an entry is used only when the stream cannot explain it. */
#pragma once

#include "track/sandbox.h"

#define LISTING_LIFETIME (2 * SECOND)

/* Takes in that command's output. */
void track_listing(struct sandbox *sandbox, struct str dump);
/* The group of a process that we did not see start, from the listing if it is there. */
struct group *listing_adopt(struct sandbox *sandbox, const struct point *point);
/* Corrects a group that is unsure. */
void listing_confirm(struct sandbox *sandbox, struct group *group);
/* Takes in, with no gap, the listed processes that came with the sandbox from its checkpoint. */
void listing_adopt_restored(struct sandbox *sandbox);
void listing_forget(struct sandbox *sandbox, int32_t pid);
void listing_expire(struct sandbox *sandbox);
