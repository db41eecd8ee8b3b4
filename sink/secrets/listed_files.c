/* What is known of each listed file, and which the host is to read. */
#include "secrets/holdings.h"
#include "track/command_line.h"
#include "track/declared.h"

#define FILE_BYTES_LIMIT MIB
#define READER_LIMIT (2 * DECLARED_LIMIT)
/* A file's times are from a coarser clock than events'. */
#define CTIME_SLACK (20 * MILLISECOND)

static uint64_t key_of(struct str container, struct str path)
{
    return hash_join(hash_text(container), hash_text(path));
}

struct secret_file *holdings_file(struct holdings *holdings, struct str container, struct str path)
{
    struct secret_file *file = map_get(&holdings->files, key_of(container, path));
    size_t size = sizeof *file + container.len + path.len + 2;
    if (file || holdings->file_bytes + size > FILE_BYTES_LIMIT)
        return file;
    if (!(file = map_get_or_add(&holdings->files, key_of(container, path), size, SECRET_FILE_COUNT_LIMIT)))
        return NULL;
    char *room = (char *)(file + 1);
    str_copy(room, container.len + 1, container);
    str_copy(room + container.len + 1, path.len + 1, path);
    file->container = (struct str){room, container.len};
    file->path = (struct str){room + container.len + 1, path.len};
    file->standing = STANDING_UNREAD;
    holdings->file_bytes += size;
    return file;
}

enum standing holdings_standing(const struct holdings *holdings, const struct secret_file *file)
{
    if (file->writer == MADE_BY_CALL)
        return STANDING_SCREENABLE; /* whatever secret is in it came from elsewhere */
    if (file->standing == STANDING_UNREAD || file->standing == STANDING_OVER_LIMIT)
        return file->standing;
    /* Newer gVisor keeps writes to itself, and the host then sees the file as it was given. */
    if (file->writer == WRITTEN_OUTSIDE_CALLS && file->changed < file->written - CTIME_SLACK)
        return STANDING_UNKNOWN;
    if (file->standing == STANDING_ABSENT)
        return file->writer == CHANGED_BY_CALL ? STANDING_SCREENABLE : STANDING_UNKNOWN;
    bool may_have_changed =
        file->writer || file->is_on_volume || holdings->sandbox->milestones & MILESTONE_LOST_POINTS;
    return file->standing == STANDING_HARMLESS && may_have_changed ? STANDING_SCREENABLE : file->standing;
}

void holdings_want(struct holdings *holdings, struct secret_file *file)
{
    if (!holdings->can_ask || file->request >= FILE_WANTED)
        return;
    file->request = FILE_WANTED;
    holdings->wants_urgently |= file->standing == STANDING_UNREAD;
    BUF_PUSH(&holdings->wanted, file);
    holdings->has_overflowed |= holdings->wanted.failed;
    if (!file->is_journalled)
        holdings_journal_file(holdings, file);
}

static void make_stale(struct holdings *holdings, struct secret_file *file)
{
    file->request = FILE_STALE;
    BUF_PUSH(&holdings->stale, file);
    holdings->has_overflowed |= holdings->stale.failed;
}

void holdings_want_stale(struct holdings *holdings)
{
    for (size_t i = 0; i < BUF_COUNT(&holdings->stale, struct secret_file *); i++)
        holdings_want(holdings, BUF_ITEMS(&holdings->stale, struct secret_file *)[i]);
    buf_done(&holdings->stale);
    holdings->has_failed_to_read = false;
}

void holdings_want_lost(struct holdings *holdings)
{
    struct secret_file *file;
    MAP_FOREACH (file, &holdings->files)
        if (file->standing == STANDING_UNREAD && file->writer != MADE_BY_CALL)
            holdings_want(holdings, file);
}

void holdings_end_request(struct holdings *holdings, bool is_gone)
{
    for (size_t i = 0; i < BUF_COUNT(&holdings->asked, struct secret_file *); i++) {
        struct secret_file *file = BUF_ITEMS(&holdings->asked, struct secret_file *)[i];
        if (file->request != FILE_ASKED)
            continue;
        holdings->has_failed_to_read |= !is_gone;
        file->standing = STANDING_UNKNOWN;
        file->request = FILE_AT_REST;
        if (!is_gone)
            make_stale(holdings, file);
    }
    buf_done(&holdings->asked);
}

static bool is_listed(const struct holdings *holdings, struct str path)
{
    for (struct str rest = buf_str(&holdings->folders), folder; str_split(&rest, '\0', &folder);)
        if (str_starts(path, folder))
            return true;
    return reserved_fits(holdings->sandbox->reserved, RESERVED_SCREENED_PATHS, path);
}

/* The host, or another container, can change it unseen. */
static bool is_on_volume(const struct workload *workload, struct str path)
{
    for (size_t i = 0; i < workload->mount_count; i++) {
        struct str place = workload->mounts[i].parts[MOUNT_DESTINATION];
        if (str_starts(path, place) &&
            (path.len == place.len || path.ptr[place.len] == '/' || str_ends(place, STR("/"))))
            return true;
    }
    return false;
}

