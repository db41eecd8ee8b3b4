/* All that is known of one sandbox. Whatever it sends, this stays within the limits below: past them,
 * descriptors and then processes are forgotten, and that is a gap. */
#pragma once

#include <sys/queue.h>

#include "base/map.h"
#include "decode/point.h"
#include "kinds/reserved.h"
#include "track/event.h"
#include "track/journal.h"

#include "track/network_state.h"

#define SANDBOX_MEMORY_LIMIT (8 * MIB)
#define SANDBOX_CONTAINER_LIMIT 256
#define PROCESS_DESCRIPTOR_LIMIT 16384
#define EVICTED_PROCESS_LIMIT 32768
#define CONTAINER_ID_LIMIT 256
#define SANDBOX_CALL_LIMIT 1024
#define ARGS_LIMIT 4096
#define CUT_MARK " [cut]"
#define ENVIRONMENT_LIMIT (16 * KIB)
/* A deeper line of descent is cut back to its nearest ANCESTRY_KEPT. */
#define ANCESTRY_LIMIT 64
#define ANCESTRY_KEPT 32

struct descriptor {
    int32_t fd;
    bool close_on_exec;
    struct file *file;
    uint64_t read_row, write_row;
};

/* Sorted by number. Parent and child share one until either changes it. */
struct descriptor_set {
    uint32_t refs, count, capacity;
    const struct descriptor_table *owner; /* whose rows the entries hold, if anyone's */
    struct descriptor entries[];
};

/* Processes share one only by CLONE_FILES. */
struct descriptor_table {
    uint32_t refs;
    struct descriptor_set *set;
};

struct thread {
    LIST_ENTRY(thread) siblings;
    int32_t tid;
    struct group *group;
    unsigned awaited;      /* a raw twin has come, and its named point has not */
    int64_t awaited_flags; /* of that call, if it is an open */
    int32_t awaited_fd;    /* if it is an fchdir */
    struct connect_attempt {
        struct file *file;
        int32_t fd;
        int64_t time;
        uint64_t row;
    } connecting;
};

/* A child inherits these. The journal holds them, so none may change. */
enum group_flag {
    GROUP_CHROOTED = 1 << 0,     /* its paths, as typed, may not mean what they seem to */
    GROUP_HISTORY_LOST = 1 << 1, /* some of what its program has done went unseen */
    GROUP_ORIGIN_LOST = 1 << 2,  /* it is in no call that we know of, but may be in one */
    GROUP_TARGETED = 1 << 3,     /* `kill-call` is to end it, whatever becomes of its call */
    GROUP_LOOKS_UP_ACCOUNTS = 1 << 4,
    GROUP_TAINTED = 1 << 5,      /* see secrets/taint.h */
    GROUP_SERVES_CALLS = 1 << 6, /* it has done something in a declared call */
};

/* A live process: a thread group. */
struct group {
    struct process *process;
    struct descriptor_table *descriptors;
    LIST_HEAD(, thread) threads;
    int64_t last_seen;
    unsigned flags;
    bool unsure;        /* what it runs, or holds open, may have changed unseen */
    bool was_signalled; /* by `kill-call` */
    bool lost_exec;     /* it began one just before points were dropped */
    bool lost_readable_open, opened_passwd_last;

    struct exec_attempt {
        unsigned type; /* EVT_UNKNOWN if there is none */
        int32_t tid;
        bool returned, reported;
        struct program *as_typed; /* NULL if the entry point was lost */
    } exec;
};

/* A call that awaits its pid. */
struct announced {
    struct call *call;
    struct process *first;
    uint64_t number; /* its place among the sandbox's */
    int64_t expires; /* as events' `steady` */
};

/* What has happened in a sandbox at some time. The journal holds these too. */
enum milestone {
    MILESTONE_CALL = 1 << 0,
    MILESTONE_LOST_POINTS = 1 << 1,
    MILESTONE_LOST_COPIES = 1 << 2, /* so any file or process may hold a secret */
    MILESTONE_LOST_SCREENABLE_COPIES = 1 << 3,
    MILESTONE_RESTORED = 1 << 4, /* from a checkpoint */
};

typedef void event_handler(void *context, struct event *event);

/* See track/marks.h. */
struct marks {
    struct map by_name;
    uint64_t evicted; /* the owner reports and clears this */
};

struct sandbox {
    char id[CONTAINER_ID_LIMIT + 1];
    bool verified; /* the id is from runsc's state files, not the sandbox's own claim */
    bool keeps_environment;
    enum arch arch;
    struct workload *workload;       /* that of its root container, or NULL */
    const struct reserved *reserved; /* those of the rules in force, or NULL */
    event_handler *handler;
    /* Optional: we have stopped tracking this process, and will not report its exit. */
    void (*on_forget)(void *context, const struct process *process);
    void *context;

    int64_t born; /* when its first process was made, by its own word; a checkpoint keeps this */
    int64_t started;
    int64_t now;         /* it runs backwards only with a step of the clock */
    int64_t skew;        /* what undoes those steps */
    int64_t last_missed; /* when points were last lost */
    uint64_t events, dropped;
    uint32_t drop_counter;
    size_t memory;
    struct map groups, threads, containers;
    struct map evicted; /* live processes that have no group now: each one's parent's pid, plus 1 */
    struct thread *last_thread;
    struct container *last_container;
    uint32_t eviction_cursor, hanging_connects;
    struct type_set raw_exits; /* a named point of these types would be a repeat */
    bool exec_exit_is_final;   /* old gVisor: the exit point comes after the program is loaded */

