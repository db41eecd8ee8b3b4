#include "store/history.h"

#include "store/objects.h"
#include "store/row.h"
#include "track/groups.h"

#define OPEN_SANDBOX_LIMIT 64

#define CHUNKS(where, order)                                                                                 \
    "SELECT first, last, sandbox, start_ns, first_row, first_phrase, last_phrase FROM chunk WHERE " where    \
    " AND last > ?3 AND first <= ?4 AND end_ns >= ?5 AND start_ns <= ?6 ORDER BY " order " LIMIT 1"
#define ROWS(where)                                                                                          \
    "SELECT gather_row(?6, id, offset_ns, process, type, traits, arg0, arg1, arg2, result, path, other) "    \
    "FROM event"                                                                                             \
    " WHERE id BETWEEN ?1 AND ?2" where
#define IN_TIME " AND offset_ns BETWEEN ?3 AND ?4"
/* The first two tests are only quicker than the last. */
#define SIFTED                                                                                               \
    " AND (?5 >> type & 1 OR type > 63) AND ?7 >> (traits & 15) & 1 AND passes_sieve(?6, type, traits, "     \
    "path, other, process)"
/* In a sandbox with more, each is looked at only when a row names it. */
#define SIFTED_PROCESS_LIMIT 500
/* So few rows cost less to build than a prefilter costs to set up. */
#define SHORT_WALK 1000
#define STRING_MEMORY (2 * MIB)
#define STRINGS_READ_AHEAD 32
#define WALK_POINTER "walk"

enum { FIRST, LAST, SANDBOX, START, FIRST_ROW, FIRST_STRING, LAST_STRING, CHUNK_COLUMNS };

struct numbered_row {
    int64_t id;
    struct row row;
};

struct open_sandbox {
    struct sandbox sandbox;
    struct stored_objects objects;
    /* The prefilter's bits, by number. Only the interned strings that have some are here. */
    struct map string_bits, process_bits;
    int64_t sifted_from, sifted_through;
    uint64_t bits_of_any_string, bits_of_any_process;
    uint32_t last_sifted_process, sifted_processes;
};

struct walk {
    const struct history_filter *filter;
    const struct history_visitor *visitor;
    struct object_reader reader;
    sqlite3_stmt *chunks, *rows, *string, *string_range, *process_range;
    struct buf gathered; /* the numbered rows of the chunk in hand */
    struct map sandboxes;
    struct open_sandbox *current;
    struct map strings; /* a struct str for each id */
    struct arena string_memory;
    struct error *error;
};

static bool close_sandbox(void *value, void *context)
{
    struct open_sandbox *open = value;
    stored_objects_done(&open->objects);
    sandbox_done(&open->sandbox);
    map_done(&open->string_bits);
    map_done(&open->process_bits);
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
    sqlite3_finalize(walk->string);
    sqlite3_finalize(walk->string_range);
    sqlite3_finalize(walk->process_range);
    buf_done(&walk->gathered);
    map_done(&walk->strings);
    arena_done(&walk->string_memory);
}

