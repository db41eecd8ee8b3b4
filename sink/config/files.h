/* The operator's files, each read once and remembered, as is a failure to read one. The supervisor hands the
 * set to its worker, which so loads exactly what was checked, whatever has happened on disk since and
 * whichever user it runs as. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "base/log.h"
#include "base/map.h"

#define FILES_SIZE_LIMIT (8 * MIB)
#define FILES_COUNT_LIMIT 10000

struct files {
    struct arena arena;
    struct buf entries;
    struct map positions; /* in the entries, from 1, by path */
    bool sealed;          /* the disk is no longer consulted */
};

/* The contents end in a NUL and last as long as `files`. */
int files_read(struct files *files, const char *path, struct str *ret, struct error *error);

typedef int files_visitor(void *context, const char *path, struct str contents, struct error *error);
/* Visits the file at `path`, or if that is a folder, its *.yaml and *.yml files in order of name. */
int files_visit(struct files *files, const char *path, files_visitor *visit, void *context,
                struct error *error);

/* What a file was like, as far as its inode tells. */
struct file_stamp {
    const char *path;
    uint64_t value;
};

uint64_t file_stamp_now(const char *path);
/* Each file and folder as it was just before it was read. The path is NULL past the last. */
struct file_stamp files_stamp_at(const struct files *files, size_t i);

/* Returns a descriptor from which files_import makes a sealed copy. */
int files_export(const struct files *files);
int files_import(struct files *files, int fd);
void files_done(struct files *files);
