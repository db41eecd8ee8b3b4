/* What can be done to a sandbox, and what came of it. */
#pragma once

#include "base/common.h"
#include "kinds/rows.h"

/* ROW(enumerator, number, name, the supervisor's struct action_method, members of struct action_row...)
 * An upgrade hands the numbers over, so none may change. */
#define ACTION_ROWS(ROW)                                                                                     \
    ROW(ACTION_ALERT, 0, "alert", no_method, .by_rule = true)                                                \
    ROW(ACTION_PAUSE, 1, "pause", pause_method, .by_rule = true, .harm = 4, .command = "freeze a sandbox")   \
    ROW(ACTION_KILL, 2, "kill", kill_method, .by_rule = true, .harm = 5,                                     \
        .command = "kill a sandbox, and record that")                                                        \
    ROW(ACTION_RESUME, 3, "resume", resume_method, .command = "undo a pause or an isolation")                \
    ROW(ACTION_ATTACH, 4, "attach", attach_method, .command = "start watching a running sandbox")            \
    ROW(ACTION_DENY, 5, "deny", no_method, .by_rule = true, .harm = 1, .on_call = true)                      \
    ROW(ACTION_KILL_CALL, 6, "kill-call", kill_call_method, .by_rule = true, .harm = 2, .on_call = true)     \
    ROW(ACTION_ISOLATE, 7, "isolate", isolate_method, .by_rule = true, .harm = 3,                            \
        .command = "cut a sandbox's network")

enum action { ACTION_ROWS(ROW_ENUMERATOR) };
#define ACTION_COUNT ROW_COUNT(ACTION_ROWS)

struct action_row {
    bool by_rule;        /* a rule may ask for it, within the limit on actions a minute */
    bool on_call;        /* it spares the rest of the sandbox */
    unsigned harm;       /* its place in the order from mild to severe */
    const char *command; /* the help for `sandwatch NAME ID`; NULL if there is no such command */
};

extern const struct action_row actions[ACTION_COUNT];
extern const char *const action_names[ACTION_COUNT];

/* Whether `number`, which may be anything, is an action that a rule has the supervisor take. */
static inline bool action_is_response(int64_t number)
{
    return number > ACTION_ALERT && number < ACTION_COUNT && number != ACTION_DENY && actions[number].by_rule;
}

enum action_status {
    STATUS_NONE,
    STATUS_AUDIT,
    STATUS_DONE,
    STATUS_GONE,
    STATUS_REFUSED,
    STATUS_FAILED,
    STATUS_COUNT
};

extern const char *const status_names[STATUS_COUNT];

struct outcome {
    enum action_status status;
    int64_t started, finished; /* 0 if nothing was tried */
    char method[16];
    char detail[200];
};
