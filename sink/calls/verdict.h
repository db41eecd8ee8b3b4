/* What the rules made of one or more calls, and whether their output may be released.
 *
 * docs/tool-calls.md describes its JSON. "alerts" has a finding for each rule that matched, whether or not
 * that became an alert. Only a finding's "output" and a tainted process's "name" hold what the sandbox chose.
 */
#pragma once

#include "calls/call.h"

/* Best first. */
enum verdict_kind {
    VERDICT_CLEAN,
    VERDICT_ALERTED,
    VERDICT_RUNNING,
    VERDICT_INCOMPLETE,
    VERDICT_STOPPED,
    VERDICT_COUNT
};
extern const char *const verdict_names[VERDICT_COUNT];

enum call_ending {
    ENDED_NOT_YET,
    ENDED_BY_EXIT,
    ENDED_BY_TIMEOUT,
    ENDED_BY_DENY,
    ENDED_BY_KILL_CALL,
    ENDED_BY_SANDBOX,
    ENDING_COUNT
};
extern const char *const call_ending_names[ENDING_COUNT];

extern const char *const output_status_names[OUTPUT_STATUS_COUNT];

/* What keeps output back, or ends a sandbox's use, through no fault of the call. */
enum obstacle {
    OBSTACLE_VALUES_UNREAD,
    OBSTACLE_VALUES_OWED,
    OBSTACLE_VALUES_GONE,
    OBSTACLE_TOO_MANY_VALUES,
    OBSTACLE_COPIES_LOST,
    OBSTACLE_FIRST_PROCESS_TAINTED,
    OBSTACLE_SANDBOX_GONE,
    OBSTACLE_UNWATCHED,
    OBSTACLE_UNSCREENABLE,
    OBSTACLE_COUNT
};

/* With only `audit` set, it is of no call. */
struct verdict {
    enum audit audit; /* the host's */
    size_t calls, audited_calls;
    enum verdict_kind kind;
    enum call_ending ended_by;
    enum withholding withholding; /* as it would be, were nothing audited */
    enum withholding enforced;
    bool is_running, was_stopped; /* the last is false if that was only recorded */
    unsigned charges, obstacles;
    uint32_t gaps;
    json_t *findings, *tainted;
};

enum verdict_kind verdict_kind_of(const struct call *call);
enum call_ending call_ending_of(const struct call *call);
enum withholding call_withholding(const struct call *call);

/* Each makes it the worse of what it was and what is added. */
void verdict_add_call(struct verdict *verdict, const struct call *call);
void verdict_add_record(struct verdict *verdict, const json_t *record);
void verdict_add_kind(struct verdict *verdict, enum verdict_kind kind);
/* After the calls. */
void verdict_add_obstacle(struct verdict *verdict, enum obstacle obstacle);
bool verdict_is_audited(const struct verdict *verdict);
/* What would become of output that holds no value, were nothing audited. */
enum output_status verdict_output_status(const struct verdict *verdict);
json_t *verdict_to_json(const struct verdict *verdict);
void verdict_done(struct verdict *verdict);

/* reason.c: why the output is withheld, in words for a model. */
void verdict_add_reason(const struct verdict *verdict, struct buf *out);
/* Whether the rule withheld output, or asked for an action. */
bool finding_is_grave(const json_t *finding);

/* record.c: for the store, all that is needed to give a call's verdict later, or to go on judging it. */
json_t *call_to_record(const struct call *call);
void call_read_record(struct call *call, const json_t *record);
enum call_ending ending_in_record(const json_t *record);
json_t *gaps_to_json(uint32_t gaps);
