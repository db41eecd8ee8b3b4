/* The privileged process. It owns the sockets, learns who each connection is, acts on sandboxes, and keeps a
 * worker running. It parses no trace point. */
#pragma once

#include "daemon/channel.h"
#include "daemon/daemon.h"
#include "respond/action.h"

#define WATCH_STREAM_LIMIT 4
#define NO_GAP (-1)

/* A connection that has not yet been matched to a sandbox. */
struct newcomer {
    TAILQ_ENTRY(newcomer) link;
    struct supervisor *supervisor;
    uv_poll_t poll;
    int fd;
    pid_t peer;
    enum { AWAITING_HANDSHAKE, AWAITING_PACKET, AWAITING_STATE_FILE } state;
    int64_t deadline;
    uint64_t session_version;
};

/* One sandbox, for as long as it lives, whether or not it is connected. */
struct watch {
    struct supervisor *supervisor;
    int64_t token;
    struct identity identity; /* its id is NULL until it is verified */
    pid_t pid;
    int pidfd;
    uv_poll_t exit_poll;
    bool polling, ended;

    /* Only the first is with the worker. Replacing a trace session brings the next before that one ends. */
    struct stream {
        int fd, gap; /* the cause of the gap before it, or NO_GAP */
        int64_t gap_from;
        bool was_read;
    } streams[WATCH_STREAM_LIMIT];
    size_t stream_count;

    int64_t blind_since; /* 0 while a stream is in hand */
    enum gap_cause blind_cause;
    bool blindness_reported;
    unsigned crashes;
    int64_t last_crash;

    /* Other runs of runsc take turns, a few at a time. */
    enum errand { ERRAND_NONE, ERRAND_ATTACH, ERRAND_LIST } errand;
    bool wants_attach, wants_listing, attach_failed, was_outdated;
    bool outdated; /* its trace session lacks points that the rules now need */
    int64_t attach_began;
    struct command *runsc;

    struct deed *deeds[ACTION_COUNT];
    struct outcome kill_outcome;
};

struct control_client {
    LIST_ENTRY(control_client) link;
    struct supervisor *supervisor;
    uv_poll_t poll;
    int fd;
    uid_t uid;
    int64_t token; /* with `action`, what it is waiting for */
    enum action action;
};

struct supervisor {
    uv_loop_t loop;
    const struct arguments *arguments;
    struct setup setup;
    const struct config *config;
    struct vitals *vitals;
    int vitals_fd, policy_fd, store_lock, watched_folder, http_fd, spare_fd;
    char program[PATH_MAX]; /* what to run for an upgrade */
    enum { STARTING, RUNNING, UPGRADING, DRAINING, STOPPING } phase;
    int64_t phase_deadline;
    int exit_status;
    struct command *upgrade_check;

    struct buf session;
    uint64_t session_version;

    int listener, control_listener;
    ino_t socket_inode;
    uv_poll_t listener_poll, control_poll;
    uv_timer_t tick, retry_timer;
    uv_signal_t signals[4];
    TAILQ_HEAD(, newcomer) newcomers;
    LIST_HEAD(, control_client) clients;
    size_t newcomer_count, client_count, errands;
    struct map watches, watches_by_name;
    struct kill_limit kill_limit;
    int64_t next_sweep, last_refusal_logged, next_violation;

    uv_process_t *worker;
    struct channel *channel;
    bool worker_ready;
    int64_t worker_started, worker_due, worker_backoff, last_keeper_tick;
    enum gap_cause absence; /* why there was last no worker */
};

/* supervisor.c */
void supervisor_worker_ready(struct supervisor *supervisor);
void supervisor_worker_gone(struct supervisor *supervisor, bool cleanly);
/* Moves a stop or an upgrade on, if what it was waiting for has happened. */
void supervisor_advance(struct supervisor *supervisor);
void notify_systemd(const char *state);

/* keeper.c: the worker process. */
int keeper_start(struct supervisor *supervisor, struct error *error);
void keeper_tick(struct supervisor *supervisor);
void keeper_handle(struct supervisor *supervisor, const struct message *message);

/* admission.c: from accept() to a watch. */
void admission_start(struct supervisor *supervisor);
struct newcomer *admission_add(struct supervisor *supervisor, int fd, bool shook_hands);
void admission_tick(struct supervisor *supervisor);
/* Takes in what has already been sent, and closes the rest. */
void admission_stop(struct supervisor *supervisor);

/* watch.c */
/* Takes the pidfd, and the identity if there is one. */
struct watch *watch_new(struct supervisor *supervisor, int64_t token, pid_t pid, int pidfd,
                        struct identity *identity);
struct watch *watch_find(const struct supervisor *supervisor, int64_t token);
struct watch *watch_find_named(const struct supervisor *supervisor, const char *root, const char *id);
/* Takes the identity of a watch that had none. */
void watch_verify(struct watch *watch, struct identity *identity);
/* Takes the descriptor. */
void watch_add_stream(struct watch *watch, struct stream stream);
void watch_drained(struct watch *watch);
void watch_go_blind(struct watch *watch, enum gap_cause cause, int64_t since);
void watch_tell_gap(const struct watch *watch, enum gap_cause cause, int64_t since);
void watch_cut_off(struct watch *watch);
/* Tells a new worker all about it. */
void watch_introduce(struct watch *watch);
/* Frees it if it has ended and nothing is left to do. */
void watch_settle(struct watch *watch);
void watch_free(struct watch *watch);
void watches_tick(struct supervisor *supervisor);
bool watch_is_busy(const struct watch *watch);
bool watch_was_ours(const struct supervisor *supervisor, int64_t token);

/* errand.c: all that runs runsc. */
void watch_act(struct watch *watch, enum action action, bool by_operator);
void watch_report(struct watch *watch, enum action action, const struct outcome *outcome);
void watch_attach(struct watch *watch);
void errands_start(struct supervisor *supervisor);
void errand_cancel(struct watch *watch);
/* The watch for which the process `peer` is our own `runsc trace create`. */
struct watch *errand_attaching(const struct supervisor *supervisor, pid_t peer);

/* sweep.c */
/* Makes a watch for each sandbox under the roots that has none, and has run for at least `grace`. */
void sweep(struct supervisor *supervisor, int64_t grace);

/* control.c */
void control_start(struct supervisor *supervisor);
/* Answers the operators who asked for this action. Returns one's uid, or -1. */
int64_t control_report(struct watch *watch, enum action action, const struct outcome *outcome);
void control_stop(struct supervisor *supervisor);

/* upgrade.c */
/* Returns only on failure. */
int upgrade_exec(struct supervisor *supervisor, struct error *error);
/* What the previous program handed over, or NULL. */
json_t *upgrade_inheritance(void);
void upgrade_take_descriptors(struct supervisor *supervisor, const json_t *inheritance);
void upgrade_take_sandboxes(struct supervisor *supervisor, const json_t *inheritance);
