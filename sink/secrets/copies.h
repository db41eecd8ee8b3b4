/* Files that a call wrote once it had read a secret. They are secrets too, for as long as the sandbox lives.
 */
#pragma once

#include "track/sandbox.h"

#define SECRET_FILE_LIMIT 32768

/* Marks an event that reads or runs such a file, and notes one that makes another. */
void secrets_observe(struct sandbox *sandbox, struct event *event);
/* The call has read a secret: so what it has open for writing may come to hold it. */
void secrets_learned(struct sandbox *sandbox, struct call *call);
/* The process has read a secret for its own use, and could be made to print it. */
void secrets_may_be_printed(struct sandbox *sandbox, const struct process *process);
/* A mark stands for a path, and is the same in every process. */
void secrets_restore(struct sandbox *sandbox, uint64_t mark);

/* If more were written than can be remembered, any file may be one. */
static inline bool secrets_overflowed(const struct sandbox *sandbox)
{
    return sandbox->secret_files.count >= SECRET_FILE_LIMIT;
}
/* If the process is `mv` or `ln`, the names that it gives to secrets, or to any file, are secrets too. */
void secrets_follow_names(struct sandbox *sandbox, const struct process *process, bool of_any_file);
