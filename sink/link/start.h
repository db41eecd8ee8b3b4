/* What the supervisor's confined children start with: the worker, and the checker of the operator's files. */
#pragma once

#include "base/common.h"

#define WORKER_COMMAND "worker"
#define CHECKER_COMMAND "checker"

/* The checker has only the first. It prints one JSON object: "error", or else "rules", "profiles", "outputs"
 * and "session". */
enum {
    CHILD_FD_FILES = 3,
    WORKER_FD_CHANNEL,
    WORKER_FD_DIALLING,
    WORKER_FD_VITALS,
    WORKER_FD_LEDGER,
    WORKER_FD_STORE_LOCK,
    WORKER_FD_HTTP,
    WORKER_FD_END
};

/* Memory that one worker leaves for the next. The supervisor only keeps it open, and hands it over under a
 * name that must change with its layout. */
#define LEDGER_NAME "ledger-2"
#define LEDGER_SIZE (4 * MIB)
