/* Turns a sandbox's trace points into events, which go to its handler. */
#pragma once

#include "track/groups.h"

/* What could be learned from outside the stream before a point is tracked. */
enum track_want { WANT_NOTHING, WANT_CONTAINER, WANT_PROCESSES, WANT_CALL };

/* Each want is raised once, so the point can be tracked even if it is never answered. */
enum track_want track_wants(struct sandbox *sandbox, const struct point *point);
/* The same for a sandbox that sends no point to prompt it. */
bool track_wants_listing(struct sandbox *sandbox, int64_t time);
void track_describe(struct sandbox *sandbox, struct str container_id, struct workload *workload);
/* runsc knows of no container by that id. */
void track_unknown_container(struct sandbox *sandbox, struct str container_id);

/* `time` is when the point is taken to have happened. */
void track_point(struct sandbox *sandbox, const struct point *point, int64_t time);
/* Settles whatever has waited too long for a point. */
void track_tick(struct sandbox *sandbox, int64_t time);
/* Some of the tracker's state has been lost, and perhaps points too. Nothing can be concluded from a point
 * that does not come. */
void track_interruption(struct sandbox *sandbox, bool points_were_lost);
/* No more points will come. */
void track_finish(struct sandbox *sandbox);
