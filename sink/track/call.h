/* What the files of track/ share while they handle one point. */
#pragma once

#include "base/path.h"
#include "track/descriptors.h"
#include "track/process.h"

struct call {
    struct sandbox *sandbox;
    const struct point *point;
    struct thread *thread;
    struct group *group;
    struct event event; /* the point's type, result and arguments, ready to be completed */
};

static inline void call_emit(struct call *call)
{
    call->event.process = call->group->process;
    sandbox_emit(call->sandbox, &call->event);
}

/* files.c */
/* The point's path made absolute; if that cannot be done, as typed, and the event is marked unresolved. */
struct str call_path(struct call *call, char room[static PATH_LIMIT]);
/* Sets the event's file from the descriptor, bringing what we know of it into line with gVisor's report. */
struct descriptor *call_descriptor(struct call *call, int64_t fd);
/* Gives the event a new file, under the descriptor `fd` if that is valid, and emits it. */
void call_emit_new_file(struct call *call, int64_t fd, struct file *model, bool close_on_exec);
bool open_flags_disclose(int64_t flags);
void track_open(struct call *call);
void track_close(struct call *call);
void track_use(struct call *call);
void track_dup(struct call *call);
void track_fcntl(struct call *call);
void track_pipe(struct call *call);
void track_special_file(struct call *call);
void track_chdir(struct call *call);

/* sockets.c */
enum file_kind socket_kind(int64_t family);
void track_socket(struct call *call);
void track_socketpair(struct call *call);
void track_connect(struct call *call);
void track_bind(struct call *call);
void track_listen(struct call *call);
void track_accept(struct call *call);
/* Reports the thread's connect, if it has one under way, as still in progress. */
void connect_give_up(struct sandbox *sandbox, struct thread *thread);

/* exec.c */
void track_start(struct sandbox *sandbox, const struct point *point);
void track_exec_call(struct call *call);
void track_exec(struct call *call);
void exec_entry_was_lost(struct call *call, unsigned type);
/* Decides from this later point what became of an exec that sentry/execve has not reported. */
void exec_settle(struct call *call);

/* listing.c */
/* The group of a process that we did not see start, from the listing if it is there. */
struct group *listing_adopt(struct sandbox *sandbox, const struct point *point);
/* Corrects a group that is unsure. */
void listing_confirm(struct sandbox *sandbox, struct group *group);
void listing_forget(struct sandbox *sandbox, int32_t pid);
void listing_expire(struct sandbox *sandbox);
