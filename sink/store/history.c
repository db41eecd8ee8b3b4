#include "store/history.h"

#include "store/objects.h"
#include "store/row.h"
#include "track/groups.h"

#define OPEN_SANDBOX_LIMIT 64

#define CHUNKS(where, order)                                                                                 \
    "SELECT first, last, sandbox, start_ns, first_row FROM chunk WHERE " where                               \
    " AND last > ?3 AND first <= ?4 AND end_ns >= ?5 AND start_ns <= ?6 ORDER BY " order " LIMIT 1"
#define ROWS(order)                                                                                          \
    "SELECT e.id, offset_ns, process, type, traits, arg0, arg1, arg2, result, f.value, o.value FROM event e" \
    " LEFT JOIN phrase f ON f.id = (?1 << 32) + path LEFT JOIN phrase o ON o.id = (?1 << 32) + other"        \
    " WHERE e.id BETWEEN ?2 AND ?3 AND offset_ns BETWEEN ?4 AND ?5 ORDER BY e.id " order

enum { FIRST, LAST, SANDBOX, START, FIRST_ROW, CHUNK_COLUMNS };
enum { ID, OFFSET, PROCESS, TYPE, TRAITS, ARG0, RESULT = ARG0 + ROW_ARGS, PATH, OTHER };

struct open_sandbox {
    struct sandbox sandbox;
    struct stored_objects objects;
};

struct walk {
    const struct history_filter *filter;
    const struct history_visitor *visitor;
    struct object_reader reader;
    sqlite3_stmt *chunks, *rows;
    struct map sandboxes;
    struct error *error;
};

static bool close_sandbox(void *value, void *context)
{
    struct open_sandbox *open = value;
    stored_objects_done(&open->objects);
    sandbox_done(&open->sandbox);
    free(open);
    return true;
}

static void walk_done(struct walk *walk)
{
    map_prune(&walk->sandboxes, close_sandbox, NULL);
    map_done(&walk->sandboxes);
    object_reader_done(&walk->reader);
    sqlite3_finalize(walk->chunks);
    sqlite3_finalize(walk->rows);
}

static int open_sandbox(struct walk *walk, int64_t key, struct open_sandbox **ret)
{
    struct open_sandbox *open = *ret = map_get(&walk->sandboxes, (uint64_t)key);
    if (open && open->sandbox.memory > SANDBOX_MEMORY_LIMIT / 4)
        stored_objects_done(&open->objects);
    if (open)
        return 0;
    if (walk->sandboxes.count >= OPEN_SANDBOX_LIMIT)
        map_prune(&walk->sandboxes, close_sandbox, NULL);
    open = calloc(1, sizeof *open);
    if (!open || map_put(&walk->sandboxes, (uint64_t)key, open) < 0) {
        free(open);
        return error_errno(walk->error, ENOMEM, "history");
    }
    sandbox_init(&open->sandbox, NULL, NULL);
    open->objects = (struct stored_objects){.sandbox = &open->sandbox, .key = key};
    *ret = open;
    return objects_load_sandbox(&walk->reader, &open->objects, walk->error);
}

static void restore_file(struct event *event, int64_t traits, struct str path, struct str other,
                         struct file *file)
{
    *file = (struct file){.kind = (traits & ROW_KIND_MASK) % FILE_KIND_COUNT,
                          .transport = (traits >> ROW_TRANSPORT_SHIFT & ROW_TRANSPORT_MASK) % TRANSPORT_COUNT,
                          .server = traits & ROW_SERVER,
                          .connected = traits & ROW_CONNECTED};
    file->created = !file_is_ip(file) && traits & ROW_CREATED;
    file->walk_root = file_is_ip(file) ? 0 : (uint16_t)(traits >> ROW_PORT_SHIFT);
    event->file = file;
    event->fd = (int32_t)event->args[2];
    if (file_is_ip(file)) {
        uint16_t local_port = (uint16_t)(traits >> ROW_LOCAL_PORT_SHIFT);
        struct endpoint *end = file->server && !file->connected ? &file->local : &file->remote;
        end->port = (uint16_t)(traits >> ROW_PORT_SHIFT);
        event->names = path;
        event->traits |= traits & ROW_TO_RESOLVER ? EVENT_TO_RESOLVER : 0;
        (void)ip_parse(other, &end->ip); /* it has none until it is bound or connected */
        if (local_port)
            file->local = (struct endpoint){.ip = {.version = end->ip.version, .bits = end->ip.bits},
                                            .port = local_port};
    } else if (event_type_is_open(event->type)) {
        file->name = path;
        event->typed = other.ptr ? other : path;
    } else {
        file->name = other.ptr ? other : path;
        file->resolved = path;
    }
}