static void note_write(struct holdings *holdings, struct secret_file *file, const struct event *event)
{
    enum authorship writer = WRITTEN_OUTSIDE_CALLS;
    if (event_call(event))
        writer = event->file->created || file->writer == MADE_BY_CALL ? MADE_BY_CALL
                                                                      : MAX(file->writer, CHANGED_BY_CALL);
    if (writer == file->writer && event_call(event))
        return;
    file->writer = writer;
    if (!event_call(event)) {
        bool was_read = file->standing != STANDING_UNREAD;
        file->written = event->time;
        file->standing = STANDING_UNREAD;
        if (was_read && holdings->memory.is_kept)
            holdings_remember_file(holdings, file);
    }
    holdings_journal_file(holdings, file);
}

static void add_reader(struct secret_file *file, struct call *call)
{
    for (size_t i = 0; i < BUF_COUNT(&file->readers, struct call *); i++)
        if (BUF_ITEMS(&file->readers, struct call *)[i] == call)
            return;
    file->readers.limit = READER_LIMIT * sizeof call;
    BUF_PUSH(&file->readers, call);
    if (file->readers.failed)
        call_charge(call, CHARGE_OVER_LIMIT);
    else
        call_ref(call);
}

void holdings_settle_readers(struct secret_file *file)
{
    for (size_t i = 0; i < BUF_COUNT(&file->readers, struct call *); i++) {
        struct call *call = BUF_ITEMS(&file->readers, struct call *)[i];
        if (file->standing == STANDING_OVER_LIMIT)
            call_charge(call, CHARGE_OVER_LIMIT);
        call_unref(call);
    }
    buf_done(&file->readers);
}

/* A file whose values are past a limit withholds the calls that read it, whether or not a rule matches.
 * `file` is NULL if there was no room for it. */
static void charge_if_over_limit(struct secret_file *file, const struct event *event)
{
    struct charged charged;
    bool awaits_host =
        file && event->standing == STANDING_UNREAD && file->request >= FILE_WANTED && event_call(event);
    if (event->standing != STANDING_OVER_LIMIT && !awaits_host)
        return;
    declared_find_charged(event->sandbox, event_call(event), event->process->call, &charged);
    for (size_t i = 0; i < charged.count; i++)
        if (awaits_host)
            add_reader(file, charged.calls[i]);
        else
            call_charge(charged.calls[i], CHARGE_OVER_LIMIT);
}

static void note_read(struct holdings *holdings, struct secret_file *file, struct event *event)
{
    file->is_on_volume =
        is_on_volume(sandbox_workload(event->sandbox, event->process->container), file->path);
    event->standing = holdings_standing(holdings, file);
    event->traits |= file->writer == WRITTEN_OUTSIDE_CALLS ? EVENT_MADE_OUTSIDE_CALLS : 0;
    if (event->standing == STANDING_UNREAD)
        holdings_want(holdings, file);
    else if (file->is_on_volume && file->writer != MADE_BY_CALL && file->request == FILE_AT_REST)
        make_stale(holdings, file);
    charge_if_over_limit(file, event);
}

/* Its new name may not be listed. The host finds it under one of these, whenever it looks. */
static void read_before_renaming(struct holdings *holdings, const struct event *event)
{
    struct str container = container_true_id(event->sandbox, event->process->container);
    struct renaming renaming;
    for (struct str rest = STR_NONE;
         renaming_next(event->sandbox->reserved, event->process, &rest, 0, &renaming);) {
        const struct secret_file *known = map_get(&holdings->files, key_of(container, renaming.source));
        if (known ? holdings_standing(holdings, known) != STANDING_UNREAD
                  : !is_listed(holdings, renaming.source))
            continue;
        const struct str names[] = {renaming.source, renaming.target, renaming.inside_target};
        for (size_t i = 0; i < COUNT(names); i++) {
            struct secret_file *file = holdings_file(holdings, container, names[i]);
            if (file)
                holdings_want(holdings, file);
        }
    }
}

struct secret_file *holdings_observe(struct holdings *holdings, struct event *event)
{
    if (event_type_is_exec(event->type) && event->result >= 0 && event->process && holdings->can_ask)
        read_before_renaming(holdings, event);
    struct file *open = event->file;
    if (!open || open->kind != FILE_REGULAR || event->result < 0 || !event->process)
        return NULL;
    uint8_t paths = open->resolved.ptr && !str_equal(open->resolved, open->name) ? 2 : 1;
    bool reads = event->traits & EVENT_READS_FILE && (holdings->can_ask || holdings->files.count);
    bool writes = open->writable && open->write_noted < paths;
    if (!reads && !writes)
        return NULL;
    open->write_noted = paths;
    struct str container = container_true_id(event->sandbox, event->process->container),
               path = event_path(event);
    struct secret_file *file = map_get(&holdings->files, key_of(container, path));
    if (!file && !is_listed(holdings, path))
        return NULL;
    if (!file && !(file = holdings_file(holdings, container, path))) {
        event->standing = reads ? STANDING_OVER_LIMIT : STANDING_UNKNOWN;
        charge_if_over_limit(NULL, event);
        return NULL;
    }
    if (reads)
        note_read(holdings, file, event);
    if (writes)
        note_write(holdings, file, event);
    return file;
}
