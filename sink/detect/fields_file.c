/* fd.*: the descriptor that a call made or used. */
#include "base/path.h"
#include "detect/operand.h"

bool event_type_has_file(unsigned type)
{
    return (type >= EVT_OPEN && type <= EVT_PWRITEV2) || (type >= EVT_SOCKET && type <= EVT_MMAP) ||
           (type >= EVT_EVENTFD && type <= EVT_INOTIFY_RM_WATCH);
}

static bool is_failed_open(const struct event *event)
{
    return event->type == EVT_OPEN && event->result < 0;
}

static bool get_number(struct lookup *lookup)
{
    return yield_number(lookup, lookup->event->fd);
}

static bool get_type(struct lookup *lookup)
{
    enum file_kind kind = lookup->event->file->kind;
    return kind && !is_failed_open(lookup->event) && yield_text(lookup, str_of(file_kind_names[kind]));
}

static bool get_type_character(struct lookup *lookup)
{
    static const char characters[] = "ofd46upesitnmo";
    _Static_assert(sizeof characters - 1 == FILE_KIND_COUNT, "one for each kind");
    return yield_text(
        lookup, (struct str){&characters[is_failed_open(lookup->event) ? 0 : lookup->event->file->kind], 1});
}

static bool get_types(struct lookup *lookup)
{
    const struct group *group = group_find(lookup->event->sandbox, lookup->process->pid);
    unsigned kinds = 0;
    for (uint32_t i = 0; group && i < group->descriptors->count; i++)
        if (!lookup->operand->arg.ptr || group->descriptors->entries[i].fd == lookup->operand->index)
            kinds |= 1u << group->descriptors->entries[i].file->kind;
    for (size_t kind = FILE_REGULAR, skip = lookup->item; kind < FILE_KIND_COUNT; kind++)
        if (kinds >> kind & 1 && skip-- == 0)
            return yield_text(lookup, str_of(file_kind_names[kind]));
    return false;
}

static bool get_name(struct lookup *lookup)
{
    const struct file *file = lookup->event->file;
    if (!file_is_ip(file))
        return yield_text(lookup, file->name.ptr       ? file->name
                                  : file->resolved.ptr ? file->resolved
                                                       : STR(""));
    struct buf name = {0};
    file_add_name(&name, file);
    return yield_buf(lookup, &name);
}

static bool get_raw_name(struct lookup *lookup)
{
    struct str typed = lookup->event->typed;
    if (!typed.ptr)
        return get_name(lookup);
    if (!str_contains(typed, STR("//")))
        return yield_text(lookup, typed);
    struct buf merged = {0};
    for (size_t i = 0; i < typed.len; i++)
        if (!i || typed.ptr[i] != '/' || typed.ptr[i - 1] != '/')
            buf_add_char(&merged, typed.ptr[i]);
    return yield_buf(lookup, &merged);
}

static bool get_directory(struct lookup *lookup)
{
    const struct file *file = lookup->event->file;
    return yield_text(lookup, file->kind == FILE_DIRECTORY ? file->name
                              : file->kind == FILE_REGULAR ? path_directory(file->name)
                                                           : STR_NONE);
}

static bool get_file_name(struct lookup *lookup)
{
    const struct event *event = lookup->event;
    return event->file->kind == FILE_REGULAR && event->fd >= 0 &&
           yield_text(lookup, path_basename(event->file->name));
}

static bool get_in_container(struct lookup *lookup)
{
    if (!lookup->process || !(lookup->which ? get_directory(lookup) : get_name(lookup)))
        return false;
    return yield_text(lookup, arena_printf(lookup->scratch, "%.*s:%.*s",
                                           STR_ARG(str_head(lookup->process->container->id, 12)),
                                           STR_ARG(lookup->result.text)));
}

enum end { CLIENT, SERVER, LOCAL, REMOTE, EITHER };

static const struct endpoint *find_end(const struct lookup *lookup)
{
    const struct file *file = lookup->event->file;
    const struct endpoint *ends[] = {file_client_end(file), file_server_end(file), &file->local,
                                     &file->remote};
    const struct endpoint *end = ends[lookup->which == EITHER ? lookup->item : (size_t)lookup->which];
    return file_is_ip(file) && end->ip.version ? end : NULL;
}

static bool get_ip(struct lookup *lookup)
{
    const struct endpoint *end = find_end(lookup);
    if (end)
        lookup->result.ip = end->ip;
    return end != NULL;
}

static bool get_port(struct lookup *lookup)
{
    const struct endpoint *end = find_end(lookup);
    return end && yield_number(lookup, end->port);
}

static bool get_port_text(struct lookup *lookup)
{
    const struct endpoint *end = find_end(lookup);
    return end && yield_text(lookup, arena_printf(lookup->scratch, "%u", end->port));
}

static bool get_transport(struct lookup *lookup)
{
    return yield_text(lookup, str_of(transport_names[lookup->event->file->transport]));
}

static bool get_family(struct lookup *lookup)
{
    const struct file *file = lookup->event->file;
    return yield_text(lookup, file_is_ip(file)          ? STR("ip")
                              : file->kind == FILE_UNIX ? STR("unix")
                                                        : STR_NONE);
}

static bool get_connected(struct lookup *lookup)
{
    return yield_number(lookup, lookup->event->file->connected);
}

static bool get_is_server(struct lookup *lookup)
{
    return yield_number(lookup, lookup->event->file->server);
}

