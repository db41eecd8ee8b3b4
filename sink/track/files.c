/* Points about files and descriptors. */
#include <fcntl.h>

#include "track/tracking.h"
#include "track/walks.h"

/* The one open flag that matters here and differs by architecture. */
static int64_t directory_flag(const struct sandbox *sandbox)
{
    return sandbox->arch == ARCH_ARM64 ? 040000 : 0200000;
}

struct str tracking_path(struct tracking *tracking, char room[static PATH_LIMIT])
{
    const struct point *point = tracking->point;
    bool uses_cwd = point->type == EVT_OPEN || point->type == EVT_CREAT || point->type == EVT_EXECVE ||
                    point->type == EVT_CHDIR || !point->has_fd || point->fd == AT_FDCWD;
    struct str folder = uses_cwd ? tracking->group->process->cwd : file_tidy_report(point->fd_path);
    if (!uses_cwd && !point->fd_path.len) {
        const struct descriptor *entry = descriptor_find(tracking->group->descriptors, point->fd);
        folder = entry ? entry->file->name : STR_NONE;
    }
    struct str typed = point->type == EVT_FCHDIR ? STR("") : point->path; /* old gVisor gives it rubbish */
    tracking->event.typed = str_head(typed, PATH_LIMIT);
    struct str path = path_resolve(folder, typed, room);
    if (!path.ptr)
        tracking->event.traits |= EVENT_UNRESOLVED;
    return path.ptr ? path : tracking->event.typed;
}

bool open_flags_disclose(int64_t flags)
{
    return (flags & O_ACCMODE) != O_WRONLY && !(flags & (O_PATH | O_TRUNC)) &&
           (flags & (O_CREAT | O_EXCL)) != (O_CREAT | O_EXCL);
}

void tracking_emit_new_file(struct tracking *tracking, int64_t fd, struct file *model, bool close_on_exec)
{
    struct descriptor *entry = fd >= 0 ? descriptor_set(tracking->sandbox, tracking->group, fd,
                                                        file_new(tracking->sandbox, model), close_on_exec)
                                       : NULL;
    tracking->event.fd = entry ? entry->fd : (int32_t)MIN(MAX(fd, -1), INT32_MAX);
    tracking->event.file = entry ? entry->file : model;
    tracking_emit(tracking);
}

/* libc opens /etc/shadow straight after /etc/passwd, for a program that asks for a user's whole entry. */
static void note_account_lookup(struct tracking *tracking, struct str path, int64_t flags)
{
    struct group *group = tracking->group;
    if (group->opened_passwd_last && group->flags & GROUP_LOOKS_UP_ACCOUNTS && flags & O_CLOEXEC &&
        str_equal(path, STR("/etc/shadow")))
        tracking->event.traits |= EVENT_ACCOUNT_LOOKUP;
    group->opened_passwd_last = flags & O_CLOEXEC && str_equal(path, STR("/etc/passwd"));
    if (flags & O_CLOEXEC &&
        reserved_fits(tracking->sandbox->reserved, RESERVED_ACCOUNT_LIBRARIES, path_basename(path)))
        group_set_flags(tracking->sandbox, group, GROUP_LOOKS_UP_ACCOUNTS, 0);
}

void track_open(struct tracking *tracking)
{
    char room[PATH_LIMIT];
    struct event *event = &tracking->event;
    if (event->type == EVT_CREAT)
        event->args[0] = O_WRONLY | O_CREAT | O_TRUNC;
    int64_t flags = event->args[0];
    bool directory = flags & directory_flag(tracking->sandbox), succeeded = event->result >= 0;
    struct file file = {.kind = directory && succeeded ? FILE_DIRECTORY : FILE_REGULAR,
                        .name = tracking_path(tracking, room),
                        .readable = !directory && open_flags_disclose(flags),
                        .writable = (flags & O_ACCMODE) != O_RDONLY,
                        .opened = true};
    if (succeeded) {
        file.revealed = file.readable && !(event->traits & EVENT_UNRESOLVED) &&
                        !(tracking->group->flags & GROUP_CHROOTED);
        event->traits |= file.revealed ? EVENT_READS_FILE : 0;
        note_account_lookup(tracking, file.name, flags);
        file.created =
            file.writable && (flags & O_TRUNC || (flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL));
    }
    if (file.revealed) {
        file.walk_root =
            (uint16_t)walks_note_open(tracking->sandbox, tracking->group->process, file.name, flags);
    }
    tracking_emit_new_file(tracking, event->result, &file, flags & O_CLOEXEC);
}

/* False if the report must be of another file: the descriptor was replaced by a call that we do not trace. */
static bool accept_report(struct sandbox *sandbox, struct file *file, struct str reported)
{
    if (file->resolved.ptr && str_equal(file->resolved, reported))
        return true;
    bool is_path = path_is_absolute(reported);
    if (file->resolved.ptr || (!file->opened && is_path))
        return false;
    /* A link under /proc can lead to a pipe or a socket. */
    if (file->opened && !is_path)
        file->kind = file_from_report(reported).kind;
    file->revealed = file->revealed && str_equal(file->name, reported);
    file_set_resolved(sandbox, file, reported);
    return true;
}

