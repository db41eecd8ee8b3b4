/* All that is known of one sandbox. Whatever it sends, this stays within the limits below: past them,
 * processes are forgotten, and that is a gap. */
#pragma once

#include <sys/queue.h>

#include "base/map.h"
#include "decode/point.h"
#include "track/event.h"

#define SANDBOX_MEMORY_LIMIT (8 * MIB)
#define SANDBOX_CONTAINER_LIMIT 256
#define PROCESS_DESCRIPTOR_LIMIT 16384
#define CONTAINER_ID_LIMIT 256
#define ARGS_LIMIT 4096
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

/* Sorted by number. */
struct descriptor_table {
    uint32_t refs, count, capacity;
    struct descriptor *entries;
};

struct thread {
    LIST_ENTRY(thread) siblings;
    int32_t tid;
    struct group *group;
    unsigned awaited;      /* a raw twin has come, and its named point has not */
    int64_t awaited_flags; /* of that call, if it is an open */
    struct connect_attempt {
        struct file *file;
        int32_t fd;
        int64_t time;
        uint64_t row;
    } connecting;
};

/* A live process: a thread group. */
struct group {
    struct process *process;
    struct descriptor_table *descriptors;
    LIST_HEAD(, thread) threads;
    int64_t last_seen;
    bool unsure;   /* what it runs, or holds open, may have changed unseen */
    bool chrooted; /* its paths, as typed, do not mean what they seem to */
    bool lost_readable_open, has_libcrypt, opened_passwd_last;
    struct exec_attempt {
        unsigned type; /* EVT_UNKNOWN if there is none */
        int32_t tid;
        bool returned, reported;
        struct program *as_typed; /* NULL if the entry point was lost */
    } exec;
};

typedef void event_handler(void *context, struct event *event);

struct sandbox {
    char id[CONTAINER_ID_LIMIT + 1];
    bool verified; /* the id is from runsc's state files, not the sandbox's own claim */
    json_t *facts; /* those of its root container */
    enum arch arch;
    bool keeps_environment;
    event_handler *handler;
    /* Optional: we have stopped tracking this process, and will not report its exit. */
    void (*on_forget)(void *context, const struct process *process);
    void *context;

    int64_t now; /* never runs backwards */
    uint64_t events, dropped;
    uint32_t drop_counter;
    size_t memory;
    struct map groups, threads, containers;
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
    /* What `runsc trace procfs` showed, by pid, kept until the queued points have caught up with it. */
    struct map listing;
    int64_t listed_at, listing_asked_at;
    bool listing_needed;
};

void sandbox_init(struct sandbox *sandbox, event_handler *handler, void *context);
void sandbox_done(struct sandbox *sandbox);
/* The sandbox's own fact, or else that of its latest container. */
struct str sandbox_fact(const struct sandbox *sandbox, const struct container *container, const char *name);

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

/* Finds or makes it. An empty id, or one past the limit, gives the latest container. */
struct container *sandbox_container(struct sandbox *sandbox, struct str id);

struct group *group_find(const struct sandbox *sandbox, int32_t pid);
/* Takes both references, and replaces any group with that pid. */
struct group *group_add(struct sandbox *sandbox, struct process *process,
                        struct descriptor_table *descriptors);
void group_remove(struct sandbox *sandbox, struct group *group);
/* Removes one whose exit we have not seen. */
void group_forget(struct sandbox *sandbox, struct group *group);
/* Makes `changed`, an edited copy of the group's process, its process from now on. */
void group_revise(struct sandbox *sandbox, struct group *group, const struct process *changed);
struct thread *thread_add(struct sandbox *sandbox, struct group *group, int32_t tid);
void thread_remove(struct sandbox *sandbox, struct thread *thread);
/* Forgets processes until the sandbox is back under its memory limit. */
void sandbox_evict(struct sandbox *sandbox);
