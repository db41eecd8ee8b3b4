/* A sandbox's live processes and their threads. */
#pragma once

#include "track/sandbox.h"

/* Takes both references, and replaces any group with that pid. */
struct group *group_add(struct sandbox *sandbox, struct process *process,
                        struct descriptor_table *descriptors);
void group_remove(struct sandbox *sandbox, struct group *group);
/* Removes one whose exit we have not seen. */
void group_forget(struct sandbox *sandbox, struct group *group);
/* For one that never had a group. */
void group_forget_process(struct sandbox *sandbox, const struct process *process);
/* Makes `changed`, an edited copy of the group's process, its process from now on. */
void group_revise(struct sandbox *sandbox, struct group *group, const struct process *changed);

/* Sets flags, and clears others. */
void group_set_flags(struct sandbox *sandbox, struct group *group, unsigned set, unsigned cleared);
/* Has `kill-call` end the process and its descendants. */
void group_target_tree(struct sandbox *sandbox, const struct process *root);

struct thread *thread_add(struct sandbox *sandbox, struct group *group, int32_t tid);
void thread_remove(struct sandbox *sandbox, struct thread *thread);

/* Brings the sandbox back under its memory limit. Descriptors go first; a process that goes is still counted.
 */
void sandbox_evict(struct sandbox *sandbox);

void sandbox_init(struct sandbox *sandbox, event_handler *handler, void *context);
void sandbox_done(struct sandbox *sandbox);
