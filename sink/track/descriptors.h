/* Descriptor tables, and the files that they share. */
#pragma once

#include "track/sandbox.h"

struct file *file_new(struct sandbox *sandbox, const struct file *model);
/* A file that we know only by gVisor's name for it, such as "/etc/hosts" or "pipe:[3]". */
struct file file_from_report(struct str reported);
/* gVisor's name less " (deleted)"; missing if it reports an error. */
struct str file_tidy_report(struct str reported);
void file_set_resolved(struct sandbox *sandbox, struct file *file, struct str resolved);
void file_unref(struct sandbox *sandbox, struct file *file);

/* A copy of `model` as a forked child gets it, or an empty table for NULL. */
struct descriptor_table *descriptors_new(struct sandbox *sandbox, const struct descriptor_table *model);
void descriptors_unref(struct sandbox *sandbox, struct descriptor_table *table);
/* An entry lasts until the table next changes. */
struct descriptor *descriptor_find(const struct descriptor_table *table, int64_t fd);
/* Takes the reference to `file`. NULL if the table is full, which is a gap. */
struct descriptor *descriptor_set(struct sandbox *sandbox, struct group *group, int64_t fd, struct file *file,
                                  bool close_on_exec);
void descriptor_close(struct sandbox *sandbox, struct descriptor_table *table, struct descriptor *entry);
void descriptors_after_exec(struct sandbox *sandbox, struct group *group);
