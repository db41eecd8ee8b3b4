/* What the files of track/ share while they handle one point. */
#pragma once

#include "base/path.h"
#include "track/descriptors.h"
#include "track/groups.h"
#include "track/listing.h"
#include "track/network.h"
#include "track/process.h"

struct tracking {
    struct sandbox *sandbox;
    const struct point *point;
    struct thread *thread;
    struct group *group;
    struct event event; /* the point's type, result and arguments, ready to be completed */
};

static inline void tracking_emit(struct tracking *tracking)
{
    tracking->event.process = tracking->group->process;
    if (file_is_ip(tracking->event.file))
        network_emit_on_socket(tracking->sandbox, &tracking->event);
    else
        sandbox_emit(tracking->sandbox, &tracking->event);
}

/* The handler that each event type's row names. */
#define ROW(enumerator, number, name, handler, ...) void handler(struct tracking *tracking);
#define RAW_SYSCALL(number, name)
#include "decode/event_type_rows.h"

/* files.c */
/* The point's path made absolute; if that cannot be done, as typed, and the event is marked unresolved. */
struct str tracking_path(struct tracking *tracking, char room[static PATH_LIMIT]);
/* Sets the event's file from the descriptor, bringing what we know of it into line with gVisor's report. */
const struct descriptor *tracking_descriptor(struct tracking *tracking, int64_t fd);
/* Gives the event a new file, under the descriptor `fd` if that is valid, and emits it. */
void tracking_emit_new_file(struct tracking *tracking, int64_t fd, struct file *model, bool close_on_exec);
bool open_flags_disclose(int64_t flags);

/* sockets.c */
enum file_kind socket_kind(int64_t family);

/* Reports the thread's connect, if it has one under way, as still in progress. */
void connect_give_up(struct sandbox *sandbox, struct thread *thread);

/* exec.c */
void track_start(struct sandbox *sandbox, const struct point *point);

void track_exec(struct tracking *tracking);
void exec_entry_was_lost(struct tracking *tracking, unsigned type);
/* Decides from this later point what became of an exec that sentry/execve has not reported. */
void exec_settle(struct tracking *tracking);

/* For the two ends of a pipe or socket pair. */
static inline uint32_t tracking_new_channel(const struct tracking *tracking)
{
    return (uint32_t)(tracking->sandbox->events % UINT32_MAX) + 1;
}
