/* What the rules made of a call.
 *
 * A verdict is JSON: "verdict", "release", "alerts", "gaps", and without release a "reason". "alerts" has an
 * object for each rule that matched, whether or not that became an alert: "rule", "desc", "priority",
 * "action", "withhold", "count" and "output". Only "output" holds anything that the sandbox chose. */
#pragma once

#include "calls/call.h"
#include "language/rules.h"

/* Best first. */
enum verdict {
    VERDICT_CLEAN,
    VERDICT_ALERTED,
    VERDICT_RUNNING,
    VERDICT_INCOMPLETE,
    VERDICT_STOPPED,
    VERDICT_COUNT
};

extern const char *const verdict_names[VERDICT_COUNT];

enum verdict verdict_of(const struct call *call);

/* Counts a match. Returns true if verdict_describe_match should follow. */
bool verdict_count_match(struct call *call, const struct rule *rule, enum action action);
void verdict_describe_match(struct call *call, const struct rule *rule, const json_t *alert);

/* All that is needed to give its verdict later, or to go on judging it. */
json_t *verdict_record(const struct call *call);
void verdict_restore(struct call *call, const json_t *record);

/* The worst of these records. With none, the call is unknown. */
json_t *verdict_combine(const json_t *records, bool audit);
