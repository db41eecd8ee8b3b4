/* The supervisor: the privileged process. It owns the sockets, learns who each connection is, acts on
 * sandboxes, and keeps a worker running. It parses no trace point, and its loop waits for no disk or child.
 */
#pragma once

#include "base/rate_limit.h"
#include "base/units.h"
#include "config/places.h"
#include "kinds/action.h"
#include "kinds/gap.h"
#include "link/channel.h"
#include "link/counters.h"
#include "supervisor/reload/loader.h"

/* In the order in which they can follow each other. A failed upgrade goes back to running. */
enum phase {
    PHASE_LOADING,  /* there is no config yet */
    PHASE_STARTING, /* until a worker is ready, and the roots have been swept */
    PHASE_RUNNING,
    PHASE_UPGRADING, /* actions are finishing, and then the worker */
    PHASE_DRAINING,  /* the worker is reading what was already sent */
    PHASE_STOPPING,
};

struct supervisor {
    uv_loop_t loop;
    const struct arguments *arguments;
    struct snapshot *snapshot;
    const struct config *config; /* the snapshot's */
    struct counters *counters;
    int counters_fd, ledger_fd, vault_fd, store_lock, watched_folder, http_fd, calls_fd, spare_fd;
    struct path named_program; /* what to run for an upgrade */
    /* The sandwatch-core that came with us, even after the file has been replaced, and a path to run it by.
     */
    int program_fd;
    struct formatted program;

    enum phase phase;
    int64_t phase_deadline;
    struct error failure; /* why we are stopping, if that is not by request */
    uv_timer_t tick;
    uv_signal_t signals[4];
    struct load *load;
    bool reload_wanted;
    struct file_watch *file_watch;
    json_t *inheritance; /* from the program before us, until it has been taken in */

    struct {
        enum { UPGRADE_NONE, UPGRADE_AWAITS_STORE, UPGRADE_READS_CONFIG, UPGRADE_CHECKS_PROGRAM } step;
        int64_t asked;
        struct load *load;
        struct command *check;
    } upgrade;

    struct buf session; /* the trace configuration that is in its file */
    uint64_t session_version;

    int listener, control_listener;
    ino_t socket_inode;
    uv_poll_t listener_poll, control_poll;
    uv_timer_t retry_timer;
    TAILQ_HEAD(, connection) connections;
    LIST_HEAD(, control_client) clients;
    TAILQ_HEAD(, describing) describings;
    size_t connection_count, client_count, describing_count, trace_tasks;
    int64_t last_refusal_logged, next_violation, next_network_warning;
    int32_t last_client;

    struct map sandboxes, sandboxes_by_name;
    struct fading_map lease_tries; /* by a call's key, when its stop may be asked for again */
    struct rate_limit limits[ACTION_COUNT];
    struct buf final_outcomes; /* of struct final_outcome */

    struct {
        uint64_t started, finished, wanted; /* counts of sweeps */
        int64_t next;
        bool has_found_all; /* that were running as we started */
        bool eager;         /* the next is to take even a sandbox that has only just started */
        /* Called as each finishes, before it takes on the sandboxes that it found. */
        void (*on_found)(struct supervisor *supervisor, const struct buf *identities);
        void (*on_finished)(struct supervisor *supervisor);
    } sweeps;

    struct {
        uv_process_t *process;
        struct channel *channel, *dialling;
        enum { WORKER_ABSENT, WORKER_STARTING, WORKER_READY, WORKER_SYNCED } state;
        int64_t started, excused_until, killed, due, backoff, last_tick, absent_since;
        unsigned short_lives;
        enum gap_cause absence; /* why there was last no worker */
        struct error last_end;
        /* Called when one has become ready, has flushed the store, or has gone. */
        void (*on_ready)(struct supervisor *supervisor);
        void (*on_flushed)(struct supervisor *supervisor);
        void (*on_gone)(struct supervisor *supervisor, bool cleanly);
    } worker;
};

/* NULL until a worker is ready. Nothing is said before that: it is then told everything. */
static inline struct channel *worker_channel(const struct supervisor *supervisor)
{
    return supervisor->worker.state >= WORKER_READY ? supervisor->worker.channel : NULL;
}

static inline void supervisor_enter(struct supervisor *supervisor, enum phase phase, int64_t timeout)
{
    assert(phase >= supervisor->phase || supervisor->phase == PHASE_UPGRADING);
    supervisor->phase = phase;
    supervisor->phase_deadline = clock_steady() + timeout;
}

/* For uv_close, on a handle whose data is the memory that holds it. */
static inline void free_handle_data(uv_handle_t *handle)
{
    free(handle->data);
}
