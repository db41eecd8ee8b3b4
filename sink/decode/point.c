#include "decode/point.h"

#include <endian.h>
#include <pthread.h>

#include "base/units.h"
#include "decode/skim.h"
#include "points.pb-c.h"

#define ERRNO_LIMIT 4095

struct packet_header {
    uint16_t size, type;
    uint32_t dropped;
};

/* Members that mean the same in every message are found by name. `args` names the rest. */
static const struct message {
    const ProtobufCMessageDescriptor *descriptor;
    enum point_kind kind;

    const char *args[POINT_ARGS];
} messages[] = {
#define SYSCALL(name) .descriptor = &wire__##name##__descriptor, .kind = POINT_SYSCALL
    /* Its second number is when the process was made. */
    [1] = {.descriptor = &wire__start__descriptor, .kind = POINT_START, .args = {"terminal"}},
    [2] = {.descriptor = &wire__clone_info__descriptor,
           .kind = POINT_CLONE,
           .args = {"flags", "created_thread_id", "created_thread_group_id"}},
    [3] = {.descriptor = &wire__execve_info__descriptor, .kind = POINT_EXEC},
    [4] = {.descriptor = &wire__exit_notify_parent_info__descriptor,
           .kind = POINT_PROCESS_EXIT,
           .args = {"exit_status"}},
    [5] = {.descriptor = &wire__task_exit__descriptor, .kind = POINT_THREAD_EXIT, .args = {"exit_status"}},
    [6] = {.descriptor = &wire__syscall__descriptor,
           .kind = POINT_RAW,
           .args = {"arg1", "arg2", "arg3", "arg4", "arg5", "arg6"}},
    [7] = {SYSCALL(open), .args = {"flags", "mode"}},
    [8] = {SYSCALL(close)},
    [9] = {SYSCALL(read), .args = {"count", "offset"}},
    [10] = {SYSCALL(connect)},
    [11] = {SYSCALL(execve), .args = {"flags"}},
    [12] = {SYSCALL(socket), .args = {"domain", "type", "protocol"}},
    [13] = {SYSCALL(chdir)},
    [14] = {SYSCALL(setid), .args = {"id"}},
    [15] = {SYSCALL(setresid), .args = {"rid", "eid", "sid"}},
    [16] = {SYSCALL(prlimit), .args = {"pid", "resource"}},
    [17] = {SYSCALL(pipe), .args = {"reader", "writer", "flags"}},
    [18] = {SYSCALL(fcntl), .args = {"cmd", "args"}},
    [19] = {SYSCALL(dup), .args = {"old_fd", "flags"}},
    [20] = {SYSCALL(signalfd), .args = {"flags", "sigset"}},
    [21] = {SYSCALL(chroot)},
    [22] = {SYSCALL(eventfd), .args = {"flags", "val"}},
    [23] = {SYSCALL(clone), .args = {"flags"}},
    [24] = {SYSCALL(bind)},
    [25] = {SYSCALL(accept), .args = {"flags"}},
    [26] = {SYSCALL(timerfd_create), .args = {"flags", "clock_id"}},
    [27] = {SYSCALL(timerfd_set_time), .args = {"flags"}},
    [28] = {SYSCALL(timerfd_get_time)},
    [29] = {SYSCALL(fork)},
    [30] = {SYSCALL(inotify_init), .args = {"flags"}},
    [31] = {SYSCALL(inotify_add_watch), .args = {"mask"}},
    [32] = {SYSCALL(inotify_rm_watch), .args = {"wd"}},
    [33] = {SYSCALL(socket_pair), .args = {"domain", "type", "protocol", "socket1", "socket2"}},
    [34] = {SYSCALL(write), .args = {"count", "offset"}},
    [35] = {.descriptor = &wire__mmap_info__descriptor, .kind = POINT_IGNORED},
    [36] = {SYSCALL(mmap), .args = {"prot", "flags", "length"}},
    [37] = {SYSCALL(listen), .args = {"fd", "backlog"}},
    [38] = {SYSCALL(ptrace), .args = {"request", "pid"}},
#undef SYSCALL
};

typedef const ProtobufCFieldDescriptor *member;

static struct layout {
    member context, exit, sysno, fd, fd_path, path, address, argv, env, args[POINT_ARGS];
} layouts[COUNT(messages)];
static pthread_once_t laid_out = PTHREAD_ONCE_INIT;

/* `names` are alternatives, separated by spaces. */
static member find_member(const struct message *message, const char *names)
{
    for (struct str rest = str_of(names), name; str_split(&rest, ' ', &name);)
        for (unsigned i = 0; i < message->descriptor->n_fields; i++)
            if (str_is(name, message->descriptor->fields[i].name))
                return &message->descriptor->fields[i];
    return NULL;
}

