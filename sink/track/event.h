/* The one event type that rules, the store and queries see, and what it points to. */
#pragma once

#include "base/ip.h"
#include "base/json.h"
#include "calls/charge.h"
#include "decode/point.h"
#include "kinds/gap.h"
#include "workload/workload.h"

#define EVENT_ARGS 6
#define COMM_LIMIT 15
/* The call failed, and gVisor did not say why. */
#define ERRNO_UNKNOWN 4095

/* The store holds the numbers of the enums in this file: add only at their ends. */
enum file_kind {
    FILE_UNKNOWN,
    FILE_REGULAR,
    FILE_DIRECTORY,
    FILE_IPV4,
    FILE_IPV6,
    FILE_UNIX,
    FILE_PIPE,
    FILE_EVENT,
    FILE_SIGNAL,
    FILE_INOTIFY,
    FILE_TIMER,
    FILE_NETLINK,
    FILE_MEMFD,
    FILE_OTHER,
    FILE_KIND_COUNT
};
enum transport {
    TRANSPORT_UNKNOWN,
    TRANSPORT_TCP,
    TRANSPORT_UDP,
    TRANSPORT_ICMP,
    TRANSPORT_RAW,
    TRANSPORT_COUNT
};

enum anomaly_kind {
    ANOMALY_PROGRAM,
    ANOMALY_PARENT,
    ANOMALY_READ,
    ANOMALY_WRITE,
    ANOMALY_DESTINATION,
    ANOMALY_LISTEN,
    ANOMALY_PROCESSES,
    ANOMALY_RATE,
    /* The rest are a baseline's. */
    ANOMALY_RARE_PROGRAM,
    ANOMALY_RARE_DESTINATION,
    ANOMALY_UNUSUAL_TOOL,
    ANOMALY_HIDDEN_PROGRAM,
    ANOMALY_MISPLACED_PROGRAM,
    ANOMALY_DETACHED_PROGRAM,
    ANOMALY_DISGUISED_PROGRAM,
    ANOMALY_DECODED_PROGRAM,
    ANOMALY_OPEN_LISTENER,
    ANOMALY_RAW_SOCKET,
    ANOMALY_NEW_ROOT,
    ANOMALY_SYSTEM_WRITE,
    ANOMALY_HIDDEN_WRITE,
    ANOMALY_MANY_PROCESSES,
    ANOMALY_MANY_PORTS,
    ANOMALY_MANY_FILES_REPLACED,
    ANOMALY_KIND_COUNT
};
#define PROFILE_KIND_COUNT ANOMALY_RARE_PROGRAM

extern const char *const file_kind_names[FILE_KIND_COUNT];
extern const char *const transport_names[TRANSPORT_COUNT];

extern const char *const anomaly_kind_names[ANOMALY_KIND_COUNT];

/* What is known of a listed file's secrets. The store holds these numbers too. */
enum standing {
    STANDING_UNKNOWN, /* or it is not a listed file */
    STANDING_HARMLESS,
    STANDING_SCREENABLE, /* screening will hide all of them */
    STANDING_OVER_LIMIT,
    STANDING_ABSENT, /* the host cannot see it */
    STANDING_UNREAD, /* the host is about to */
    STANDING_COUNT
};

/* An open file description, shared by the descriptors that were duplicated or inherited from it. */
struct file {
    uint32_t refs;
    enum file_kind kind;
    enum transport transport;
    bool readable; /* reading it would disclose what was there before it was opened */
    bool writable;
    bool opened;   /* we saw it opened */
    bool revealed; /* it has been counted as read under its resolved path */
    bool server, connected;
    bool created;        /* its open emptied it, or made it new */
    uint8_t write_noted; /* secrets/listed_files.c: under how many of its two paths */
    uint32_t channel;    /* the same for both ends of a pipe or socket pair, or 0 */
    uint16_t walk_root;  /* see track/walks.h */
    struct str name;     /* as opened, made absolute; a unix socket's address */
    struct str resolved; /* as gVisor last reported it */
    struct endpoint local, remote;
    /* The name keys of the rules that have matched its being read, so that none does again under its other
     * path. */
    uint64_t *matched_rules;
    uint32_t matched_count;
};

struct container {
    uint32_t refs;
    struct str id;
    struct workload *workload; /* NULL until the host has described it */
    bool described;            /* nobody need ask for facts again */
    bool is_alias;      /* the id is what a restored sandbox had before, and it has just this container */
    bool facts_changed; /* since it was stored */
    int64_t started;
    int32_t first_pid;
    uint32_t foreign_tasks; /* the pids that other containers have taken since the first */
    uint32_t stored_as;
};

enum program_trait {
    PROGRAM_UNKNOWN = 1 << 0,
    PROGRAM_INFERRED = 1 << 1, /* the path is as typed: gVisor did not confirm it */
    PROGRAM_FROM_MEMFD = 1 << 2,
    PROGRAM_HAS_LAYERS = 1 << 3,
    PROGRAM_UPPER_LAYER = 1 << 4,
    PROGRAM_LOWER_LAYER = 1 << 5,
    PROGRAM_TERMINAL = 1 << 6,
};

/* What an exec loaded. It never changes, and forked children share it. */
struct program {
    uint32_t refs;
    unsigned traits;
    struct str path, name, argv0;
    struct str args;        /* the rest of argv, joined by spaces */
    struct str arg_list;    /* the same, joined by NULs */
    struct str cmdline;     /* name, then args */
    struct str environment; /* entries joined by NULs; missing unless a rule or setting needs it */
    struct str sha256;      /* in hex */
    int64_t inode, ctime;
    struct stdio {
        enum file_kind kind;
        struct str name;
    } stdio[3];
    uint32_t stored_as;
};

