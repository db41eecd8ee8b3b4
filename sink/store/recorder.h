/* Turns one sandbox's events into jobs for the store. It runs on the event loop, and never touches the disk.
 */
#pragma once

#include "secrets/masks.h"
#include "store/store.h"
#include "track/sandbox.h"

/* What became of a packet. The greatest that any of its events earned is counted. */
enum disposition { PACKET_CONSUMED, PACKET_FOLDED, PACKET_STORED, PACKET_REJECTED, DISPOSITION_COUNT };

#define RECENT_FOLDS 16

struct recorder {
    struct store *store;
    struct counters *counters;
    struct sandbox *sandbox;
    int64_t key, token, started, ended;
    uint32_t generation;
    bool facts_stored, changed;
    struct share shares[RANK_COUNT + 1]; /* the last is for events */
    int64_t last_full_chunk;             /* on the steady clock */

    uint64_t last_row;
    uint32_t last_object, last_string;
    /* Objects and interned strings numbered below these may not be in the store, and are written again when
     * needed. */
    uint32_t object_floor, string_floor;
    struct map strings;

    /* Not yet submitted. */
    struct job job;
    int64_t dispositions[DISPOSITION_COUNT];
    struct fold {
        uint64_t row;
        int64_t bytes, calls;
    } folds[RECENT_FOLDS];
    size_t fold_count;
    struct map spans;   /* by the call's number */
    int64_t call_bytes; /* of calls that no chunk has been charged for */
    struct open_gap {
        int64_t from, to, lost;
        bool unsaved;
    } gaps[GAP_CAUSE_COUNT];
};

/* `store` may be NULL, and then nothing is recorded. */
void recorder_init(struct recorder *recorder, struct store *store, struct counters *counters,
                   struct sandbox *sandbox, int64_t token);
enum disposition recorder_add(struct recorder *recorder, const struct event *event, bool alerted,
                              const struct privacy *privacy);
/* Ends the row of a process whose exit will not be seen, so that retention may remove it. */
void recorder_forget(struct recorder *recorder, const struct process *process);
/* Gives a new call its number. Do so before its first event. */
void recorder_add_call(struct recorder *recorder, struct call *call);
/* For a call that only the store still has. */
void recorder_set_output_status(struct recorder *recorder, struct str call, enum output_status status);
/* See worker/sandboxes/legacies.h. */
void recorder_add_legacy(struct recorder *recorder, struct str lines);
/* A call's first process has been given its pid. */
void recorder_set_pid(struct recorder *recorder, const struct process *process, int32_t pid);
/* Submits what has gathered. */
void recorder_flush(struct recorder *recorder);
/* The sandbox's key in the store. */
int64_t recorder_key(struct recorder *recorder);
#define ALREADY_STORED UINT64_MAX
/* Stores an alert that the event in `row` raised; or with ALREADY_STORED, the outcome of one that was stored
 * before its action ended. With `final`, it joins the queue for outputs. Returns a commit sequence. */
int64_t recorder_alert(struct recorder *recorder, const json_t *alert, uint64_t row, bool final);
void recorder_alert_count(struct recorder *recorder, const char *uuid, int64_t count);
/* Flush it first. */
void recorder_done(struct recorder *recorder);

/* recorder_objects.c. Each number is 0 for nothing. */
uint32_t recorder_intern(struct recorder *recorder, struct str text);
/* For an event's `names`. */
uint32_t recorder_intern_names(struct recorder *recorder, struct str names);
uint32_t recorder_process_of(struct recorder *recorder, const struct event *event,
                             const struct privacy *privacy);
/* The next row, or the last object, is this call's. Accepts NULL. */
void recorder_extend_span(struct recorder *recorder, const struct call *call);
/* Moves the spans to the job. */
void recorder_write_spans(struct recorder *recorder);
struct cell recorder_id_cell(struct recorder *recorder, uint32_t number);
void recorder_forget_strings(struct recorder *recorder);
