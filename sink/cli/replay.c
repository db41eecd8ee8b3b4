/* The replay command. */
#include "base/io.h"
#include "cli/rerun.h"
#include "cli/table.h"
#include "ingest/trace_file.h"
#include "link/store_file.h"

static int print_alert(void *error, const json_t *alert)
{
    return print_json(alert, error);
}

static int replay_file(struct rerun *rerun, const char *path, struct error *error)
{
    CLEANUP(trace_file_done) struct trace_file trace = {0};
    CLEANUP(pipeline_sandbox_done) struct pipeline_sandbox piped = {0};
    int64_t rejected_before = rerun->counters.rejected;
    struct str packet;
    int r;
    TRY(trace_file_open(&trace, path, error));
    pipeline_sandbox_init(&piped, &rerun->pipeline, 0);
    while ((r = trace_file_next(&trace, &packet, error)) > 0 && rerun->status == 0)
        pipeline_sandbox_packet(&piped, trace.oversized ? STR_NONE : packet, 0);
    pipeline_sandbox_end(&piped, 0);
    if (rerun->counters.rejected > rejected_before)
        log_warning("%s: %" PRId64 " packets were rejected", path,
                    rerun->counters.rejected - rejected_before);
    TRY(rerun_release_alerts(rerun));
    return MIN(r, 0);
}

int command_replay(struct invocation *invocation)
{
    CLEANUP(closep) int lock = -1;
    CLEANUP(rerun_done) struct rerun rerun = {.report = print_alert, .context = invocation->error};
    const char *db = invocation->config->db;
    bool failed = false;
    rerun_init(&rerun, invocation->rulebook);
    /* The config file's store is the daemon's, and no place for recordings. */
    if (arguments_have(invocation->arguments, "db")) {
        int r = store_file_inspect(db, invocation->error);
        TRY(r == -ENOENT ? 0 : r);
        (void)make_parent_folders(db, 0700); /* a failure shows in the next step */
        TRY(lock = store_file_lock(db, invocation->error));
        TRY(store_open(db, true, &rerun.counters, &rerun.pipeline.store, invocation->error));
    }
    for (size_t i = 0; i < invocation->operands.count && rerun.status == 0; i++)
        if (replay_file(&rerun, invocation->operands.items[i], invocation->error) < 0) {
            log_failure(invocation->error);
            failed = true;
        }
    if (store_close(rerun.pipeline.store) < 0 || rerun.counters.store_shed)
        return error_set(invocation->error, "%s: not everything could be stored", db);
    return failed ? already_reported(invocation) : 0;
}