const struct descriptor *tracking_descriptor(struct tracking *tracking, int64_t fd)
{
    struct group *group = tracking->group;
    const struct descriptor *entry = descriptor_find(group->descriptors, fd);
    struct str reported = file_tidy_report(tracking->point->fd_path);
    if (reported.ptr && !(entry && accept_report(tracking->sandbox, entry->file, reported))) {
        struct file file = file_from_report(reported);
        /* Perhaps it was renamed, or its open could not be encoded. */
        file.readable = entry ? entry->file->readable : group->lost_readable_open;
        file.writable = entry && entry->file->writable;
        entry = descriptor_set(tracking->sandbox, group, fd, file_new(tracking->sandbox, &file),
                               entry && entry->close_on_exec);
    }
    tracking->event.fd = (int32_t)fd;
    tracking->event.file = entry ? entry->file : NULL;
    if (!entry)
        return NULL;

    struct file *file = entry->file;
    bool reads = (event_type_is_read(tracking->event.type) || tracking->event.type == EVT_MMAP) &&
                 tracking->event.result >= 0;
    if (!file->revealed && file->kind == FILE_REGULAR && file->resolved.ptr &&
        (file->readable || (reads && !file->opened))) {
        file->revealed = true;
        tracking->event.traits |= EVENT_READS_FILE;
    }
    return entry;
}

void track_folder_listing(struct tracking *tracking)
{
    const struct descriptor *entry =
        descriptor_find(tracking->group->descriptors, (int32_t)tracking->event.args[0]);
    if (entry && tracking->event.result > 0)
        walks_note_listing(tracking->sandbox, tracking->group, entry->file->name);
    else if (tracking->event.result > 0 && tracking->sandbox->last_missed)
        group_set_flags(tracking->sandbox, tracking->group, GROUP_HISTORY_LOST, 0);
    tracking_emit(tracking);
}

void track_close(struct tracking *tracking)
{
    tracking_descriptor(tracking, tracking->point->fd);
    tracking_emit(tracking);
    descriptor_close(tracking->sandbox, tracking->group->descriptors, tracking->point->fd);
}

void track_use(struct tracking *tracking)
{
    int64_t fd = tracking->point->fd;
    struct descriptor *entry = NULL;
    if (fd >= 0 && tracking_descriptor(tracking, fd) && event_type_is_io(tracking->event.type))
        entry = descriptor_own(tracking->sandbox, tracking->group->descriptors, fd);
    if (entry)
        tracking->event.row = event_type_is_read(tracking->event.type) ? &entry->read_row : &entry->write_row;
    if (entry && entry->file->kind == FILE_PIPE && event_type_is_read(tracking->event.type))
        walks_note_pipe_read(tracking->sandbox, tracking->group, entry);
    tracking_emit(tracking);
}

static void duplicate(struct tracking *tracking, bool close_on_exec)
{
    const struct descriptor *old = tracking_descriptor(tracking, tracking->point->fd);
    int64_t fd = tracking->event.result;
    if (fd >= 0 && fd != tracking->point->fd) {
        if (old) {
            old->file->refs++;
            if (descriptor_set(tracking->sandbox, tracking->group, fd, old->file, close_on_exec))
                tracking->event.fd = (int32_t)fd;
        } else {
            descriptor_close(tracking->sandbox, tracking->group->descriptors, fd);
        }
    }
    tracking_emit(tracking);
}

void track_dup(struct tracking *tracking)
{
    duplicate(tracking, tracking->event.args[1] & O_CLOEXEC);
}

void track_fcntl(struct tracking *tracking)
{
    int64_t command = tracking->event.args[0];
    if (command == F_DUPFD || command == F_DUPFD_CLOEXEC) {
        duplicate(tracking, command == F_DUPFD_CLOEXEC);
        return;
    }
    struct descriptor *entry = NULL;
    if (tracking_descriptor(tracking, tracking->point->fd) && command == F_SETFD &&
        tracking->event.result >= 0)
        entry = descriptor_own(tracking->sandbox, tracking->group->descriptors, tracking->point->fd);
    if (entry)
        entry->close_on_exec = tracking->event.args[1] & FD_CLOEXEC;
    tracking_emit(tracking);
}

void track_pipe(struct tracking *tracking)
{
    struct file pipe = {.kind = FILE_PIPE, .readable = true, .channel = tracking_new_channel(tracking)};
    bool made = tracking->event.result >= 0, close_on_exec = tracking->event.args[2] & O_CLOEXEC;
    if (made)
        descriptor_set(tracking->sandbox, tracking->group, tracking->event.args[0],
                       file_new(tracking->sandbox, &pipe), close_on_exec);
    pipe.readable = false;
    pipe.writable = true;
    tracking_emit_new_file(tracking, made ? tracking->event.args[1] : -1, &pipe, close_on_exec);
}

static void track_special_file(struct tracking *tracking, enum file_kind kind)
{
    tracking_emit_new_file(tracking, tracking->event.result, &(struct file){.kind = kind},
                           tracking->event.args[0] & O_CLOEXEC);
}

void track_eventfd(struct tracking *tracking)
{
    track_special_file(tracking, FILE_EVENT);
}

void track_signalfd(struct tracking *tracking)
{
    track_special_file(tracking, FILE_SIGNAL);
}

void track_timerfd(struct tracking *tracking)
{
    track_special_file(tracking, FILE_TIMER);
}

void track_inotify(struct tracking *tracking)
{
    track_special_file(tracking, FILE_INOTIFY);
}

void track_chdir(struct tracking *tracking)
{
    char room[PATH_LIMIT];
    struct event *event = &tracking->event;
    event->path = tracking_path(tracking, room);
    if (event->result >= 0 && event->type == EVT_CHROOT) {
        group_set_flags(tracking->sandbox, tracking->group, str_is(event->path, "/") ? 0 : GROUP_CHROOTED, 0);
    } else if (event->result >= 0) {
        struct process moved = *tracking->group->process;
        moved.cwd = event->traits & EVENT_UNRESOLVED ? STR_NONE : event->path;
        group_revise(tracking->sandbox, tracking->group, &moved);
    }
    tracking_emit(tracking);
}
