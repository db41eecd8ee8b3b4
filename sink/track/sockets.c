/* Points about sockets. */
#include <netinet/in.h>
#include <sys/un.h>

#include "track/marks.h"
#include "track/network.h"
#include "track/tracking.h"
#include "track/traffic.h"

#define SOCKET_TYPE_MASK 0xf
#define UNIX_PATH_SIZE sizeof(((struct sockaddr_un *)NULL)->sun_path)

struct address {
    enum file_kind kind;
    struct endpoint end;
    struct str path;
};

enum file_kind socket_kind(int64_t family)
{
    static const enum file_kind kinds[] = {
        [AF_UNIX] = FILE_UNIX, [AF_INET] = FILE_IPV4, [AF_INET6] = FILE_IPV6, [AF_NETLINK] = FILE_NETLINK};
    return family >= 0 && family < (int64_t)COUNT(kinds) && kinds[family] ? kinds[family] : FILE_OTHER;
}

static struct str unix_path(const struct tracking *tracking, struct str name, char room[static PATH_LIMIT])
{
    name = str_head(name, UNIX_PATH_SIZE);
    bool abstract = name.len && !name.ptr[0];
    name = str_skip(name, abstract);
    name.len = strnlen(name.ptr, name.len); /* what follows the NUL is rubbish from the caller's stack */
    if (abstract) {
        room[0] = '@';
        memcpy(room + 1, name.ptr, name.len);
        return (struct str){room, name.len + 1};
    }
    struct str path = name.len ? path_resolve(tracking->group->process->cwd, name, room) : STR_NONE;
    return path.ptr ? path : name;
}

/* The kind is FILE_UNKNOWN if the sockaddr is cut short or of another family. */
static struct address parse_address(const struct tracking *tracking, char room[static PATH_LIMIT])
{
    struct str raw = tracking->point->address;
    struct sockaddr_in6 six = {0};
    if (raw.len < sizeof six.sin6_family)
        return (struct address){0};
    memcpy(&six, raw.ptr, MIN(raw.len, sizeof six));
    if (six.sin6_family == AF_UNIX)
        return (struct address){.kind = FILE_UNIX,
                                .path = unix_path(tracking, str_skip(raw, sizeof six.sin6_family), room)};
    bool four = six.sin6_family == AF_INET;
    size_t size = four ? sizeof(struct in_addr) : sizeof(struct in6_addr);
    size_t offset = four ? offsetof(struct sockaddr_in, sin_addr) : offsetof(struct sockaddr_in6, sin6_addr);
    struct str bytes = str_head(str_skip(raw, offset), size);
    if ((!four && six.sin6_family != AF_INET6) || bytes.len != size)
        return (struct address){0};
    struct ip ip = ip_from_bytes(bytes);
    return (struct address){.kind = ip.version == 4 ? FILE_IPV4 : FILE_IPV6,
                            .end = {.ip = ip, .port = ntohs(six.sin6_port)}};
}

static struct file socket_model(const int64_t *args)
{
    struct file file = {.kind = socket_kind(args[0])};
    int64_t type = args[1] & SOCKET_TYPE_MASK;
    if (!file_is_ip(&file))
        return file;
    if (args[2] == IPPROTO_ICMP || args[2] == IPPROTO_ICMPV6)
        file.transport = TRANSPORT_ICMP;
    else if (type == SOCK_STREAM)
        file.transport = TRANSPORT_TCP;
    else
        file.transport = type == SOCK_DGRAM ? TRANSPORT_UDP : TRANSPORT_RAW;
    return file;
}

void track_socket(struct tracking *tracking)
{
    struct file file = socket_model(tracking->event.args);
    bool is_raw = tracking->event.args[0] == AF_PACKET ||
                  (file_is_ip(&file) && (tracking->event.args[1] & SOCKET_TYPE_MASK) == SOCK_RAW);
    if (is_raw && tracking->event.result >= 0)
        network_note_raw_socket(tracking->sandbox);
    tracking_emit_new_file(tracking, tracking->event.result, &file, tracking->event.args[1] & SOCK_CLOEXEC);
}

void track_socketpair(struct tracking *tracking)
{
    const int64_t *args = tracking->event.args;
    struct file file = socket_model(args);
    file.connected = tracking->event.result >= 0;
    file.channel = tracking_new_channel(tracking);
    if (file.connected)
        descriptor_set(tracking->sandbox, tracking->group, args[3], file_new(tracking->sandbox, &file),
                       args[1] & SOCK_CLOEXEC);
    tracking_emit_new_file(tracking, file.connected ? args[4] : -1, &file, args[1] & SOCK_CLOEXEC);
}

/* The call's socket as it would be if the call succeeded. Its text is borrowed. */
static struct file with_address(struct tracking *tracking, bool server, char room[static PATH_LIMIT])
{
    const struct descriptor *entry = tracking_descriptor(tracking, tracking->point->fd);
    struct file file = entry ? *entry->file : (struct file){0};
    struct address address = parse_address(tracking, room);
    file.server = server;
    if (address.kind) {
        file.kind = address.kind;
        file.name = address.path;
        *(server ? &file.local : &file.remote) = address.end;
        tracking->event.traits |= EVENT_NAME_CHANGED;
    }
    return file;
}

