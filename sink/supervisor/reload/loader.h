/* Loads the operator's files without holding up the loop: a thread reads them, and the checker judges them.
 * Root parses the config file alone. */
#pragma once

#include "supervisor/reload/checker.h"
#include "supervisor/reload/file_watch.h"

/* The operator's files at one moment. */
struct snapshot {
    struct files files;
    struct config config;
    struct strings log_sockets; /* the unix sockets that outputs name */
    int exported;               /* the files, for a confined child */
    json_t *verdict;            /* the checker's */
};

void snapshot_free(struct snapshot *snapshot);
DEFINE_CLEANUP(struct snapshot *, snapshot_free)

/* Takes the snapshot, which is NULL on failure. */
typedef void load_callback(void *context, struct snapshot *snapshot, const struct error *error);

struct load_options {
    const struct arguments *arguments;
    const char *checker; /* the program to check with; NULL reads only the config */
    struct file_watch **
        watch; /* optional: it is replaced with one over the files that were read, even if they are refused */
    load_callback *callback;
    void *context;
};

struct load;

/* Unless this fails or the load is cancelled, the callback comes later. */
int load_start(uv_loop_t *loop, const struct load_options *options, struct load **ret);
/* Accepts NULL. */
void load_cancel(struct load *load);
