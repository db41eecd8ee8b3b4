/* Loads a sandbox's stored processes, with their programs, containers and ancestors. */
#pragma once

#include "store/database.h"
#include "track/sandbox.h"

struct object_reader {
    sqlite3 *db;
    sqlite3_stmt *sandbox, *process, *program, *container, *call;
};

struct stored_objects {
    struct sandbox *sandbox;
    int64_t key;
    struct map processes, programs, calls;
    size_t input_bytes; /* of those calls */
};

/* Fills in the id, facts and architecture. */
int objects_load_sandbox(struct object_reader *reader, const struct stored_objects *objects,
                         struct error *error);
/* Yields NULL if it is no longer stored. `objects` holds the reference. */
int objects_load_process(struct object_reader *reader, struct stored_objects *objects, uint32_t number,
                         struct process **ret, struct error *error);
/* Likewise. */
int objects_load_call(struct object_reader *reader, struct stored_objects *objects, uint32_t number,
                      struct call **ret, struct error *error);
/* Sets the event's process, or else its call, from a row's `process`; neither, if that is no longer stored.
 * They last until this is next called. */
int objects_load_actor(struct object_reader *reader, struct stored_objects *objects, uint32_t number,
                       struct event *event, struct error *error);
void stored_objects_done(struct stored_objects *objects);
void object_reader_done(struct object_reader *reader);

/* Appends a struct str for each of a stored program's arguments. They lie in `args`, or in `array` if there
 * is one. */
void stored_arguments_split(struct str args, const json_t *array, struct buf *out);
