#include "track/event.h"

#include <fcntl.h>

const char *const file_kind_names[] = {"unknown", "file",    "directory", "ipv4",     "ipv6",
                                       "unix",    "pipe",    "event",     "signalfd", "inotify",
                                       "timerfd", "netlink", "memfd",     "other"};
const char *const transport_names[] = {"<NA>", "tcp", "udp", "icmp", "raw"};

const char *const anomaly_kind_names[] = {"program",
                                          "parent",
                                          "read",
                                          "write",
                                          "destination",
                                          "listen",
                                          "processes",
                                          "rate",
                                          "rare-program",
                                          "rare-destination",
                                          "unusual-tool",
                                          "hidden-program",
                                          "misplaced-program",
                                          "detached-program",
                                          "disguised-program",
                                          "decoded-program",
                                          "open-listener",
                                          "raw-socket",
                                          "new-root",
                                          "system-write",
                                          "hidden-write",
                                          "many-processes",
                                          "many-ports",
                                          "many-files-replaced"};

static void add_endpoint(struct buf *out, const struct endpoint *end)
{
    if (end->ip.version)
        buf_printf(out, "%s:%u", ip_format(&end->ip).text, end->port);
}

void file_add_name(struct buf *out, const struct file *file)
{
    if (!file_is_ip(file)) {
        buf_add(out, file->name);
        return;
    }
    add_endpoint(out, file_client_end(file));
    buf_puts(out, file->local.ip.version && file->remote.ip.version ? "->" : "");
    add_endpoint(out, file_server_end(file));
}

struct str event_path(const struct event *event)
{
    const struct file *file = event->file;
    if (event->path.ptr || file_is_ip(file))
        return event->path;
    if (file)
        return file->resolved.len && file->kind != FILE_UNIX ? file->resolved : file->name;
    return event_type_is_exec(event->type) && event->process ? event->process->program->path : STR_NONE;
}

struct str event_read_path(const struct event *event)
{
    return event->traits & EVENT_READS_FILE ? str_or(event->listed_path, event_path(event)) : STR_NONE;
}

struct str event_host(const struct event *event)
{
    struct str rest = event->names, first = STR_NONE;
    str_split(&rest, ' ', &first);
    return first;
}

struct str event_peer_names(const struct event *event)
{
    return event->type == EVT_DNS ? STR_NONE : event->names;
}

bool event_opens_for_writing(const struct event *event)
{
    return event_type_is_open(event->type) && (event->args[0] & O_ACCMODE) != O_RDONLY;
}

bool event_is_on_network(const struct event *event)
{
    return file_is_ip(event->file) || event_type_has(event->type, TYPE_ON_NETWORK);
}

const char *event_kind_name(const struct event *event)
{
    uint64_t kind = (uint64_t)event->args[0];
    const char *unknown = "unknown"; /* a later release stored it */
    if (event->type == EVT_GAP)
        return kind < GAP_CAUSE_COUNT ? gap_cause_names[kind] : unknown;
    if (event->type == EVT_VIOLATION)
        return kind < VIOLATION_COUNT ? violation_names[kind] : unknown;
    if (event->type == EVT_ANOMALY)
        return kind < ANOMALY_KIND_COUNT ? anomaly_kind_names[kind] : unknown;
    return NULL;
}

const char *result_name(int64_t result)
{
    if (result >= 0)
        return "SUCCESS";
    const char *name = result > -ERRNO_UNKNOWN ? strerrorname_np((int)-result) : NULL;
    return name ? name : "EUNKNOWN";
}

int exit_status_of(int64_t wait_status)
{
    return (int)(wait_status & 0x7f ? 128 + (wait_status & 0x7f) : wait_status >> 8 & 0xff);
}
