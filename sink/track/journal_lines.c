#include "track/journal_lines.h"

#include <inttypes.h>

void journal_add_process(struct sandbox *sandbox, const struct group *group)
{
    const struct process *process = group->process;
    struct buf *out = &sandbox->journal.lines;
    if (!sandbox->journal.is_kept)
        return;
    buf_printf(out, "process %d %d %d %" PRId64 " %" PRId64 " %u", process->pid, process->ppid, process->sid,
               process->started, process->call ? process->call->key : 0, group->flags);
    journal_add_word(out, process->container->id);
    journal_add_word(out, process->program->path);
    journal_add_word(out, process->program->name);
    buf_add_char(out, '\n');
}

void journal_add_exit(struct sandbox *sandbox, const struct group *group)
{
    JOURNAL_ADD(&sandbox->journal, "process %d", group->process->pid);
}

void journal_add_calls(struct sandbox *sandbox, bool all)
{
    struct buf *out = &sandbox->journal.lines;
    struct call *call;
    for (size_t i = 0; (call = sandbox_call_at(sandbox, i)); i++) {
        if (sandbox->journal.is_kept && (all || call->outdated & COPY_IN_JOURNAL)) {
            buf_printf(out, "call %" PRId64 " %u %u %u %d %" PRId64 " %" PRId64 " %d %u %u %u %u %" PRId64,
                       call->key, call->stored_as, call->state, call->stop_cause, call->pid, call->started,
                       call->ended, call->exit_status, call->charges, call->gaps, call->grave_gaps,
                       call->stopped_by, call->deadline);
            journal_add_word(out, str_of(call->id));
            journal_add_word(out, json_str(call->container));
            buf_add_char(out, '\n');
        }
        call_note_saved(call, COPY_IN_JOURNAL);
    }
}