static void lay_out(void)
{
    for (size_t type = 1; type < COUNT(messages); type++) {
        const struct message *message = &messages[type];
        layouts[type] = (struct layout){
            .context = find_member(message, "context_data"),
            .exit = find_member(message, "exit"),
            .sysno = find_member(message, "sysno"),
            .fd = find_member(message, "fd old_fd"),
            .fd_path = find_member(message, "fd_path"),
            .path = find_member(message, "pathname binary_path cwd"),
            .address = find_member(message, "address"),
            .argv = find_member(message, message->kind == POINT_START ? "args" : "argv"),
            .env = find_member(message, "env envv"),
        };
        for (size_t i = 0; i < POINT_ARGS; i++)
            layouts[type].args[i] = find_member(message, message->args[i]);
    }
}

#define AT(type, message, offset) (*(type *)(void *)((char *)(message) + (offset)))

static int64_t number_at(ProtobufCMessage *message, member field)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_INT32:
    case PROTOBUF_C_TYPE_BOOL:
        return AT(int32_t, message, field->offset);
    case PROTOBUF_C_TYPE_UINT32:
        return AT(uint32_t, message, field->offset);
    default:
        return AT(int64_t, message, field->offset);
    }
}

static struct str text_of(ProtobufCBinaryData bytes)
{
    return (struct str){bytes.len ? (const char *)bytes.data : "", bytes.len};
}

static struct str text_at(ProtobufCMessage *message, member field)
{
    return field ? text_of(AT(ProtobufCBinaryData, message, field->offset)) : STR_NONE;
}

static int list_at(ProtobufCMessage *message, member field, struct arena *arena, struct str_list *ret)
{
    size_t count = field ? AT(size_t, message, field->quantifier_offset) : 0;
    struct str *items = count ? ARENA_NEW(arena, struct str, count) : NULL;
    if (count && !items)
        return -EBADMSG;
    for (size_t i = 0; i < count; i++)
        items[i] = text_of(AT(ProtobufCBinaryData *, message, field->offset)[i]);
    *ret = (struct str_list){items, count};
    return 0;
}

static void read_context(const Wire__ContextData *context, struct point *point)
{
    static const Wire__ContextData absent = WIRE__CONTEXT_DATA__INIT;
    context = context ? context : &absent;
    point->time = context->time_ns;
    point->tid = context->thread_id ? context->thread_id : context->thread_group_id;
    point->pid = context->thread_group_id ? context->thread_group_id : context->thread_id;
    point->ppid = context->parent_thread_group_id;
    point->container = text_of(context->container_id);
    point->has_credentials = context->credentials != NULL;
    point->uid = context->credentials ? context->credentials->effective_uid : 0;
    point->gid = context->credentials ? context->credentials->effective_gid : 0;
}

static void read_start(const Wire__Start *start, struct point *point)
{
    if (start->id.len)
        point->container = text_of(start->id);
    point->args[1] = start->context_data ? start->context_data->thread_group_start_time_ns : 0;
}

static struct stdio_facts stdio_facts_of(const Wire__FdInfo *info)
{
    const Wire__SocketInfo *socket = info ? info->socket : NULL;
    const Wire__SocketIp *peer = socket ? socket->remote : NULL;
    return (struct stdio_facts){
        .path = info ? text_of(info->path) : STR_NONE,
        .family = socket ? socket->family : 0,
        .peer_ip = peer ? text_of(peer->ip) : STR_NONE,
        .peer_port = peer ? be16toh((uint16_t)peer->port) : 0, /* gVisor leaves it in network order */
    };
}

static int read_exec(const Wire__ExecveInfo *info, struct arena *arena, struct point *point)
{
    struct exec_facts *facts = arena_alloc(arena, sizeof *facts);
    if (!facts)
        return -EBADMSG;
    const Wire__Timespec *ctime = info->binary_ctime;
    *facts = (struct exec_facts){
        .typed_path = text_of(info->execfn),
        .sha256 = text_of(info->binary_sha256),
        .has_layers = info->binary_ino || info->binary_overlayfs_upper || info->binary_overlayfs_lower,
        .upper_layer = info->binary_overlayfs_upper,
        .lower_layer = info->binary_overlayfs_lower,
        .inode = (int64_t)info->binary_ino,
        .ctime = ctime ? (int64_t)((uint64_t)ctime->sec * SECOND + (uint64_t)ctime->nsec) : 0,
        .stdio = {stdio_facts_of(info->stdin), stdio_facts_of(info->stdout), stdio_facts_of(info->stderr)},
    };
    point->exec = facts;
    return 0;
}