/* Every descriptor for a socket shares one file, so that is changed in place. */
static void commit_address(struct tracking *tracking, int32_t fd, const struct file *changed)
{
    const struct descriptor *entry = descriptor_find(tracking->group->descriptors, fd);
    if (!entry || (changed->kind == FILE_UNIX && entry->file->refs == 1)) {
        descriptor_set(tracking->sandbox, tracking->group, fd, file_new(tracking->sandbox, changed),
                       entry && entry->close_on_exec);
        return;
    }
    struct file *file = entry->file;
    file->kind = changed->kind;
    file->local = changed->local;
    file->remote = changed->remote;
    file->server = changed->server;
    file->connected = changed->connected;
}

static void emit_outcome(struct sandbox *sandbox, struct thread *thread, struct event *event)
{
    struct connect_attempt *attempt = &thread->connecting;
    event->type = EVT_CONNECT;
    event->traits |= EVENT_OUTCOME | EVENT_NAME_CHANGED;
    event->process = thread->group->process;
    event->tid = thread->tid;
    event->fd = attempt->fd;
    event->file = attempt->file;
    event->row = &attempt->row;
    network_emit_on_socket(sandbox, event);
    file_unref(sandbox, STEAL(attempt->file));
    sandbox->hanging_connects--;
}

void connect_give_up(struct sandbox *sandbox, struct thread *thread)
{
    if (thread->connecting.file)
        emit_outcome(sandbox, thread, &(struct event){.traits = EVENT_NO_RESULT, .result = -EINPROGRESS});
}

/* The default pack is silent about such a connect, so it must not explain a datagram. */
static bool may_only_sort_addresses(const struct tracking *tracking, const struct file *file)
{
    return file->transport == TRANSPORT_UDP &&
           (!file->remote.port || file->remote.port == UINT16_MAX ||
            marks_test(&tracking->sandbox->marks, &(struct event){.process = tracking->group->process},
                       lasting_hash(STR("sorts_addresses")), ON_PROCESS));
}

void track_connect(struct tracking *tracking)
{
    char room[PATH_LIMIT];
    struct connect_attempt *attempt = &tracking->thread->connecting;
    struct event *event = &tracking->event;
    struct file file = with_address(tracking, false, room);
    if (!tracking->point->is_exit) {
        connect_give_up(tracking->sandbox, tracking->thread);
        if (!may_only_sort_addresses(tracking, &file))
            traffic_note_connect(tracking->sandbox, &file.remote);
        *attempt = (struct connect_attempt){
            .file = file_new(tracking->sandbox, &file), .fd = event->fd, .time = tracking->sandbox->now};
        tracking->sandbox->hanging_connects += attempt->file != NULL;
        event->traits |= EVENT_NO_RESULT | EVENT_ATTEMPT;
        event->result = -EINPROGRESS;
        event->file = &file;
        event->row = &attempt->row;
        tracking_emit(tracking);
        return;
    }
    bool entered = attempt->time && attempt->fd == event->fd;
    file.connected = event->result >= 0 || event->result == -EINPROGRESS;
    if (entered && attempt->file) {
        attempt->file->connected = file.connected;
        emit_outcome(tracking->sandbox, tracking->thread, event);
    } else {
        /* If it was given up on, rules have seen it, and only the store is left to tell. */
        event->traits |= entered ? EVENT_ATTEMPT | EVENT_OUTCOME : 0;
        event->row = entered ? &attempt->row : NULL;
        event->file = &file;
        tracking_emit(tracking);
    }
    attempt->time = attempt->file ? attempt->time : 0;
    if (file.connected)
        commit_address(tracking, tracking->point->fd, &file);
}

void track_bind(struct tracking *tracking)
{
    char room[PATH_LIMIT];
    struct file file = with_address(tracking, true, room);
    tracking->event.file = &file;
    tracking_emit(tracking);
    if (tracking->event.result >= 0)
        commit_address(tracking, tracking->point->fd, &file);
}

void track_listen(struct tracking *tracking)
{
    char room[PATH_LIMIT];
    const struct descriptor *entry = tracking_descriptor(tracking, (int32_t)tracking->event.args[0]);
    struct address address = parse_address(tracking, room);
    if (entry && tracking->event.result >= 0) {
        entry->file->server = true;
        if (address.end.ip.version) {
            entry->file->kind = address.kind;
            entry->file->local = address.end;
        }
    }
    tracking_emit(tracking);
}

void track_accept(struct tracking *tracking)
{
    char room[PATH_LIMIT];
    const struct descriptor *listener = tracking_descriptor(tracking, tracking->point->fd);
    struct file file = listener ? *listener->file : (struct file){0};
    struct address peer = parse_address(tracking, room);
    file.resolved = STR_NONE;
    file.server = true;
    file.connected = tracking->event.result >= 0;
    if (file.connected && peer.kind) {
        file.kind = peer.kind;
        file.remote = peer.end;
    }
    tracking_emit_new_file(tracking, tracking->event.result, &file, tracking->event.args[0] & SOCK_CLOEXEC);
}
