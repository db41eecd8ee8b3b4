/* A sandbox's journal, in the file that the supervisor made for it. That outlasts a worker, an upgrade and a
 * full stop, whatever becomes of the store.
 *
 * 1. The file begins with JOURNAL_HEADER for as long as it is whole. If a write fails it is emptied, and is
 *    written afresh when that can be done.
 * 2. A line says again all that there is to say of its subject. So any run of the latest lines can be read
 * twice without harm, and a crash in mid rewrite loses nothing. */
#pragma once

#include "track/sandbox.h"

struct journal_file {
    int fd;
    off_t size, rewrite_at; /* the size is 0 while it is not whole */
};

/* Takes the descriptor, which may be -1, and keeps the sandbox's journal from now on. Returns whether the
 * file was whole; if so, the sandbox has been restored from it. */
bool journal_file_open(struct journal_file *file, int fd, struct sandbox *sandbox);
/* Writes what has changed. */
void journal_file_flush(struct journal_file *file, struct sandbox *sandbox);
/* Writes it afresh, if it is not whole. */
void journal_file_repair(struct journal_file *file, struct sandbox *sandbox);
void journal_file_close(struct journal_file *file, struct sandbox *sandbox);

/* Appends the lines that a sandbox needs which is restored from a checkpoint of this one. */
void journal_add_legacy(struct sandbox *sandbox, struct buf *out);
void journal_file_inherit(struct journal_file *file, struct sandbox *sandbox, struct str legacy,
                          bool only_copies);
