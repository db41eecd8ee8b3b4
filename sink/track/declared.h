/* Declared calls. While one is open it is charged with every event in its sandbox, and is the call of each
 * event whose process is older than it, or in no call. */
#pragma once

#include "track/sandbox.h"

#define DECLARED_LIMIT 256
#define DECLARED_INPUT_LIMIT (4 * MIB)

/* The calls that an event is charged to, each once. Its own comes first. */
struct charged {
    struct call *calls[DECLARED_LIMIT + 3];
    size_t count;
};

/* For one that the sandbox has, and that is running. */
void declared_open(struct sandbox *sandbox, struct call *call);
/* Does nothing unless it is open. */
void declared_end(struct sandbox *sandbox, struct call *call);
/* Ends those whose deadline has passed. */
void declared_expire(struct sandbox *sandbox, int64_t steady_now);

/* Sets the event's call, unless it has one. */
void declared_attribute(struct event *event);
struct call *declared_call_of_child(const struct sandbox *sandbox, const struct process *parent);
/* Either call may be NULL. The record of the whole sandbox is among them. */
void declared_find_charged(const struct sandbox *sandbox, struct call *of_event, struct call *of_process,
                           struct charged *ret);