/* Splitting `arg_list` does not yield such an argument. */
static inline bool program_ends_with_empty_argument(const struct program *program)
{
    return program->arg_list.len ? !program->arg_list.ptr[program->arg_list.len - 1]
                                 : program->cmdline.len > program->name.len;
}

/* A process at one moment. A change makes a new one, so that an ancestor stays as it was when it forked. */
struct process {
    uint32_t refs, depth;
    int32_t pid, ppid, sid;
    int32_t vpid; /* as its container's own pid namespace numbers it, or 0; see process_vpid */
    uint32_t uid, gid;
    bool born_in_growth; /* processes were already piling up */
    int64_t started;
    struct process *parent;
    struct program *program;
    struct container *container;
    struct call *call; /* NULL if it is in none */
    struct str cwd;
    uint32_t stored_as, replaces;      /* the store's numbers for this, and for its last stored forerunner */
    uint32_t serving_as, serving_call; /* the same for this as part of a declared call, and for that call */
};

static inline int32_t container_first_pid(const struct container *container)
{
    return MAX(container->first_pid, 1);
}

static inline bool process_is_first(const struct process *process)
{
    return process->pid == container_first_pid(process->container);
}

enum event_trait {
    EVENT_NO_RESULT = 1 << 0,      /* the call has not returned */
    EVENT_UNRESOLVED = 1 << 1,     /* its path is relative to a folder that we do not know */
    EVENT_READS_FILE = 1 << 2,     /* file.read has a value */
    EVENT_ACCOUNT_LOOKUP = 1 << 3, /* see file.is_account_lookup */
    EVENT_NAME_CHANGED = 1 << 4,
    /* A connect comes twice, so that a rule need not wait for a result that it does not use. */
    EVENT_ATTEMPT = 1 << 5,
    EVENT_OUTCOME = 1 << 6,
    EVENT_SECRET_COPY = 1 << 7,         /* see secrets/copies.h */
    EVENT_MARKS = 1 << 8,               /* it has changed a mark, and so a backtest will need it */
    EVENT_TO_RESOLVER = 1 << 9,         /* its peer is port 53 of a trusted resolver */
    EVENT_MADE_OUTSIDE_CALLS = 1 << 10, /* see file.is_made_outside_calls */
};

/* Borrowed from the tracker for the length of one call. Besides syscalls' own, `args` holds:
 *   clone: flags, live processes, their growth     procexit: wait status
 *   threads: 0, how many                           upload: bytes to this address, and in all
 *   gap: cause, points lost, start                 violation: kind, count
 *   anomaly: kind, score, whether it is a repeat, a key for what was new */
struct event {
    unsigned type, traits;
    int64_t time;
    int64_t steady; /* the time, less any steps of the clock; for measuring how far apart events are */
    uint64_t number;
    struct sandbox *sandbox;
    struct process *process; /* NULL if the event concerns the whole sandbox */
    struct call *call;       /* if that is not its process's own: see track/declared.h */
    int32_t tid, fd;
    struct file *file;
    enum standing standing; /* of the file that it reads */
    struct str listed_path; /* another name of that file, under which rules are to see it */
    struct str input;       /* of a declared call as it begins, whole */
    int64_t result, args[EVENT_ARGS];
    struct str path; /* one that is not a descriptor's; what was new in an anomaly */
    struct str
        typed; /* the path as it was passed; what an anomaly's profile expected, or its baseline's counts */
    struct str names; /* of an IP socket's peer, with spaces between; of a lookup, as dns_describe gives it */
    struct str_list argv; /* of an exec, whole: a program keeps only the start */
    unsigned fork_depth;  /* of a clone: see proc.fork_depth */
    const json_t *alert;  /* while stored alerts are being searched: the one that it raised */
    json_t *behaviour;    /* of a baseline's finding: what `baselines accept` needs */
    uint64_t *row;        /* where the store notes the row into which later events are folded */
};

static inline struct call *event_call(const struct event *event)
{
    return event->call || !event->process ? event->call : event->process->call;
}

/* It has been reported before, and comes again only so that an action can be taken again. */
static inline bool event_is_repeat(const struct event *event)
{
    return event->type == EVT_ANOMALY && event->args[2];
}

static inline bool file_is_ip(const struct file *file)
{
    return file && (file->kind == FILE_IPV4 || file->kind == FILE_IPV6);
}

static inline const struct endpoint *file_server_end(const struct file *file)
{
    return file->server ? &file->local : &file->remote;
}

static inline const struct endpoint *file_client_end(const struct file *file)
{
    return file->server ? &file->remote : &file->local;
}

/* The address that an event is about: the peer's if there is one. */
static inline const struct endpoint *file_main_end(const struct file *file)
{
    return file->remote.ip.version ? &file->remote : &file->local;
}

/* As fd.name has it: CLIENT->SERVER, or the one end that is known. */
void file_add_name(struct buf *out, const struct file *file);
/* The path that the event is about: its program's, its file's truest, or its own. */
struct str event_path(const struct event *event);
/* The path of the file that this event shows to be read, or missing. */
struct str event_read_path(const struct event *event);
/* The name that was looked up, or else the peer's newest; or missing. */
struct str event_host(const struct event *event);
/* Each of the peer's names, with a space between. */
struct str event_peer_names(const struct event *event);
bool event_opens_for_writing(const struct event *event);
bool event_is_on_network(const struct event *event);
/* A gap's cause, or a violation's or anomaly's kind. NULL for other events. */
const char *event_kind_name(const struct event *event);
/* "SUCCESS", or a name such as "ENOENT". */
const char *result_name(int64_t result);
/* As a shell gives it: the exit code, or 128 plus the signal. */
int exit_status_of(int64_t wait_status);
