/* What a program's arguments say that it is about to do, where gVisor does not report the deed. */
#pragma once

#include "base/path.h"
#include "kinds/reserved.h"
#include "track/event.h"

/* Of one command, for rules. Each may be a long path, for a long list of patterns. */
#define RENAMINGS_LIMIT 32

/* One of the files that one of `renaming_programs` is to give a new name. */
struct renaming {
    struct str source, typed_target;
    struct str target, inside_target; /* the new name is the second if the first is a folder */
    char rooms[3][PATH_LIMIT];
};

/* The next, after passing over `skip`. False for other programs, and past the last. `*rest` starts missing.
 */
bool renaming_next(const struct reserved *reserved, const struct process *process, struct str *rest,
                   size_t skip, struct renaming *ret);

/* Where an interpreter with these arguments takes its program from: an absolute path, "-" for its input, or
 * missing if the program is among the arguments. */
struct str script_of(const struct reserved *reserved, const struct process *process,
                     char room[static PATH_LIMIT]);
