/* What the supervisor's confined children start with: the worker, the checker of the operator's files, and
 * the describer of a container. */
#pragma once

#include "base/common.h"

#define WORKER_COMMAND "worker"
#define CHECKER_COMMAND "checker"
/* The describer's file has a line of JSON, with "timeout" and the settings "containerd_root", "kubernetes"
 * and "kubernetes_credentials"; a line that describe/survey.h describes; and then a state file. It prints the
 * container's facts as lines of JSON, each fuller than the last, and between them the survey's lines. */
#define DESCRIBER_COMMAND "describer"

/* The checker has only the first. It prints one JSON object: "error", or else "rules", "profiles", "outputs"
 * and "session". */
enum {
    CHILD_FD_FILES = 3,
    WORKER_FD_CHANNEL,
    WORKER_FD_DIALLING,
    WORKER_FD_COUNTERS,
    WORKER_FD_LEDGER,
    WORKER_FD_STORE_LOCK,
    WORKER_FD_HTTP,
    WORKER_FD_CALLS,
    WORKER_FD_VAULT,
    WORKER_FD_END
};

/* The first line of a sandbox's journal: see pipeline/journal_file.h. */
#define JOURNAL_HEADER "format 1\n"

/* Memory that one worker leaves for the next. The supervisor only keeps it open. */
#define LEDGER_SIZE (4 * MIB)