static int open_sandbox(struct walk *walk, int64_t key, struct open_sandbox **ret)
{
    struct open_sandbox *open = *ret = map_get(&walk->sandboxes, (uint64_t)key);
    if (open && open->sandbox.memory > SANDBOX_MEMORY_LIMIT / 4) {
        stored_objects_done(&open->objects);
        map_done(&open->process_bits);
    }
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
    if (!file_is_ip(file)) {
        event->standing = (traits >> ROW_STANDING_SHIFT & ROW_STANDING_MASK) % STANDING_COUNT;
        event->traits |= traits >> ROW_MADE_OUTSIDE_SHIFT & 1 ? EVENT_MADE_OUTSIDE_CALLS : 0;
    }
    event->fd =
        (int32_t)(event_type_is_open(event->type) ? MIN(MAX(event->result, -1), INT32_MAX) : event->args[2]);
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

/* Keeps the interned strings from this one on, as far as `count`. */
static int load_strings(struct walk *walk, int64_t first, int64_t count)
{
    int more;
    TRY(statement_start(walk->reader.db, &walk->string,
                        "SELECT value, id FROM phrase WHERE id >= ? AND id < ?",
                        CELLS(cell_int(first), cell_int(first + count)), walk->error));
    while ((more = statement_step(walk->string, walk->error)) > 0) {
        struct str *string = arena_alloc(&walk->string_memory, sizeof *string);
        if (string)
            *string = arena_copy(&walk->string_memory, column_text(walk->string, 0));
        if (!string || !string->ptr ||
            map_put(&walk->strings, (uint64_t)sqlite3_column_int64(walk->string, 1), string) < 0)
            return error_errno(walk->error, ENOMEM, "history");
    }
    return more;
}

/* Yields a missing text for 0, and for one that is no longer stored. Interned strings are numbered as they
 * are first used, so a walk that builds every event in turn will want the next ones too. */
static int load_string(struct walk *walk, uint32_t number, struct str *ret)
{
    int64_t id = object_id(walk->current->objects.key, number);
    const struct str *string = number ? map_get(&walk->strings, (uint64_t)id) : NULL;
    if (number && !string) {
        bool reads_ahead = !walk->filter->prefilter && !walk->filter->newest_first;
        TRY(load_strings(walk, id, reads_ahead ? STRINGS_READ_AHEAD : 1));
        string = map_get(&walk->strings, (uint64_t)id);
    }
    *ret = string ? *string : STR_NONE;
    return 0;
}

static int visit_row(struct walk *walk, const struct numbered_row *numbered, int64_t start)
{
    struct open_sandbox *open = walk->current;
    const struct row *row = &numbered->row;
    int64_t traits = row->traits;
    struct str path, other;
    if (walk->string_memory.total > STRING_MEMORY) {
        map_done(&walk->strings);
        arena_reset(&walk->string_memory);
    }
    TRY(load_string(walk, row->path, &path));
    TRY(load_string(walk, row->other, &other));
    struct file file;
    struct event event = {.type = row->type % event_type_count(),
                          .traits = (unsigned)(traits >> ROW_EVENT_SHIFT & ROW_EVENT_MASK),
                          .time = start + row->offset,
                          .number = (uint64_t)numbered->id,
                          .sandbox = &open->sandbox,
                          .fd = -1,
                          .result = row->result,
                          .args = {row->args[0], row->args[1], row->args[2]}};
    if (row->result == ROW_NO_RESULT) {
        event.traits |= EVENT_NO_RESULT;
        event.result = -EINPROGRESS;
    }
    if (traits & ROW_HAS_FILE) {
        restore_file(&event, traits, path, other, &file);
    } else {
        event.fork_depth = (uint16_t)(traits >> ROW_PORT_SHIFT);
        event.path = path;
        event.typed = other.ptr ? other : path;
    }
    TRY(objects_load_actor(&walk->reader, &open->objects, row->process, &event, walk->error));
    if (event_call(&event))
        call_rewind_to(event_call(&event),
                       event.type == EVT_CALL ? 0 : event.time + event_call(&event)->is_declared);
    open->sandbox.skew -= sandbox_guess_step(&open->sandbox, event.time);
    open->sandbox.now = event.time;
    event.steady = event.time + open->sandbox.skew;
    return walk->visitor->event(walk->visitor->context, &event, open->objects.key);
}

/* Chunks that follow each other share the start of their range of interned strings. */
static int filter_strings(struct walk *walk, const int64_t *chunk)
{
    const struct history_prefilter *prefilter = walk->filter->prefilter;
    struct open_sandbox *open = walk->current;
    int64_t base = object_id(chunk[SANDBOX], 0);
    int more;
    if (open->sifted_from != chunk[FIRST_STRING]) {
        map_done(&open->string_bits);
        open->bits_of_any_string = 0;
        open->sifted_from = chunk[FIRST_STRING];
        open->sifted_through = chunk[FIRST_STRING] - 1;
    }
    TRY(statement_start(
        walk->reader.db, &walk->string_range, "SELECT value, id FROM phrase WHERE id > ? AND id <= ?",
        CELLS(cell_int(base + open->sifted_through), cell_int(base + chunk[LAST_STRING])), walk->error));
    while ((more = statement_step(walk->string_range, walk->error)) > 0) {
        uint64_t bits = prefilter->of_string(prefilter->context, column_text(walk->string_range, 0));
        open->bits_of_any_string |= bits;
        if (bits && map_put_number(&open->string_bits, (uint32_t)sqlite3_column_int64(walk->string_range, 1),
                                   bits) < 0)
            return error_errno(walk->error, ENOMEM, "history");
    }
    open->sifted_through = MAX(open->sifted_through, chunk[LAST_STRING]);
    return more;
}

static uint64_t bits_of_process(struct walk *walk, uint32_t number)
{
    const struct history_prefilter *prefilter = walk->filter->prefilter;
    struct open_sandbox *open = walk->current;
    struct event event = {.sandbox = &open->sandbox};
    uint64_t bits = map_get_number(&open->process_bits, number);
    if (bits)
        return bits & prefilter->process_tests;
    if (objects_load_actor(&walk->reader, &open->objects, number, &event, walk->error) < 0)
        return prefilter->process_tests; /* the row's visit will meet the same failure */
    bits = prefilter->of_process(prefilter->context, &event);
    (void)map_put_number(&open->process_bits, number,
                         bits | ~prefilter->process_tests); /* so that it is not 0 */
    return bits;
}

/* A process or a call is stored no later than its rows. */
static int filter_processes(struct walk *walk)
{
    struct open_sandbox *open = walk->current;
    int more = 0;
    TRY(statement_start(walk->reader.db, &walk->process_range,
                        "SELECT id FROM process WHERE id > ?1 AND id <= ?2 UNION ALL SELECT id FROM call "
                        "WHERE id > ?1 AND id <= ?2 ORDER BY 1",
                        CELLS(cell_int(object_id(open->objects.key, open->last_sifted_process)),
                              cell_int(object_id(open->objects.key, UINT32_MAX))),
                        walk->error));
    while (open->sifted_processes < SIFTED_PROCESS_LIMIT &&
           (more = statement_step(walk->process_range, walk->error)) > 0) {
        open->last_sifted_process = (uint32_t)sqlite3_column_int64(walk->process_range, 0);
        open->bits_of_any_process |= bits_of_process(walk, open->last_sifted_process);
        open->sifted_processes++;
    }
    sqlite3_reset(walk->process_range);
    open->bits_of_any_process |= open->sifted_processes < SIFTED_PROCESS_LIMIT
                                     ? bits_of_process(walk, 0)
                                     : walk->filter->prefilter->process_tests;
    return MIN(more, 0);
}

static void passes_prefilter(sqlite3_context *call, int count, sqlite3_value **values)
{
    enum { ITS_WALK, ITS_TYPE, ITS_TRAITS, ITS_PATH, ITS_OTHER, ITS_PROCESS };
    struct walk *walk = sqlite3_value_pointer(values[ITS_WALK], WALK_POINTER);
    const struct history_prefilter *prefilter = walk ? walk->filter->prefilter : NULL;
    if (!prefilter ||
        !type_set_has(&prefilter->types, (unsigned)sqlite3_value_int(values[ITS_TYPE]) % event_type_count()))
        return;
    struct file file = {.kind = (sqlite3_value_int64(values[ITS_TRAITS]) & ROW_KIND_MASK) % FILE_KIND_COUNT};
    uint64_t bits = prefilter->of_every_row | (file_is_ip(&file) ? prefilter->of_ip_sockets : 0);
    for (int which = ITS_PATH; walk->current->string_bits.count && which <= ITS_OTHER; which++)
        bits |= map_get_number(&walk->current->string_bits, (uint32_t)sqlite3_value_int64(values[which]));
    if (prefilter->process_tests && prefilter->admits(prefilter->context, bits | prefilter->process_tests))
        bits |= bits_of_process(walk, (uint32_t)sqlite3_value_int64(values[ITS_PROCESS]));
    sqlite3_result_int(call, prefilter->admits(prefilter->context, bits));
}

/* Yields a bit for each kind of file whose rows in the chunk can pass. */
static int filter_chunk(struct walk *walk, const int64_t *chunk, int64_t *ret)
{
    const struct history_prefilter *prefilter = walk->filter->prefilter;
    if (prefilter->string_tests)
        TRY(filter_strings(walk, chunk));
    uint64_t bits = prefilter->of_every_row | walk->current->bits_of_any_string;
    if (prefilter->process_tests &&
        prefilter->admits(prefilter->context, bits | prefilter->of_ip_sockets | prefilter->process_tests))
        TRY(filter_processes(walk));
    bits |= walk->current->bits_of_any_process;
    bool admits_sockets = prefilter->admits(prefilter->context, bits | prefilter->of_ip_sockets),
         admits_others = prefilter->admits(prefilter->context, bits);
    *ret = 0;
    for (unsigned kind = 0; kind <= ROW_KIND_MASK; kind++)
        *ret |= (file_is_ip(&(struct file){.kind = kind % FILE_KIND_COUNT}) ? admits_sockets : admits_others)
                << kind;
    return 0;
}

/* An aggregate takes its values at a fraction of the cost of a step and a call for each column. */
static void gather_row(sqlite3_context *call, int count, sqlite3_value **values)
{
    enum { WALK, ID, OFFSET, PROCESS, TYPE, TRAITS, ARG0, ARG1, ARG2, RESULT, PATH, OTHER };
    struct walk *walk = sqlite3_value_pointer(values[WALK], WALK_POINTER);
    bool has_result = sqlite3_value_type(values[RESULT]) != SQLITE_NULL;
    struct numbered_row numbered = {
        .id = sqlite3_value_int64(values[ID]),
        .row = {.offset = sqlite3_value_int64(values[OFFSET]),
                .result = has_result ? sqlite3_value_int64(values[RESULT]) : ROW_NO_RESULT,
                .args = {sqlite3_value_int64(values[ARG0]), sqlite3_value_int64(values[ARG1]),
                         sqlite3_value_int64(values[ARG2])},
                .traits = sqlite3_value_int64(values[TRAITS]),
                .process = (uint32_t)sqlite3_value_int64(values[PROCESS]),
                .type = (uint32_t)sqlite3_value_int64(values[TYPE]),
                .path = (uint32_t)sqlite3_value_int64(values[PATH]),
                .other = (uint32_t)sqlite3_value_int64(values[OTHER])}};
    if (walk)
        BUF_PUSH(&walk->gathered, numbered);
}

static void end_gathering(sqlite3_context *call)
{
}

/* The statement is still on its one row, which keeps the transaction open for what the rows refer to. */
static int visit_gathered(struct walk *walk, int64_t start)
{
    const struct numbered_row *rows = BUF_ITEMS(&walk->gathered, const struct numbered_row);
    size_t count = BUF_COUNT(&walk->gathered, struct numbered_row);
    int r = walk->gathered.failed ? error_errno(walk->error, ENOMEM, "history") : 0;
    for (size_t i = 0; r == 0 && i < count; i++)
        r = visit_row(walk, &rows[walk->filter->newest_first ? count - 1 - i : i], start);
    return r;
}

static int visit_chunk(struct walk *walk, const int64_t *chunk)
{
    static const char *const queries[2][2] = {{ROWS(""), ROWS(IN_TIME)},
                                              {ROWS(SIFTED), ROWS(SIFTED IN_TIME)}};
    const struct history_filter *filter = walk->filter;
    bool is_timed = filter->since || filter->until < INT64_MAX;
    if (filter->among && !map_get(filter->among, (uint64_t)chunk[SANDBOX]))
        return 0;
    TRY(open_sandbox(walk, chunk[SANDBOX], &walk->current));
    int64_t kinds = -1, first = chunk[FIRST] + MAX(filter->first_row - chunk[FIRST_ROW], 0),
            last = MIN(chunk[LAST], chunk[FIRST] + filter->last_row - chunk[FIRST_ROW]);
    int r = filter->prefilter ? filter_chunk(walk, chunk, &kinds) : 0;
    if (r < 0 || !kinds)
        return r;
    TRY(statement_start(walk->reader.db, &walk->rows, queries[filter->prefilter != NULL][is_timed],
                        CELLS(cell_int(MAX(first, filter->after + 1)), cell_int(MIN(last, filter->through)),
                              cell_int(filter->since - chunk[START]), cell_int(filter->until - chunk[START]),
                              cell_int(filter->prefilter ? (int64_t)filter->prefilter->types.words[0] : 0)),
                        walk->error));
    sqlite3_bind_pointer(walk->rows, 6, walk, WALK_POINTER, NULL);
    if (filter->prefilter)
        sqlite3_bind_int64(walk->rows, 7, kinds);
    buf_clear(&walk->gathered);
    r = statement_step(walk->rows, walk->error);
    r = r < 0 ? r : visit_gathered(walk, chunk[START]);
    sqlite3_reset(walk->rows);
    return r;
}

static int pause_after(const struct walk *walk, const int64_t *chunk)
{
    const struct history_visitor *visitor = walk->visitor;
    if (visitor->reached)
        *visitor->reached =
            walk->filter->newest_first ? chunk[FIRST] : MIN(chunk[LAST], walk->filter->through);
    return visitor->pause ? visitor->pause(visitor->context) : 0;
}

/* This fails only while an outer walk is using them, and then they are there already. */
static void define_functions(sqlite3 *db)
{
    const int flags = SQLITE_UTF8 | SQLITE_DIRECTONLY;
    sqlite3_create_function(db, "passes_sieve", 6, flags, NULL, passes_prefilter, NULL, NULL);
    sqlite3_create_function(db, "gather_row", 12, flags, NULL, NULL, gather_row, end_gathering);
}

/* The chunks to visit are past this. */
static int find_start(sqlite3 *db, const struct history_filter *filter, int64_t *ret, struct error *error)
{
    struct cells cells = CELLS(cell_int(filter->sandbox), cell_int(filter->first_row),
                               cell_int(filter->after), cell_int(filter->through));
    if (!filter->newest_first)
        return database_integers(
            db,
            filter->sandbox ? "SELECT max(first_row) - 1 FROM chunk WHERE sandbox = ?1 AND first_row <= ?2"
                            : "SELECT max(first) - 1 FROM chunk WHERE first <= ?3",
            cells, ret, 1, error);
    if (!filter->sandbox) {
        *ret = filter->through + (filter->through < INT64_MAX);
        return 0;
    }
    TRY(database_integers(
        db,
        "SELECT first_row + 1 FROM (SELECT * FROM chunk WHERE first <= ?4 ORDER BY first DESC LIMIT 1)"
        " WHERE sandbox = ?1",
        cells, ret, 1, error));
    *ret = MIN(*ret ? *ret : INT64_MAX, filter->last_row + 1);
    return 0;
}

static bool is_past_rows(const struct history_filter *filter, const int64_t *chunk)
{
    return chunk[FIRST_ROW] > filter->last_row ||
           (filter->newest_first && chunk[FIRST_ROW] + chunk[LAST] - chunk[FIRST] < filter->first_row);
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
    int64_t position, chunk[CHUNK_COLUMNS];
    filter.last_row = filter.last_row ? filter.last_row : INT64_MAX / 2;
    if (filter.last_row - filter.first_row < SHORT_WALK)
        filter.prefilter = NULL;
    filter.through = filter.through ? filter.through : INT64_MAX;
    filter.until = filter.until ? filter.until : INT64_MAX;
    define_functions(db);
    TRY(find_start(db, &filter, &position, error));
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
        if (is_past_rows(&filter, chunk))
            break;
        position = chunk[filter.sandbox ? FIRST_ROW : FIRST];
        TRY(r = visit_chunk(&walk, chunk));
        TRY(r = r ? r : pause_after(&walk, chunk));
    }
    return 0;
}

int history_extent(sqlite3 *db, const struct history_filter *filter, int64_t *ret, struct error *error)
{
#define EXTENT(where)                                                                                        \
    "SELECT sum(min(last, ?3) - max(first - 1, ?2)) FROM chunk WHERE " where                                 \
    " last > ?2 AND first <= ?3 AND end_ns >= ?4 AND start_ns <= ?5"
    TRY(database_integers(db, filter->sandbox ? EXTENT("sandbox = ?1 AND") : EXTENT(""),
                          CELLS(cell_int(filter->sandbox), cell_int(filter->after),
                                cell_int(filter->through ? filter->through : INT64_MAX),
                                cell_int(filter->since), cell_int(filter->until ? filter->until : INT64_MAX)),
                          ret, 1, error));
    return 0;
}
