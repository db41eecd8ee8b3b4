/* Tells a file that is met on a walk over a folder, as by a search or a backup, from one that was aimed at.
 */
#pragma once

#include "track/sandbox.h"

void walks_note_listing(struct sandbox *sandbox, const struct group *group, struct str folder);
/* What comes through a pipe may be a list of files. */
void walks_note_pipe_read(struct sandbox *sandbox, const struct group *group, const struct descriptor *pipe);
/* The length of the start of `path` that names the folder where the walk began, or 0 if it is on none.
 * `flags` are the open's. */
size_t walks_note_open(struct sandbox *sandbox, const struct process *process, struct str path,
                       int64_t flags);

/* For the journal. */
void walks_add_lines(struct sandbox *sandbox);
void walks_restore_line(struct sandbox *sandbox, struct str line);
