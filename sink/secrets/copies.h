/* Files that were written by something that had read a secret. They are secrets too, for as long as the
 * sandbox lives. Each is worth WITHHOLD_SECRETS if screening will hide that secret, and else WITHHOLD_ALL. */
#pragma once

#include "track/marks.h"
#include "track/sandbox.h"

#define COPY_LIMIT 32768

/* Marks an event that reads or runs such a file, and notes one that makes another. */
void copies_observe(struct event *event);
enum withholding copies_level(const struct sandbox *sandbox, struct str path);

void copies_add_file(struct sandbox *sandbox, const struct file *file, enum withholding level);
/* What the call has open for writing, or opens later. */
void copies_taint_call(struct sandbox *sandbox, struct call *call, enum withholding level);
/* The files that are the process's stdout and stderr. */
void copies_taint_output(struct sandbox *sandbox, const struct group *group, enum withholding level);
/* Every name that the process's arguments give to a file. */
void copies_taint_new_names(struct sandbox *sandbox, const struct process *process, enum withholding least);

/* `key` is the lasting_hash of a path. */
void copies_add(struct sandbox *sandbox, uint64_t key, enum withholding level);
/* It is no longer known which files are copies. No call in the sandbox is complete from then on. */
void copies_lose(struct sandbox *sandbox);

/* For the journal. */
void copies_add_lines(struct sandbox *sandbox);
void copies_restore_line(struct sandbox *sandbox, struct str line);
