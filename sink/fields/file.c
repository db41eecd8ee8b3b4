/* fd.*: the descriptor that a call made or used. */
#include "base/path.h"
#include "fields/field.h"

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
    for (uint32_t i = 0; group && i < group->descriptors->set->count; i++)
        if (!lookup->argument->text.ptr || group->descriptors->set->entries[i].fd == lookup->argument->index)
            kinds |= 1u << group->descriptors->set->entries[i].file->kind;
    for (size_t kind = FILE_REGULAR, skip = lookup->item; kind < FILE_KIND_COUNT; kind++)
        if (kinds >> kind & 1 && skip-- == 0)
            return yield_text(lookup, str_of(file_kind_names[kind]));
    return false;
}

static bool get_name(struct lookup *lookup)
{
    const struct file *file = lookup->event->file;
    if (!file_is_ip(file))
        return yield_text(lookup, str_or(file->name, str_or(file->resolved, STR(""))));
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
    if (file->kind == FILE_DIRECTORY)
        return yield_text(lookup, file->name);
    return file->kind == FILE_REGULAR && yield_text(lookup, path_directory(file->name));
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
    if (file_is_ip(file))
        return yield_text(lookup, STR("ip"));
    return file->kind == FILE_UNIX && yield_text(lookup, STR("unix"));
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
    {.name = "fd.num", .type = VALUE_NUMBER, .subject = OF_FILE, .get = get_number,
     .help = "the descriptor; -1 for a failed open"},
    {.name = "fd.type", .type = VALUE_TEXT, .subject = OF_FILE, .get = get_type,
     .help = "file, directory, ipv4, ipv6, unix, pipe and so on"},
    {.name = "fd.typechar", .type = VALUE_TEXT, .subject = OF_FILE, .get = get_type_character,
     .help = "f, d, 4, 6, u, p and so on"},
    {.name = "fd.types", .type = VALUE_TEXT, .subject = OF_PROCESS, .get = get_types,
     .flags = FIELD_LIST | FIELD_INDEXED | FIELD_NOT_STORED,
     .help = "the types of the process's descriptors, or of one"},
    {.name = "fd.name", .type = VALUE_TEXT, .subject = OF_FILE, .get = get_name, .flags = FIELD_IN_OUTLINE,
     .source = FROM_PATH_OR_ENDS, .exception = EXCEPT_WHAT,
     .help = "the path as opened, made absolute; a socket's ends"},
    {.name = "fd.nameraw", .type = VALUE_TEXT, .subject = OF_FILE, .get = get_raw_name,
     .help = "the path as it was passed"},
    {.name = "fd.directory", .type = VALUE_TEXT, .subject = OF_FILE, .get = get_directory,
     .help = "fd.name up to its last slash"},
    {.name = "fd.filename", .type = VALUE_TEXT, .subject = OF_FILE, .get = get_file_name,
     .help = "fd.name after its last slash"},
    {.name = "fd.containername", .type = VALUE_TEXT, .subject = OF_FILE, .get = get_in_container,
     .help = "container.id:fd.name"},
    {.name = "fd.containerdirectory", .type = VALUE_TEXT, .subject = OF_FILE, .get = get_in_container, .which = 1,
     .help = "container.id:fd.directory"},
    {.name = "fd.ip", .type = VALUE_IP, .subject = OF_FILE, .get = get_ip, .which = EITHER, .flags = FIELD_ENDS,
     .help = "the address at either end"},
    {.name = "fd.cip", .type = VALUE_IP, .subject = OF_FILE, .get = get_ip, .which = CLIENT,
     .help = "the client's; not reported for a connect"},
    {.name = "fd.sip", .type = VALUE_IP, .subject = OF_FILE, .get = get_ip, .which = SERVER,
     .exception = EXCEPT_ADDRESS,
     .help = "the server's"},
    {.name = "fd.lip", .type = VALUE_IP, .subject = OF_FILE, .get = get_ip, .which = LOCAL,
     .help = "the local one"},
    {.name = "fd.rip", .type = VALUE_IP, .subject = OF_FILE, .get = get_ip, .which = REMOTE,
     .help = "the remote one"},
    {.name = "fd.net", .type = VALUE_NET, .subject = OF_FILE, .get = get_ip, .which = EITHER, .flags = FIELD_ENDS,
     .help = "fd.ip, compared with networks"},
    {.name = "fd.cnet", .type = VALUE_NET, .subject = OF_FILE, .get = get_ip, .which = CLIENT,
     .help = "likewise fd.cip"},
    {.name = "fd.snet", .type = VALUE_NET, .subject = OF_FILE, .get = get_ip, .which = SERVER,
     .help = "likewise fd.sip"},
    {.name = "fd.lnet", .type = VALUE_NET, .subject = OF_FILE, .get = get_ip, .which = LOCAL,
     .help = "likewise fd.lip"},
    {.name = "fd.rnet", .type = VALUE_NET, .subject = OF_FILE, .get = get_ip, .which = REMOTE,
     .help = "likewise fd.rip"},
    {.name = "fd.cip.name", .type = VALUE_TEXT, .subject = OF_FILE, .get = get_ip, .which = CLIENT, .flags = FIELD_HOST_NAME,
     .help = "fd.cip, compared with host names; it needs resolve_names"},
    {.name = "fd.sip.name", .type = VALUE_TEXT, .subject = OF_FILE, .get = get_ip, .which = SERVER, .flags = FIELD_PEER_NAME,
     .exception = EXCEPT_HOST,
     .help = "each name that a trusted answer has given fd.sip"},
    {.name = "fd.lip.name", .type = VALUE_TEXT, .subject = OF_FILE, .get = get_ip, .which = LOCAL, .flags = FIELD_HOST_NAME,
     .help = "fd.lip, compared as fd.cip.name is"},
    {.name = "fd.rip.name", .type = VALUE_TEXT, .subject = OF_FILE, .get = get_ip, .which = REMOTE, .flags = FIELD_PEER_NAME,
     .help = "the same as fd.sip.name, for fd.rip"},
    {.name = "fd.port", .type = VALUE_PORT, .subject = OF_FILE, .get = get_port, .which = EITHER, .flags = FIELD_ENDS,
     .help = "the port at either end"},
    {.name = "fd.cport", .type = VALUE_PORT, .subject = OF_FILE, .get = get_port, .which = CLIENT,
     .help = "the client's"},
    {.name = "fd.sport", .type = VALUE_PORT, .subject = OF_FILE, .get = get_port, .which = SERVER,
     .exception = EXCEPT_WHAT,
     .help = "the server's"},
    {.name = "fd.lport", .type = VALUE_PORT, .subject = OF_FILE, .get = get_port, .which = LOCAL,
     .help = "the local one"},
    {.name = "fd.rport", .type = VALUE_PORT, .subject = OF_FILE, .get = get_port, .which = REMOTE,
     .help = "the remote one"},
    {.name = "fd.proto", .type = VALUE_TEXT, .subject = OF_FILE, .get = get_port_text, .which = EITHER, .flags = FIELD_ENDS,
     .help = "fd.port as text"},
    {.name = "fd.cproto", .type = VALUE_TEXT, .subject = OF_FILE, .get = get_port_text, .which = CLIENT,
     .help = "likewise fd.cport"},
    {.name = "fd.sproto", .type = VALUE_TEXT, .subject = OF_FILE, .get = get_port_text, .which = SERVER,
     .help = "likewise fd.sport"},
    {.name = "fd.lproto", .type = VALUE_TEXT, .subject = OF_FILE, .get = get_port_text, .which = LOCAL,
     .help = "likewise fd.lport"},
    {.name = "fd.rproto", .type = VALUE_TEXT, .subject = OF_FILE, .get = get_port_text, .which = REMOTE,
     .help = "likewise fd.rport"},
    {.name = "fd.l4proto", .type = VALUE_TEXT, .subject = OF_FILE, .get = get_transport,
     .help = "tcp, udp, icmp, raw or <NA>"},
    {.name = "fd.sockfamily", .type = VALUE_TEXT, .subject = OF_FILE, .get = get_family,
     .help = "ip or unix"},
    {.name = "fd.connected", .type = VALUE_BOOL, .subject = OF_FILE, .get = get_connected, .flags = FIELD_RESULT,
     .help = "the socket has been connected or accepted"},
    {.name = "fd.is_server", .type = VALUE_BOOL, .subject = OF_FILE, .get = get_is_server,
     .help = "this is the listening side"},
    {.name = "fd.name_changed", .type = VALUE_BOOL, .subject = OF_FILE, .get = get_name_changed,
     .help = "this call gave the socket an address"},
    {0},
};
/* clang-format on */
