/* Points about files and descriptors. */
#include <fcntl.h>

#include "track/call.h"

/* The one open flag that matters here and differs by architecture. */
static int64_t directory_flag(const struct sandbox *sandbox)
{
    return sandbox->arch == ARCH_ARM64 ? 040000 : 0200000;
}

struct str call_path(struct call *call, char room[static PATH_LIMIT])
{
    const struct point *point = call->point;
    bool uses_cwd = point->type == EVT_OPEN || point->type == EVT_CREAT || point->type == EVT_EXECVE ||
                    point->type == EVT_CHDIR || !point->has_fd || point->fd == AT_FDCWD;
    struct str folder = uses_cwd ? call->group->process->cwd : file_tidy_report(point->fd_path);
    if (!uses_cwd && !point->fd_path.len) {
        const struct descriptor *entry = descriptor_find(call->group->descriptors, point->fd);
        folder = entry ? entry->file->name : STR_NONE;
    }
    call->event.typed = str_head(point->path, PATH_LIMIT);
    struct str path = path_resolve(folder, point->path, room);
    if (!path.ptr)
        call->event.traits |= EVENT_UNRESOLVED;
    return path.ptr ? path : call->event.typed;
}

bool open_flags_disclose(int64_t flags)
{
    return (flags & O_ACCMODE) != O_WRONLY && !(flags & (O_PATH | O_TRUNC)) &&
           (flags & (O_CREAT | O_EXCL)) != (O_CREAT | O_EXCL);
}

void call_emit_new_file(struct call *call, int64_t fd, struct file *model, bool close_on_exec)
{
    struct descriptor *entry = fd >= 0 ? descriptor_set(call->sandbox, call->group, fd,
                                                        file_new(call->sandbox, model), close_on_exec)
                                       : NULL;
    call->event.fd = entry ? entry->fd : (int32_t)MIN(MAX(fd, -1), INT32_MAX);
    call->event.file = entry ? entry->file : model;
    call_emit(call);
}

/* Perl, whatever script it runs, opens /etc/shadow through libc straight after /etc/passwd. */
static void note_account_lookup(struct call *call, struct str path, int64_t flags)
{
    struct group *group = call->group;
    if (group->opened_passwd_last && group->has_libcrypt && flags & O_CLOEXEC &&
        str_equal(path, STR("/etc/shadow")))
        call->event.traits |= EVENT_ACCOUNT_LOOKUP;
    group->opened_passwd_last = flags & O_CLOEXEC && str_equal(path, STR("/etc/passwd"));
    if (!group->has_libcrypt && flags & O_CLOEXEC)
        group->has_libcrypt = str_starts(path_basename(path), STR("libcrypt.so"));
}