static bool get_name_changed(struct lookup *lookup)
{
    return yield_number(lookup, (lookup->event->traits & EVENT_NAME_CHANGED) != 0);
}

/* clang-format off */
const struct field file_fields[] = {
    {"fd.num", VALUE_NUMBER, OF_FILE, get_number, 0, 0, "the descriptor; -1 for a failed open"},
    {"fd.type", VALUE_TEXT, OF_FILE, get_type, 0, 0, "file, directory, ipv4, ipv6, unix, pipe and so on"},
    {"fd.typechar", VALUE_TEXT, OF_FILE, get_type_character, 0, 0, "f, d, 4, 6, u, p and so on"},
    {"fd.types", VALUE_TEXT, OF_PROCESS, get_types, 0, FIELD_LIST | FIELD_INDEXED | FIELD_NOT_STORED,
     "the types of the process's descriptors, or of one"},
    {"fd.name", VALUE_TEXT, OF_FILE, get_name, 0, 0, "the path as opened, made absolute; a socket's ends"},
    {"fd.nameraw", VALUE_TEXT, OF_FILE, get_raw_name, 0, 0, "the path as it was passed"},
    {"fd.directory", VALUE_TEXT, OF_FILE, get_directory, 0, 0, "fd.name up to its last slash"},
    {"fd.filename", VALUE_TEXT, OF_FILE, get_file_name, 0, 0, "fd.name after its last slash"},
    {"fd.containername", VALUE_TEXT, OF_FILE, get_in_container, 0, 0, "container.id:fd.name"},
    {"fd.containerdirectory", VALUE_TEXT, OF_FILE, get_in_container, 1, 0, "container.id:fd.directory"},
    {"fd.ip", VALUE_IP, OF_FILE, get_ip, EITHER, FIELD_ENDS, "the address at either end"},
    {"fd.cip", VALUE_IP, OF_FILE, get_ip, CLIENT, 0, "the client's; not reported for a connect"},
    {"fd.sip", VALUE_IP, OF_FILE, get_ip, SERVER, 0, "the server's"},
    {"fd.lip", VALUE_IP, OF_FILE, get_ip, LOCAL, 0, "the local one"},
    {"fd.rip", VALUE_IP, OF_FILE, get_ip, REMOTE, 0, "the remote one"},
    {"fd.net", VALUE_NET, OF_FILE, get_ip, EITHER, FIELD_ENDS, "fd.ip, compared with networks"},
    {"fd.cnet", VALUE_NET, OF_FILE, get_ip, CLIENT, 0, "likewise fd.cip"},
    {"fd.snet", VALUE_NET, OF_FILE, get_ip, SERVER, 0, "likewise fd.sip"},
    {"fd.lnet", VALUE_NET, OF_FILE, get_ip, LOCAL, 0, "likewise fd.lip"},
    {"fd.rnet", VALUE_NET, OF_FILE, get_ip, REMOTE, 0, "likewise fd.rip"},
    {"fd.cip.name", VALUE_TEXT, OF_FILE, get_ip, CLIENT, FIELD_HOST_NAME, "fd.cip, compared with host names"},
    {"fd.sip.name", VALUE_TEXT, OF_FILE, get_ip, SERVER, FIELD_HOST_NAME, "likewise fd.sip"},
    {"fd.lip.name", VALUE_TEXT, OF_FILE, get_ip, LOCAL, FIELD_HOST_NAME, "likewise fd.lip"},
    {"fd.rip.name", VALUE_TEXT, OF_FILE, get_ip, REMOTE, FIELD_HOST_NAME, "likewise fd.rip"},
    {"fd.port", VALUE_PORT, OF_FILE, get_port, EITHER, FIELD_ENDS, "the port at either end"},
    {"fd.cport", VALUE_PORT, OF_FILE, get_port, CLIENT, 0, "the client's"},
    {"fd.sport", VALUE_PORT, OF_FILE, get_port, SERVER, 0, "the server's"},
    {"fd.lport", VALUE_PORT, OF_FILE, get_port, LOCAL, 0, "the local one"},
    {"fd.rport", VALUE_PORT, OF_FILE, get_port, REMOTE, 0, "the remote one"},
    {"fd.proto", VALUE_TEXT, OF_FILE, get_port_text, EITHER, FIELD_ENDS, "fd.port as text"},
    {"fd.cproto", VALUE_TEXT, OF_FILE, get_port_text, CLIENT, 0, "likewise fd.cport"},
    {"fd.sproto", VALUE_TEXT, OF_FILE, get_port_text, SERVER, 0, "likewise fd.sport"},
    {"fd.lproto", VALUE_TEXT, OF_FILE, get_port_text, LOCAL, 0, "likewise fd.lport"},
    {"fd.rproto", VALUE_TEXT, OF_FILE, get_port_text, REMOTE, 0, "likewise fd.rport"},
    {"fd.l4proto", VALUE_TEXT, OF_FILE, get_transport, 0, 0, "tcp, udp, icmp, raw or <NA>"},
    {"fd.sockfamily", VALUE_TEXT, OF_FILE, get_family, 0, 0, "ip or unix"},
    {"fd.connected", VALUE_BOOL, OF_FILE, get_connected, 0, FIELD_RESULT, "the socket has been connected or accepted"},
    {"fd.is_server", VALUE_BOOL, OF_FILE, get_is_server, 0, 0, "this is the listening side"},
    {"fd.name_changed", VALUE_BOOL, OF_FILE, get_name_changed, 0, 0, "this call gave the socket an address"},
    {0},
};
/* clang-format on */
