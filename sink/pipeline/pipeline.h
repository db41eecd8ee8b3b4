/* Packets in, alerts and stored rows out. Live sockets, replays, backtests and rule examples all use this. */
#pragma once

#include "detect/alert.h"
#include "pipeline/policy.h"
#include "store/recorder.h"
#include "track/track.h"

/* Live, a sandbox's clock is believed only within this much before a packet's arrival. */
#define CLOCK_SLACK SECOND

struct feed;

struct pipeline {
    const struct policy *policy;
    struct store *store; /* may be NULL */
    struct vitals *vitals;
    /* Takes the alert. The event that raised it has been recorded; the alert has not. */
    void (*on_alert)(struct feed *feed, json_t *alert, enum action action);
    /* Optional: a repeat has been counted on that alert. */
    void (*on_repeat)(struct feed *feed, const char *uuid, int64_t count);
    /* Optional: sees each event before the rules do. */
    void (*on_event)(struct feed *feed, const struct event *event);
    void *context;

    struct detector detector;
    struct arena packet_memory;
    struct buf raised;
};

/* One sandbox's passage through the pipeline. It must not move. */
struct feed {
    struct pipeline *pipeline;
    struct sandbox sandbox;
    struct detection detection;
    struct recorder recorder;

    bool asks_questions, begun, has_repeats;
    enum fate fate;
    struct str wanted_container; /* with WANT_CONTAINER */
};

/* Set the members above `detector` first. Call it again when the policy changes. */
void pipeline_use(struct pipeline *pipeline, const struct policy *policy);
void pipeline_done(struct pipeline *pipeline);

void feed_init(struct feed *feed, struct pipeline *pipeline, int64_t token);
/* `arrival` is 0 in a replay. A missing packet is one that was too large. Unless the result is WANT_NOTHING,
 * the packet has not been taken, and is to be fed again once the want has been answered or given up on. */
enum track_want feed_packet(struct feed *feed, struct str packet, int64_t arrival);
/* Notes the time, and that the sandbox exists. */
void feed_begin(struct feed *feed, int64_t time);
/* Settles what was waiting, and submits what has gathered. Call it a few times a second. */
void feed_tick(struct feed *feed, int64_t time);
/* The sandbox has ended. */
void feed_end(struct feed *feed, int64_t time);
/* Submits what is left. */
void feed_done(struct feed *feed);
