/* Files that a call wrote once it had read a secret. They are secrets too, for as long as the sandbox lives.
 */
#pragma once

#include "track/sandbox.h"

#define COPY_LIMIT 32768

/* A rule's `taint`: which files become secrets when it withholds a read. */
enum taint { TAINT_ALL, TAINT_OUTPUT, TAINT_NONE, TAINT_COUNT };
extern const char *const taint_names[TAINT_COUNT];

/* Marks an event that reads or runs such a file, and notes one that makes another. */
void copies_observe(struct sandbox *sandbox, struct event *event);
/* A rule that withholds has matched this event of a call. */
void copies_note_offence(const struct event *event, enum taint taint);
/* The call has read a secret: so what it has open for writing may come to hold it. */
void copies_taint_call(struct sandbox *sandbox, struct call *call);

/* `key` is the lasting_hash of a path. */
void copies_add(struct sandbox *sandbox, uint64_t key);
/* It is no longer known which files are copies. No call in the sandbox is complete from then on. */
void copies_lose(struct sandbox *sandbox);

/* For the journal. */
void copies_add_lines(struct sandbox *sandbox);
void copies_restore_line(struct sandbox *sandbox, struct str line);
