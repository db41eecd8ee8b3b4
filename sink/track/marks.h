/* What rules remember of a sandbox: named marks on its processes, files and connections, or on itself. */
#pragma once

#include "track/sandbox.h"

/* For each name, so that a sandbox cannot erase one kind of mark by flooding another. */
#define MARK_LIMIT 8192

enum mark_target {
    ON_PROCESS,     /* with its forks, until each runs another program */
    ON_DESCENDANTS, /* the process, and all that descend from it */
    ON_FILE,
    ON_STDIN,
    ON_STDOUT,
    ON_CONNECTION,
    ON_SANDBOX,
    ON_NEW_NAMES,  /* the files in proc.new_names */
    ON_EVERYTHING, /* only to take marks off */
    MARK_TARGET_COUNT
};
extern const char *const mark_target_names[MARK_TARGET_COUNT];

struct mark_change {
    uint64_t name; /* its lasting_hash */
    enum mark_target target;
    int64_t lifetime; /* 0 for ever */
    bool removes;
};

bool marks_test(const struct marks *marks, const struct event *event, uint64_t name, enum mark_target target);
/* True if a mark came or went. */
bool marks_apply(const struct event *event, const struct mark_change *change);
/* `expires` is INT64_MAX for a mark with no lifetime. */
void marks_restore(struct sandbox *sandbox, uint64_t name, uint64_t key, int64_t expires);
/* For the journal. */
void marks_add_lines(struct sandbox *sandbox);
void marks_restore_line(struct sandbox *sandbox, struct str line);
void marks_done(struct marks *marks);