static int visit_row(struct walk *walk, struct open_sandbox *open, int64_t start)
{
    sqlite3_stmt *row = walk->rows;
    int64_t traits = sqlite3_column_int64(row, TRAITS);
    struct str path = column_text(row, PATH), other = column_text(row, OTHER);
    struct file file;
    struct event event = {.type = (unsigned)sqlite3_column_int(row, TYPE) % event_type_count(),
                          .traits = (unsigned)(traits >> ROW_EVENT_SHIFT & ROW_EVENT_MASK),
                          .time = start + sqlite3_column_int64(row, OFFSET),
                          .number = (uint64_t)sqlite3_column_int64(row, ID),
                          .sandbox = &open->sandbox,
                          .fd = -1,
                          .result = sqlite3_column_int64(row, RESULT)};
    if (sqlite3_column_type(row, RESULT) == SQLITE_NULL) {
        event.traits |= EVENT_NO_RESULT;
        event.result = -EINPROGRESS;
    }
    for (int i = 0; i < ROW_ARGS; i++)
        event.args[i] = sqlite3_column_int64(row, ARG0 + i);
    if (traits & ROW_HAS_FILE) {
        restore_file(&event, traits, path, other, &file);
    } else {
        event.fork_depth = (uint16_t)(traits >> ROW_PORT_SHIFT);
        event.path = path;
        event.typed = other.ptr ? other : path;
    }
    TRY(objects_load_process(&walk->reader, &open->objects, (uint32_t)sqlite3_column_int64(row, PROCESS),
                             &event.process, walk->error));
    if (event_call(&event)) /* as it was then */
        event_call(&event)->state = event.time > event_call(&event)->started ? CALL_RUNNING : CALL_ANNOUNCED;
    open->sandbox.skew -= sandbox_guess_step(&open->sandbox, event.time);
    open->sandbox.now = event.time;
    event.steady = event.time + open->sandbox.skew;
    return walk->visitor->event(walk->visitor->context, &event, open->objects.key);
}

static int visit_chunk(struct walk *walk, const int64_t *chunk)
{
    const struct history_filter *filter = walk->filter;
    struct open_sandbox *open = NULL;
    if (filter->among && !map_get(filter->among, (uint64_t)chunk[SANDBOX]))
        return 0;
    TRY(open_sandbox(walk, chunk[SANDBOX], &open));
    TRY(statement_start(walk->reader.db, &walk->rows, filter->newest_first ? ROWS("DESC") : ROWS("ASC"),
                        CELLS(cell_int(chunk[SANDBOX]), cell_int(MAX(chunk[FIRST], filter->after + 1)),
                              cell_int(MIN(chunk[LAST], filter->through)),
                              cell_int(filter->since - chunk[START]), cell_int(filter->until - chunk[START])),
                        walk->error));
    int r;
    while ((r = statement_step(walk->rows, walk->error)) > 0 &&
           (r = visit_row(walk, open, chunk[START])) == 0)
        ;
    sqlite3_reset(walk->rows);
    return r || !walk->visitor->pause ? r : walk->visitor->pause(walk->visitor->context);
}

int history_walk(sqlite3 *db, const struct history_filter *given, const struct history_visitor *visitor,
                 struct error *error)
{
    static const char *const queries[2][2] = {
        {CHUNKS("first > ?2", "first"), CHUNKS("first < ?2", "first DESC")},
        {CHUNKS("sandbox = ?1 AND first_row > ?2", "first_row"),
         CHUNKS("sandbox = ?1 AND first_row < ?2", "first_row DESC")},
    };
    struct history_filter filter = *given;
    CLEANUP(walk_done)
    struct walk walk = {.filter = &filter, .visitor = visitor, .reader = {.db = db}, .error = error};
    int64_t position = filter.newest_first ? INT64_MAX : 0, chunk[CHUNK_COLUMNS];
    filter.through = filter.through ? filter.through : INT64_MAX;
    filter.until = filter.until ? filter.until : INT64_MAX;
    if (!filter.sandbox && !filter.newest_first)
        TRY(database_integers(db, "SELECT max(first) - 1 FROM chunk WHERE first <= ?",
                              CELLS(cell_int(filter.after)), &position, 1, error));
    for (int r = 0; r == 0;) {
        TRY(statement_start(db, &walk.chunks, queries[filter.sandbox != 0][filter.newest_first],
                            CELLS(cell_int(filter.sandbox), cell_int(position), cell_int(filter.after),
                                  cell_int(filter.through), cell_int(filter.since), cell_int(filter.until)),
                            error));
        if ((r = statement_step(walk.chunks, error)) <= 0)
            return r;
        for (int i = 0; i < CHUNK_COLUMNS; i++)
            chunk[i] = sqlite3_column_int64(walk.chunks, i);
        sqlite3_reset(walk.chunks);
        position = chunk[filter.sandbox ? FIRST_ROW : FIRST];
        TRY(r = visit_chunk(&walk, chunk));
    }
    return 0;
}
