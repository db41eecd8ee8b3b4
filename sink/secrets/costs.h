/* What a match of a rule that withholds costs: how much of each charged call's output, and what becomes
 * tainted. For a read, that depends on the file. */
#pragma once

#include "secrets/holdings.h"

/* A rule's `taint`. */
enum taint { TAINT_ALL, TAINT_OUTPUT, TAINT_NONE, TAINT_COUNT };
extern const char *const taint_names[TAINT_COUNT];

struct cost {
    const char *rule;
    enum withholding withholding;
    enum taint taint;
    bool is_about_file; /* the rule matched for the file that the event reads */
};

/* One that waits for the host to read its file. The sandbox's later points wait too. */
struct deferred_cost {
    struct cost cost; /* it owns the rule's name */
    struct call *of_event, *of_process;
    int32_t pid;
    const struct secret_file *file;
};

/* Charges it, or appends it to `deferred`. `file` may be NULL. Returns what is withheld for now. */
enum withholding costs_charge(const struct event *event, const struct secret_file *file,
                              const struct cost *cost, struct buf *deferred);
/* By what is known of their files now. */
void costs_settle(struct sandbox *sandbox, struct buf *deferred);
