/* The supervisor's record of each sandbox: its identity, its connections, and whether we can see it. */
#pragma once

#include "runsc/identity.h"
#include "supervisor/context.h"

#define STREAM_LIMIT 4
#define NO_GAP (-1)

struct stream {
    int fd, gap; /* the cause of the gap before it, or NO_GAP */
    int64_t gap_from;
    bool was_read, is_silent; /* the last: it has started, and has sent nothing */
};

enum sight {
    SIGHT_CLEAR, /* a stream is in hand, or has never been looked for */
    SIGHT_LOST,  /* perhaps only for a moment */
    SIGHT_REPORTED_LOST,
};

enum trace_task { TASK_NONE, TASK_ATTACH, TASK_LIST };

/* One sandbox, for as long as it lives, whether or not it is connected. */
struct supervised {
    struct supervisor *supervisor;
    int64_t token;
    struct identity identity; /* its id is NULL until it is verified */
    pid_t pid;
    int pidfd;
    uv_poll_t exit_poll; /* in use once it is verified */
    bool ended, owes_thaw;
    enum journal_origin journal;

    /* Only the first is with the worker. Replacing a trace session brings the next before that one ends. */
    struct stream streams[STREAM_LIMIT];
    size_t stream_count;

    enum sight sight;
    int64_t blind_since, blind_since_steady;
    enum gap_cause blind_cause;
    unsigned crashes;
    int64_t last_crash;

    struct {
        enum trace_task task;
        struct command *runsc;
        bool wants_attach, wants_listing, attach_failed, was_outdated;
        bool outdated; /* its trace session lacks points that the rules now need */
        int64_t attach_began, listing_began, retry_after;
    } tracing;

    struct {
        enum network_view view;
        ino_t id; /* of its namespace; 0 if that is one that we leave alone */
        int namespace, witness;
        int64_t witnessed_since;
        struct link_watch *links; /* while it is isolated */
        bool is_isolated, is_held;
        bool owes_cut; /* it is isolated, but a link may have no filter */
    } network;

    int64_t paused_since; /* on the steady clock, if a rule paused it */
    struct action_run *runs[ACTION_COUNT];
    /* Actions, a bit each, that wait for this sweep in case it finds the sandbox's identity. */
    unsigned deferred_actions;
    uint64_t awaited_sweep;
    int64_t next_search, next_limit_warning, counted_until;
};

struct supervised *supervised_find(const struct supervisor *supervisor, int64_t token);
struct supervised *supervised_find_named(const struct supervisor *supervisor, const char *root,
                                         const char *id);
/* One whose process is still alive. */
struct supervised *supervised_find_process(const struct supervisor *supervisor, pid_t pid);
uint64_t supervised_name_key(const char *root, const char *id);

/* Takes the descriptor. */
void supervised_add_stream(struct supervised *sandbox, struct stream stream);
void supervised_close_streams(struct supervised *sandbox);
/* The worker has read the first stream to its end. */
void supervised_drained(struct supervised *sandbox);
void supervised_go_blind(struct supervised *sandbox, enum gap_cause cause, int64_t since);
void supervised_cut_off(struct supervised *sandbox);
bool supervised_is_busy(const struct supervised *sandbox);

void supervised_tell_identity(struct supervised *sandbox);
void supervised_tell_network(const struct supervised *sandbox);
void supervised_tell_gap(const struct supervised *sandbox, enum gap_cause cause, int64_t since);
/* Tells a new worker all about it. */
void supervised_introduce(struct supervised *sandbox);

/* Notes, in its marker too, whether a rule has just paused it. */
void supervised_set_paused(struct supervised *sandbox, bool by_rule);

/* Whether it is to be taken back after a full stop. */
void marker_set(const struct supervised *sandbox, bool present);

/* What its journal is named by: see supervisor/sandboxes/watched.h. */
static inline int64_t supervised_lasting_token(const struct supervised *sandbox)
{
    return sandbox->identity.id ? sandbox->identity.token : sandbox->token;
}
