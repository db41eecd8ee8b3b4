/* What the rules made of one or more calls, and whether their output may be released.
 *
 * As JSON it has "verdict", "release", "alerts", "gaps", "ended_by", and without release a "reason". "alerts"
 * has a finding for each rule that matched, whether or not that became an alert: "rule", "desc", "priority",
 * "action", "withhold", "count" and "output". Only "output" holds anything that the sandbox chose. */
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

/* Zeroed, it is of no call. */
struct verdict {
    size_t calls;
    enum verdict_kind kind;
    enum call_ending ended_by;
    bool withholds;
    uint32_t gaps;
    json_t *findings;
};

enum verdict_kind verdict_kind_of(const struct call *call);
enum call_ending call_ending_of(const struct call *call);

/* Each makes it the worse of what it was and what is added. With `audit`, only a running call is withheld. */
void verdict_add_call(struct verdict *verdict, const struct call *call, bool audit);
void verdict_add_record(struct verdict *verdict, const json_t *record, bool audit);
void verdict_add_kind(struct verdict *verdict, enum verdict_kind kind, bool audit);
json_t *verdict_to_json(const struct verdict *verdict, bool audit);
void verdict_done(struct verdict *verdict);

/* For the store: all that is needed to give its verdict later, or to go on judging it. */
json_t *call_to_record(const struct call *call);
void call_read_record(struct call *call, const json_t *record);