void track_open(struct call *call)
{
    char room[PATH_LIMIT];
    struct event *event = &call->event;
    if (event->type == EVT_CREAT)
        event->args[0] = O_WRONLY | O_CREAT | O_TRUNC;
    int64_t flags = event->args[0];
    bool directory = flags & directory_flag(call->sandbox), succeeded = event->result >= 0;
    struct file file = {.kind = directory && succeeded ? FILE_DIRECTORY : FILE_REGULAR,
                        .name = call_path(call, room),
                        .readable = !directory && open_flags_disclose(flags),
                        .opened = true};
    if (succeeded) {
        file.revealed = file.readable && !(event->traits & EVENT_UNRESOLVED) && !call->group->chrooted;
        event->traits |= file.revealed ? EVENT_READS_FILE : 0;
        note_account_lookup(call, file.name, flags);
    }
    call_emit_new_file(call, event->result, &file, flags & O_CLOEXEC);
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

struct descriptor *call_descriptor(struct call *call, int64_t fd)
{
    struct group *group = call->group;
    struct descriptor *entry = descriptor_find(group->descriptors, fd);
    struct str reported = file_tidy_report(call->point->fd_path);
    if (reported.ptr && !(entry && accept_report(call->sandbox, entry->file, reported))) {
        struct file file = file_from_report(reported);
        /* Perhaps it was renamed, or its open could not be encoded. */
        file.readable = entry ? entry->file->readable : group->lost_readable_open;
        entry = descriptor_set(call->sandbox, group, fd, file_new(call->sandbox, &file),
                               entry && entry->close_on_exec);
    }
    call->event.fd = (int32_t)fd;
    call->event.file = entry ? entry->file : NULL;
    if (!entry)
        return NULL;

    struct file *file = entry->file;
    bool reads =
        (event_type_is_read(call->event.type) || call->event.type == EVT_MMAP) && call->event.result >= 0;
    if (!file->revealed && file->kind == FILE_REGULAR && file->resolved.ptr &&
        (file->readable || (reads && !file->opened))) {
        file->revealed = true;
        call->event.traits |= EVENT_READS_FILE;
    }
    return entry;
}

void track_close(struct call *call)
{
    struct descriptor *entry = call_descriptor(call, call->point->fd);
    call_emit(call);
    if (entry)
        descriptor_close(call->sandbox, call->group->descriptors, entry);
}

void track_use(struct call *call)
{
    struct descriptor *entry = call->point->fd >= 0 ? call_descriptor(call, call->point->fd) : NULL;
    if (entry && event_type_is_io(call->event.type))
        call->event.row = event_type_is_read(call->event.type) ? &entry->read_row : &entry->write_row;
    call_emit(call);
}

static void duplicate(struct call *call, bool close_on_exec)
{
    struct descriptor *old = call_descriptor(call, call->point->fd), *replaced;
    int64_t fd = call->event.result;
    if (fd >= 0 && fd != call->point->fd) {
        if (old) {
            old->file->refs++;
            if (descriptor_set(call->sandbox, call->group, fd, old->file, close_on_exec))
                call->event.fd = (int32_t)fd;
        } else if ((replaced = descriptor_find(call->group->descriptors, fd))) {
            descriptor_close(call->sandbox, call->group->descriptors, replaced);
        }
    }
    call_emit(call);
}

void track_dup(struct call *call)
{
    duplicate(call, call->event.args[1] & O_CLOEXEC);
}

void track_fcntl(struct call *call)
{
    int64_t command = call->event.args[0];
    if (command == F_DUPFD || command == F_DUPFD_CLOEXEC) {
        duplicate(call, command == F_DUPFD_CLOEXEC);
        return;
    }
    struct descriptor *entry = call_descriptor(call, call->point->fd);
    if (entry && command == F_SETFD && call->event.result >= 0)
        entry->close_on_exec = call->event.args[1] & FD_CLOEXEC;
    call_emit(call);
}

void track_pipe(struct call *call)
{
    struct file pipe = {.kind = FILE_PIPE};
    bool made = call->event.result >= 0, close_on_exec = call->event.args[2] & O_CLOEXEC;
    if (made)
        descriptor_set(call->sandbox, call->group, call->event.args[0], file_new(call->sandbox, &pipe),
                       close_on_exec);
    call_emit_new_file(call, made ? call->event.args[1] : -1, &pipe, close_on_exec);
}

void track_special_file(struct call *call)
{
    unsigned type = call->event.type;
    struct file file = {.kind = type <= EVT_EVENTFD2         ? FILE_EVENT
                                : type <= EVT_SIGNALFD4      ? FILE_SIGNAL
                                : type == EVT_TIMERFD_CREATE ? FILE_TIMER
                                                             : FILE_INOTIFY};
    call_emit_new_file(call, call->event.result, &file, call->event.args[0] & O_CLOEXEC);
}

void track_chdir(struct call *call)
{
    char room[PATH_LIMIT];
    struct event *event = &call->event;
    event->path = call_path(call, room);
    if (event->result >= 0 && event->type == EVT_CHROOT) {
        call->group->chrooted |= !str_is(event->path, "/");
    } else if (event->result >= 0) {
        struct process moved = *call->group->process;
        moved.cwd = event->traits & EVENT_UNRESOLVED ? STR_NONE : event->path;
        group_revise(call->sandbox, call->group, &moved);
    }
    call_emit(call);
}
