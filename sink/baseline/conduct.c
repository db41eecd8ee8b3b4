/* Programs, sockets and processes. */
#include "baseline/conduct.h"

#include <ctype.h>
#include <stdio.h>
#include <sys/socket.h>

#include "track/command_line.h"

#define MANY_PROCESSES 64
#define MANY_PORTS 20
#define PORTS_KEPT 256
#define DETACHED_KEPT 64
/* gVisor hands out ports from here up. */
#define FIRST_EPHEMERAL_PORT 16000

/* A job starts what it is working on with nohup, or in a new session so that it can end it whole. */
enum detachment { DETACHED_AS_JOBS_ARE = 1, DETACHED_FOR_GOOD };

void behaviours_add(struct behaviours *behaviours, enum anomaly_kind kind, struct str name, struct str value)
{
    if (behaviours->count < BEHAVIOURS_PER_EVENT)
        behaviours->items[behaviours->count++] =
            (struct behaviour){.kind = kind, .name = name, .value = value};
}

struct str conduct_hidden_part(const struct reserved *reserved, struct str path)
{
    if (str_contains(path, STR("/.")))
        for (struct str part; str_split(&path, '/', &part);)
            if (str_starts(part, STR(".")) && !reserved_fits(reserved, RESERVED_USUAL_HIDDEN_NAMES, part))
                return part;
    return STR_NONE;
}

struct str conduct_program_name(struct str path)
{
    struct str name = path_basename(path);
    while (name.len > 1 && (isdigit((unsigned char)name.ptr[name.len - 1]) || str_ends(name, STR(".")) ||
                            str_ends(name, STR("-"))))
        name.len--;
    return name;
}

/* As script_of, and missing for a program that is no interpreter. */
static struct str script_run(const struct event *event, char room[static PATH_LIMIT])
{
    const struct reserved *reserved = event->sandbox->reserved;
    struct str name = event->process->program->name;
    return reserved_fits(reserved, RESERVED_INTERPRETERS, name) ||
                   reserved_fits(reserved, RESERVED_SHELLS, name)
               ? script_of(reserved, event->process, room)
               : STR_NONE;
}

/* A script has its interpreter's argv[0], a login shell has a dash, and one shell may pass for another. */
static bool has_false_name(const struct event *event)
{
    const struct program *program = event->process->program;
    const struct reserved *reserved = event->sandbox->reserved;
    struct str claimed = path_basename(program->argv0);
    return claimed.len && program->name.len && !str_contains(claimed, conduct_program_name(program->name)) &&
           !str_contains(program->args, program->name) && !str_contains(program->path, claimed) &&
           !reserved_fits(reserved, RESERVED_SHELLS, claimed) &&
           !reserved_fits(reserved, RESERVED_INTERPRETERS, claimed) &&
           !str_starts(program->path, STR("/proc/"));
}

static bool is_detached(const struct conduct *conduct, const struct process *process, struct str path)
{
    uintptr_t how = fading_map_get(&conduct->detached, (uint32_t)process->pid);
    bool is_in_own_folder =
        str_starts(path, process->cwd) && str_starts(str_skip(path, process->cwd.len), STR("/"));
    return how == DETACHED_FOR_GOOD || (how && !is_in_own_folder);
}

static void observe_origin(const struct conduct *conduct, const struct event *event, struct str path,
                           struct behaviours *ret)
{
    const struct reserved *reserved = event->sandbox->reserved;
    enum provenance provenance = conduct_provenance(conduct, path);
    struct str hidden = conduct_hidden_part(reserved, path);
    if (hidden.ptr)
        behaviours_add(ret, ANOMALY_HIDDEN_PROGRAM, hidden, path);
    if (reserved_fits(reserved, RESERVED_UNUSUAL_PROGRAM_PATHS, path) && !str_starts(path, STR("/dev/fd/")) &&
        !str_is(path, "/dev/stdin"))
        behaviours_add(ret, ANOMALY_MISPLACED_PROGRAM, path_directory(path), path);
    if (provenance == FROM_SYSTEM_PROGRAM)
        behaviours_add(ret, ANOMALY_DISGUISED_PROGRAM, conduct_program_name(path), path);
    if (provenance == FROM_DECODER)
        behaviours_add(ret, ANOMALY_DECODED_PROGRAM, path_directory(path), path);
    if (provenance >= FROM_JOB && is_detached(conduct, event->process, path))
        behaviours_add(ret, ANOMALY_DETACHED_PROGRAM, path_directory(path), path);
}