    /* The fewest live processes in this span of time and in the one before. */
    struct {
        int64_t since;
        uint32_t fewest, fewest_before;
    } baseline;
    struct {
        int64_t reported;
        uint64_t count;
    } violations[VIOLATION_COUNT];
    struct buf calls;     /* pointers to those that are active, or have changed */
    struct buf announced; /* of struct announced */
    uint64_t calls_announced, awaited_call;
    struct call *whole; /* takes every match and gap, for a verdict on the sandbox; may be NULL */
    struct marks marks;
    struct network network;
    struct fading_map walks; /* track/walks.c */
    json_t *policy;          /* the "name" and "match" of the one that applies, or NULL */
    json_t *judge;           /* the "profile" or baseline that judges it, if any, and a "note"; or NULL */
    struct buf declared;     /* pointers to the declared calls that are open, oldest first */
    struct map copies;       /* secrets/copies.c */
    struct fading_map tainted_pipes; /* secrets/taint.c */
    bool may_have_tainted;
    unsigned milestones;
    struct holdings *holdings; /* secrets/holdings.h; may be NULL */
    struct journal journal;

    /* What `runsc trace procfs` showed, by pid, kept until the queued points have caught up with it. */
    struct map listing;
    int64_t listed_at, listing_asked_at;
    bool listing_needed;
};

/* The facts of `container`, of the latest one for NULL, or else of the root. Never NULL. */
const struct workload *sandbox_workload(const struct sandbox *sandbox, const struct container *container);
const struct workload *sandbox_root_workload(const struct sandbox *sandbox);
/* A text of struct workload: the container's, or else the root container's. */
#define SANDBOX_FACT(sandbox, container, member)                                                             \
    str_or(sandbox_workload((sandbox), (container))->member, sandbox_root_workload(sandbox)->member)

/* Counted against SANDBOX_MEMORY_LIMIT. Not zeroed. */
void *sandbox_alloc(struct sandbox *sandbox, size_t size);
void sandbox_release(struct sandbox *sandbox, const void *memory);

/* Fills in the sandbox, time and number, and hands the event on. */
void sandbox_emit(struct sandbox *sandbox, struct event *event);
void sandbox_gap(struct sandbox *sandbox, struct process *process, enum gap_cause cause, int64_t from,
                 int64_t lost);
/* Counts it, and reports each kind at most once a second. */
void sandbox_violation(struct sandbox *sandbox, enum violation kind);
void sandbox_report_violations(struct sandbox *sandbox, bool at_once);

/* Takes a reference, unless it has one. */
int sandbox_add_call(struct sandbox *sandbox, struct call *call);
/* NULL if it is not among them. */
struct call *sandbox_find_call(const struct sandbox *sandbox, int64_t key);
/* Lets go of those that are over, and stored. */
void sandbox_prune_calls(struct sandbox *sandbox);
void sandbox_note_gap_in_calls(struct sandbox *sandbox, enum gap_cause cause);
/* As sandbox_gap, for points that were dropped only because an exec's strings were too long. */
void sandbox_minor_gap(struct sandbox *sandbox, int64_t from, int64_t lost);
void sandbox_reach(struct sandbox *sandbox, unsigned milestones);
void sandbox_note_birth(struct sandbox *sandbox, int64_t time);

static inline struct call *sandbox_call_at(const struct sandbox *sandbox, size_t i)
{
    return i < BUF_COUNT(&sandbox->calls, struct call *) ? BUF_ITEMS(&sandbox->calls, struct call *)[i]
                                                         : NULL;
}

/* Finds or makes it. An empty id, or one past the limit, gives the latest container. */
struct container *sandbox_container(struct sandbox *sandbox, struct str id);

/* A process or thread has taken this pid. Returns its number in the container's own namespace. */
int32_t container_count_task(struct sandbox *sandbox, const struct container *container, int32_t pid);
/* The pid by which the process knows itself. */
int32_t process_vpid(const struct process *process);

static inline struct str container_true_id(const struct sandbox *sandbox, const struct container *container)
{
    return !container || container->is_alias ? str_of(sandbox->id) : container->id;
}

/* Frees those that no process is in, but for the latest. */
void sandbox_prune_containers(struct sandbox *sandbox);

/* The clock has been set by this much. */
void sandbox_step_clock(struct sandbox *sandbox, int64_t step);
/* In a recording there is no steady clock, so a time well before the last can only be taken for a step. Else
 * 0. */
int64_t sandbox_guess_step(const struct sandbox *sandbox, int64_t time);

static inline uint32_t sandbox_live_processes(const struct sandbox *sandbox)
{
    return sandbox->groups.count + sandbox->evicted.count;
}

static inline struct group *group_find(const struct sandbox *sandbox, int32_t pid)
{
    return map_get(&sandbox->groups, (uint32_t)pid);
}
