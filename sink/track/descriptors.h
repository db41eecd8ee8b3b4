/* Descriptor tables, and the files that they share. */
#pragma once

#include "track/sandbox.h"

struct file *file_new(struct sandbox *sandbox, const struct file *model);
/* A file that we know only by gVisor's name for it, such as "/etc/hosts" or "pipe:[3]". */
struct file file_from_report(struct str reported);
/* gVisor's name less " (deleted)"; missing if it reports an error. */
struct str file_tidy_report(struct str reported);
void file_set_resolved(struct sandbox *sandbox, struct file *file, struct str resolved);
/* Notes that the rule has matched the file's being read. False if it had already. */
bool file_note_match(struct sandbox *sandbox, struct file *file, uint64_t rule);
void file_unref(struct sandbox *sandbox, struct file *file);

/* A copy of `model` as a forked child gets it, or an empty table for NULL. */
struct descriptor_table *descriptors_new(struct sandbox *sandbox, const struct descriptor_table *model);
void descriptors_unref(struct sandbox *sandbox, struct descriptor_table *table);
/* An entry lasts until the table next changes. */
const struct descriptor *descriptor_find(const struct descriptor_table *table, int64_t fd);
/* The same, for one that is to be changed, or whose rows are to be used. */
struct descriptor *descriptor_own(struct sandbox *sandbox, struct descriptor_table *table, int64_t fd);
/* Takes the reference to `file`. NULL if the table is full, which is a gap. */
struct descriptor *descriptor_set(struct sandbox *sandbox, struct group *group, int64_t fd, struct file *file,
                                  bool close_on_exec);
void descriptor_close(struct sandbox *sandbox, struct descriptor_table *table, int64_t fd);
/* Forgets all but stdio and a few network sockets, which gVisor's later reports could not restore. Returns
 * how many. */
uint32_t descriptors_shrink(struct sandbox *sandbox, struct descriptor_table *table);
void descriptors_after_exec(struct sandbox *sandbox, struct group *group);
