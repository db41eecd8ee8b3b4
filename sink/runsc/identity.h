/* Which sandbox a process is, by runsc's state files. Nothing that a sandbox says is believed here, and
 * runsc itself is not asked: one stalled sandbox hangs `runsc list` for its whole root. */
#pragma once

#include "config/config.h"
#include "runsc/state_file.h"

struct identity {
    char *root, *id;
    pid_t pid;
    int64_t token; /* the same for as long as the process lives, whoever asks */
    int64_t started, state_changed;
    enum container_status status;
    struct buf state_file; /* as it was read, until the describer has been given it */
};

/* `pid` is the one wanted, or 0 for any. -ENOENT unless the state file names a live process, or -EAGAIN if it
 * may be about to. */
int identity_load(const char *root, const char *id, pid_t pid, struct identity *ret);
/* The same for the id on the process's command line, under each root. */
int identity_of_pid(const struct strings *roots, pid_t pid, struct identity *ret);
/* Reads the state file again. Fails unless it still names the same process. */
int identity_confirm(const struct identity *identity, bool *ret_paused);
/* Whether annotations set runsc's flags. Newer runsc applies those for every command, and fails unless it is
 * allowed to. The engine allowed it, or the sandbox would not have started. */
bool identity_overrides_flags(const struct identity *identity);
/* Whether the sandbox's process has this word on its command line. */
bool identity_has_flag(const struct identity *identity, const char *flag);
#define RUNSC_ARGV_SIZE 16
/* Fills `argv` with a runsc command on the sandbox. The words end with NULL. */
void identity_runsc_argv(const struct identity *identity, const char *runsc, const char *const *words,
                         const char *argv[static RUNSC_ARGV_SIZE]);
/* Connects to the socket through which runsc commands the sandbox. */
int identity_connect(const struct identity *identity);
/* Whether runsc, which accepts the start of an id, could take this one for another container's. */
bool identity_is_ambiguous(const struct identity *identity);
/* Reads the state file of a container in the sandbox. -ENOENT if runsc knows of none by that id. */
int identity_read_container(const struct identity *identity, struct str container, struct buf *out);
void identity_done(struct identity *identity);

struct identity_visitor {
    /* Optional: true spares the reading of that sandbox's file. */
    bool (*is_known)(void *context, const char *root, const char *id);
    /* May take the identity's contents, zeroing it. */
    void (*visit)(void *context, struct identity *identity);
    void *context;
};

/* Visits each live sandbox under the roots. A root that ends in a star stands for the folders there. It reads
 * every state file, and there may be thousands, so the supervisor's loop must not call it. */
void identity_scan(const struct strings *roots, const struct identity_visitor *visitor);
/* Calls `visit` with each root that exists. It returns true to stop. */
void roots_visit(const struct strings *roots, bool (*visit)(void *context, const char *root), void *context);
