/* Takes processes and calls back from the journal. */
#pragma once

#include "track/journal_lines.h"

/* The latest line for each pid and for each call's key, less its first word. */
struct journal_lines {
    struct map processes, calls; /* of struct str */
};

void journal_lines_done(struct journal_lines *lines);
/* Brings what the store gave, if anything, up to date. */
void journal_restore_processes(struct sandbox *sandbox, const struct journal_lines *lines);