/* A recording may come from another architecture; its first named point gives that away. */
static unsigned syscall_type(unsigned message, uint64_t sysno, enum arch *arch)
{
    enum arch candidates[] = {*arch, *arch == ARCH_ARM64 ? ARCH_X86_64 : ARCH_ARM64};
    for (size_t i = 0; i < COUNT(candidates); i++) {
        unsigned type = event_type_of_sysno(sysno, candidates[i]);
        if (messages[message].kind == POINT_RAW || event_types[type].message == message) {
            *arch = candidates[i];
            return type;
        }
    }
    for (unsigned type = 0; type < event_type_count(); type++)
        if (event_types[type].message == message)
            return type;
    return EVT_UNKNOWN;
}

static void *allocate(void *arena, size_t size)
{
    return arena_alloc(arena, size);
}

static void release(void *arena, void *memory)
{
}

static int read_header(struct str packet, struct packet_header *header)
{
    if (packet.len < sizeof *header)
        return -EBADMSG;
    memcpy(header, packet.ptr, sizeof *header);
    *header = (struct packet_header){
        .size = le16toh(header->size), .type = le16toh(header->type), .dropped = le32toh(header->dropped)};
    return header->size < sizeof *header || header->size > packet.len ? -EBADMSG : 0;
}

/* Yields NULL for a message type that we do not know. */
static int unpack(struct str packet, struct arena *arena, struct packet_header *header,
                  ProtobufCMessage **ret)
{
    TRY(read_header(packet, header));
    *ret = NULL;
    if (header->type == 0 || header->type >= COUNT(messages))
        return 0;
    pthread_once(&laid_out, lay_out);
    *ret = protobuf_c_message_unpack(
        messages[header->type].descriptor,
        &(ProtobufCAllocator){.alloc = allocate, .free = release, .allocator_data = arena},
        packet.len - header->size, (const uint8_t *)packet.ptr + header->size);
    return *ret ? 0 : -EBADMSG;
}

int point_unpack(struct str packet, struct arena *arena, enum arch *arch, struct point *ret)
{
    struct packet_header header;
    ProtobufCMessage *body;
    TRY(unpack(packet, arena, &header, &body));
    ret->kind = body ? messages[header.type].kind : POINT_IGNORED;
    ret->dropped = header.dropped;
    ret->exec = NULL;
    if (ret->kind == POINT_IGNORED) {
        read_context(NULL, ret);
        return 0;
    }
    const struct layout *layout = &layouts[header.type];
    const Wire__Exit *exit = layout->exit ? AT(Wire__Exit *, body, layout->exit->offset) : NULL;
    read_context(AT(Wire__ContextData *, body, layout->context->offset), ret);
    ret->is_exit = exit != NULL;
    ret->result = exit ? exit->result : 0;
    if (exit && exit->errorno)
        ret->result = -(int64_t)MIN((uint64_t)exit->errorno, ERRNO_LIMIT);
    ret->type = layout->sysno ? syscall_type(header.type, (uint64_t)number_at(body, layout->sysno), arch)
                              : EVT_UNKNOWN;
    ret->has_fd = layout->fd != NULL;
    ret->fd = layout->fd ? (int32_t)number_at(body, layout->fd) : -1;
    ret->fd_path = text_at(body, layout->fd_path);
    ret->path = text_at(body, layout->path);
    ret->address = text_at(body, layout->address);
    for (size_t i = 0; i < POINT_ARGS; i++)
        ret->args[i] = layout->args[i] ? number_at(body, layout->args[i]) : 0;
    TRY(list_at(body, layout->argv, arena, &ret->argv));
    TRY(list_at(body, layout->env, arena, &ret->env));
    if (ret->kind == POINT_START)
        read_start((Wire__Start *)body, ret);
    return ret->kind == POINT_EXEC ? read_exec((Wire__ExecveInfo *)body, arena, ret) : 0;
}

int point_decode(struct str packet, struct arena *arena, enum arch *arch, struct point *ret)
{
    struct packet_header header;
    uint64_t sysno;
    TRY(read_header(packet, &header));
    if (!skim(header.type, str_skip(packet, header.size), ret, &sysno))
        return point_unpack(packet, arena, arch, ret);
    ret->dropped = header.dropped;
    ret->type = syscall_type(header.type, sysno, arch);
    return 0;
}

int point_strip_environment(struct str packet, struct arena *arena, struct buf *out)
{
    struct packet_header header;
    ProtobufCMessage *body;
    if (unpack(packet, arena, &header, &body) < 0 || !body || !layouts[header.type].env) {
        buf_add(out, packet);
    } else {
        AT(size_t, body, layouts[header.type].env->quantifier_offset) = 0;
        buf_add(out, str_head(packet, header.size));
        uint8_t *room = buf_extend(out, protobuf_c_message_get_packed_size(body));
        if (room)
            protobuf_c_message_pack(body, room);
    }
    return out->failed ? -ENOMEM : 0;
}