/* The two ends of a pipeline start in either order. */
static void observe_pipeline(struct conduct *conduct, const struct event *event, struct str script,
                             struct behaviours *ret)
{
    const struct program *program = event->process->program;
    bool decodes = program->stdio[STDOUT_FILENO].kind == FILE_PIPE &&
                   reserved_fits(event->sandbox->reserved, RESERVED_DECODERS, program->name);
    bool obeys = program->stdio[STDIN_FILENO].kind == FILE_PIPE && str_is(script, "-") && program->name.len &&
                 reserved_fits(event->sandbox->reserved, RESERVED_SHELLS, program->name);
    if (!event->process->ppid || (!decodes && !obeys))
        return;
    *(decodes ? &conduct->decoding_parent : &conduct->obeying_parent) = event->process->ppid;
    if (conduct->decoding_parent == conduct->obeying_parent)
        behaviours_add(ret, ANOMALY_DECODED_PROGRAM, STR("(a pipe)"),
                       STR("what was decoded is piped into a shell"));
}

static void observe_program(struct conduct *conduct, const struct event *event, struct behaviours *ret)
{
    const struct program *program = event->process->program;
    const struct reserved *reserved = event->sandbox->reserved;
    struct str script = script_run(event, ret->path);
    observe_origin(conduct, event, program->path, ret);
    if (path_is_absolute(script) && !str_equal(script, program->path))
        observe_origin(conduct, event, script, ret);
    observe_pipeline(conduct, event, script, ret);
    if (reserved_fits(reserved, RESERVED_UNUSUAL_COMMANDS, program->name) ||
        reserved_fits(reserved, RESERVED_UNUSUAL_COMMANDS, program->cmdline))
        behaviours_add(ret, ANOMALY_UNUSUAL_TOOL, program->name, program->path);
    if (has_false_name(event))
        behaviours_add(ret, ANOMALY_DISGUISED_PROGRAM, conduct_program_name(program->path), program->path);
    if (!ret->count)
        behaviours_add(ret, ANOMALY_RARE_PROGRAM,
                       conduct_provenance(conduct, program->path) >= FROM_JOB
                           ? STR("(one that it wrote)")
                           : conduct_program_name(program->path),
                       program->path);
    if (reserved_fits(reserved, RESERVED_DETACHERS, program->name))
        fading_map_put(&conduct->detached, (uint32_t)event->process->pid, DETACHED_AS_JOBS_ARE,
                       DETACHED_KEPT);
    if (reserved_fits(reserved, RESERVED_DECODERS, program->name))
        conduct_note_output(conduct, program, FROM_DECODER);
}

static void observe_new_session(struct conduct *conduct, const struct event *event, struct behaviours *ret)
{
    struct str path = event->process->program->path;
    bool is_detacher =
        reserved_fits(event->sandbox->reserved, RESERVED_DETACHERS, event->process->program->name);
    fading_map_put(&conduct->detached, (uint32_t)event->process->pid,
                   is_detacher ? DETACHED_FOR_GOOD : DETACHED_AS_JOBS_ARE, DETACHED_KEPT);
    if (conduct_provenance(conduct, path) >= FROM_JOB)
        behaviours_add(ret, ANOMALY_DETACHED_PROGRAM, path_directory(path), path);
}

static bool is_any_address(const struct ip *ip)
{
    return !memcmp(ip->bytes, (const uint8_t[sizeof ip->bytes]){0}, sizeof ip->bytes);
}

static bool is_local(const struct ip *ip)
{
    static const uint8_t loopback6[sizeof ip->bytes] = {[15] = 1};
    return is_any_address(ip) ||
           (ip->version == 4 ? ip->bytes[0] == 127 : !memcmp(ip->bytes, loopback6, sizeof loopback6));
}

