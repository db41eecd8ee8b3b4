/* The unprivileged process, which parses what sandboxes send. Its loop waits for no disk, network or child.
 */
#pragma once

#include "daemon/channel.h"
#include "daemon/daemon.h"
#include "deliver/courier.h"
#include "detect/host_names.h"
#include "ingest/batch.h"
#include "pipeline/pipeline.h"

/* One sandbox. */
struct session {
    struct feed feed; /* first, so that a feed leads back to its session */
    struct worker *worker;
    int64_t token;
    bool claimed;        /* the supervisor has named it; else it is only known from the store */
    int64_t last_stored; /* when an earlier worker last saw it */

    struct stream_reader {
        uv_poll_t poll;
        int fd;
    } * reader;
    bool at_end; /* of the stream; what is held is still to be fed */
    /* Packets that were received and not yet fed, each after its length. */
    struct buf held;
    size_t held_offset;
    int64_t held_arrival;
    /* While it is parked, it is not read. */
    LIST_ENTRY(session) parking;
    int64_t parked_until;
    enum track_want awaited;

    struct buf pending; /* of struct pending_alert */
};

struct worker {
    uv_loop_t loop;
    const struct arguments *arguments;
    struct setup setup;
    struct vitals *vitals;
    struct channel *channel;
    struct pipeline pipeline;
    struct couriers *couriers;
    struct printer *printer;
    struct http_server *http;
    struct host_names names;
    int64_t next_resolution;

    struct map sessions;
    struct batch batch;
    LIST_HEAD(, session) parked;
    uv_timer_t tick, parking_timer;
    uv_check_t nap;
    unsigned largest_batch; /* in this turn of the loop */
    bool lingers;           /* gives outputs a moment before it exits */
};

/* reader.c */
/* Takes the descriptor. */
void reader_start(struct session *session, int fd);
/* Asks the supervisor, and holds the sandbox's points for the answer, since it may explain them. */
void reader_ask(struct session *session, enum track_want want);
void reader_answered(struct session *session, enum track_want want);
/* Feeds what is held, and lets go of the stream without telling the supervisor. */
void reader_stop(struct session *session);
void reader_nap(uv_check_t *check);

/* outcomes.c */
void outcomes_on_alert(struct feed *feed, json_t *alert, enum action action);
void outcomes_on_repeat(struct feed *feed, const char *uuid, int64_t count);
void outcomes_settle(struct session *session, enum action action, const json_t *report);
/* Takes an alert that an earlier worker left waiting. */
void outcomes_inherit(struct session *session, json_t *alert);
void outcomes_ask_again(struct session *session);
/* The sandbox has ended, and nothing more will be done to it. */
void outcomes_abandon(struct session *session);
void outcomes_done(struct session *session);

/* resolver.c */
void resolver_tick(struct worker *worker);