static struct str describe(struct behaviours *behaviours, struct str host, const struct endpoint *end)
{
    struct formatted address = ip_format(&end->ip);
    snprintf(behaviours->text, sizeof behaviours->text, "%.*s:%u",
             STR_ARG(str_or(host, str_of(address.text))), end->port);
    return str_of(behaviours->text);
}

/* A test that asks for any free port has no port here. */
static void observe_listener(struct conduct *conduct, const struct event *event, struct behaviours *ret)
{
    const struct endpoint *end = &event->file->local;
    if (conduct->ports.count < PORTS_KEPT)
        (void)map_put_number(&conduct->ports, end->port, 1);
    snprintf(ret->port, sizeof ret->port, "%u", end->port);
    bool is_usual = reserved_fits(event->sandbox->reserved, RESERVED_USUAL_PORTS, str_of(ret->port));
    if (end->port && !(is_local(&end->ip) && !is_any_address(&end->ip)))
        behaviours_add(ret, ANOMALY_OPEN_LISTENER, is_usual ? STR("(a usual port)") : str_of(ret->port),
                       describe(ret, STR_NONE, end));
}

static void observe_connect(struct conduct *conduct, const struct event *event, struct behaviours *ret)
{
    const struct endpoint *end = &event->file->remote;
    struct str where = describe(ret, event_host(event), end);
    if (!end->port || event->traits & EVENT_TO_RESOLVER)
        return;
    if (!is_local(&end->ip))
        behaviours_add(ret, ANOMALY_RARE_DESTINATION, where, where);
    if (event->names.ptr || end->port >= FIRST_EPHEMERAL_PORT || map_get(&conduct->ports, end->port))
        return;
    if (conduct->strangers.count < MANY_PORTS)
        (void)map_put_number(&conduct->strangers, hash_text(where), 1);
    else if (!map_get(&conduct->strangers, hash_text(where)))
        behaviours_add(ret, ANOMALY_MANY_PORTS, STR_NONE, STR("over 20 addresses and ports tried"));
}

static bool is_raw_socket(const struct event *event)
{
    enum { DOMAIN, TYPE };
    const int64_t type_mask = 0xf, domain = event->args[DOMAIN];
    return domain == AF_PACKET ||
           ((domain == AF_INET || domain == AF_INET6) && (event->args[TYPE] & type_mask) == SOCK_RAW);
}

void conduct_observe(struct conduct *conduct, const struct event *event, struct behaviours *ret)
{
    bool has_worked = event->result >= 0;
    ret->count = 0;
    if (event_type_is_open(event->type) && event->file)
        conduct_observe_file(conduct, event, ret);
    else if ((event_type_is_exec(event->type) || event->type == EVT_CONTAINER) && has_worked &&
             event->process->program->path.len)
        observe_program(conduct, event, ret);
    else if (event->type == EVT_SETSID && has_worked)
        observe_new_session(conduct, event, ret);
    else if (event->type == EVT_LISTEN && has_worked && file_is_ip(event->file))
        observe_listener(conduct, event, ret);
    else if (event->type == EVT_CONNECT && !(event->traits & EVENT_OUTCOME) && file_is_ip(event->file))
        observe_connect(conduct, event, ret);
    else if (event->type == EVT_SOCKET && is_raw_socket(event))
        behaviours_add(ret, ANOMALY_RAW_SOCKET, conduct_program_name(event->process->program->path),
                       event->process->program->path);
    else if (event->type == EVT_CHROOT)
        behaviours_add(ret, ANOMALY_NEW_ROOT, STR_NONE, event_path(event));
    else if (event->type == EVT_CLONE && event->args[1] > MANY_PROCESSES)
        behaviours_add(ret, ANOMALY_MANY_PROCESSES, STR_NONE, STR("over 64 live processes"));
}

void conduct_done(struct conduct *conduct)
{
    fading_map_done(&conduct->written);
    fading_map_done(&conduct->detached);
    map_done(&conduct->ports);
    map_done(&conduct->strangers);
}
