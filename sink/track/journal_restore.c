#include "track/journal_restore.h"

#include "track/descriptors.h"
#include "track/groups.h"
#include "track/pairing.h"
#include "track/process.h"

void journal_lines_done(struct journal_lines *lines)
{
    map_free_values(&lines->processes);
    map_free_values(&lines->calls);
}

/* A call that is over, and is not among those that the store has open, is left to the store. */
static void restore_call(struct sandbox *sandbox, struct str line, bool has_processes)
{
    CLEANUP(buf_done) struct buf id = {0}, container = {0};
    int64_t numbers[LINE_NUMBERS];
    if (!journal_take_numbers(&line, numbers, LINE_NUMBERS))
        return;
    journal_take_word(&line, &id);
    journal_take_word(&line, &container);
    JSON_AUTO json_t *container_id = json_text(buf_str(&container));
    struct call model = {.key = numbers[LINE_KEY],
                         .container = container_id,
                         .stored_as = (uint32_t)numbers[LINE_NUMBER],
                         .outdated = COPY_IN_STORE,
                         .state = (uint64_t)numbers[LINE_STATE] % CALL_STATE_COUNT,
                         .stop_cause = (uint64_t)numbers[LINE_STOP_CAUSE] % STOP_CAUSE_COUNT,
                         .pid = (int32_t)numbers[LINE_FIRST_PID],
                         .started = numbers[LINE_BEGAN],
                         .ended = numbers[LINE_ENDED],
                         .exit_status = (int)numbers[LINE_EXIT_STATUS],
                         .charges = (unsigned)numbers[LINE_CHARGES],
                         .gaps = (uint32_t)numbers[LINE_GAPS],
                         .grave_gaps = (uint32_t)numbers[LINE_GRAVE_GAPS],
                         .is_declared = numbers[LINE_DEADLINE] != 0,
                         .deadline = numbers[LINE_DEADLINE],
                         .stopped_by = (uint64_t)numbers[LINE_STOPPED_BY] % ACTION_COUNT};
    struct call *known = sandbox_find_call(sandbox, model.key);
    if (known) {
        if (!call_awaits_pid(&model))
            pairing_drop(sandbox, known);
        call_catch_up(known, &model);
        return;
    }
    CLEANUP(call_unrefp)
    struct call *call =
        id.len && (has_processes || call_is_active(&model)) ? call_new(buf_str(&id), &model) : NULL;
    if (call && call_awaits_pid(call))
        (void)pairing_announce(sandbox, call, &(struct point){.container = buf_str(&container)});
    else if (call)
        (void)sandbox_add_call(sandbox, call);
}

static struct program *program_of_line(struct sandbox *sandbox, struct str line, struct program *known)
{
    CLEANUP(buf_done) struct buf path = {0}, name = {0};
    journal_take_word(&line, &path);
    journal_take_word(&line, &name);
    if (known && str_equal(known->path, buf_str(&path))) {
        known->refs++;
        return known;
    }
    struct program model = {.traits = PROGRAM_INFERRED, .path = buf_str(&path), .name = buf_str(&name)};
    return path.len ? program_new(sandbox, &model, (struct str_list){0}, (struct str_list){0})
                    : program_unknown(sandbox);
}

static struct group *restore_process(struct sandbox *sandbox, const struct journal_lines *lines, int32_t pid,
                                     unsigned generations)
{
    CLEANUP(buf_done) struct buf container = {0};
    const struct str *saved = map_get(&lines->processes, (uint32_t)pid);
    struct str line = saved ? *saved : STR_NONE;
    int64_t numbers[PROCESS_NUMBERS];
    if (!journal_take_numbers(&line, numbers, PROCESS_NUMBERS) || sandbox->memory > SANDBOX_MEMORY_LIMIT)
        return NULL;
    journal_take_word(&line, &container);
    struct group *parent = group_find(sandbox, (int32_t)numbers[PROCESS_PPID]);
    if (!parent && generations)
        parent = restore_process(sandbox, lines, (int32_t)numbers[PROCESS_PPID], generations - 1);
    struct group *group = group_find(sandbox, pid);
    struct process model = {.pid = pid,
                            .parent = parent ? parent->process : NULL,
                            .container = sandbox_container(sandbox, buf_str(&container))};
    if (group)
        model = *group->process;
    else if (parent)
        model.program = parent->process->program;
    model.ppid = (int32_t)numbers[PROCESS_PPID];
    model.sid = (int32_t)numbers[PROCESS_SID];
    model.started = numbers[PROCESS_STARTED];
    model.call = sandbox_find_call(sandbox, numbers[PROCESS_CALL]);
    model.program = program_of_line(sandbox, line, model.program);
    if (!group)
        group = group_add(sandbox, process_new(sandbox, &model), descriptors_new(sandbox, NULL));
    else if (model.program != group->process->program || model.call != group->process->call ||
             model.started != group->process->started)
        group_revise(sandbox, group, &model);
    program_unref(sandbox, model.program);
    if (group)
        group->flags = (unsigned)numbers[PROCESS_FLAGS];
    sandbox->may_have_tainted |= numbers[PROCESS_FLAGS] & GROUP_TAINTED;
    return group;
}

static bool read_process(const struct journal_lines *lines, int32_t pid,
                         int64_t numbers[static PROCESS_NUMBERS])
{
    const struct str *saved = map_get(&lines->processes, (uint32_t)pid);
    return saved && journal_take_numbers(&(struct str){saved->ptr, saved->len}, numbers, PROCESS_NUMBERS);
}

void journal_restore_processes(struct sandbox *sandbox, const struct journal_lines *lines)
{
    CLEANUP(map_done) struct map inhabited = {0};
    CLEANUP(buf_done) struct buf gone = {0}, live = {0};
    const struct str *line;
    struct group *group;
    int64_t numbers[PROCESS_NUMBERS];
    MAP_FOREACH (line, &lines->processes)
        if (journal_take_numbers(&(struct str){line->ptr, line->len}, numbers, PROCESS_NUMBERS)) {
            (void)map_put_number(&inhabited, (uint64_t)numbers[PROCESS_CALL], 1);
            BUF_PUSH(&live, numbers[PROCESS_PID]);
        }
    MAP_FOREACH (line, &lines->calls)
        if (journal_take_numbers(&(struct str){line->ptr, line->len}, numbers, 1))
            restore_call(sandbox, *line, map_get(&inhabited, (uint64_t)numbers[LINE_KEY]));
    MAP_FOREACH (group, &sandbox->groups)
        if (!read_process(lines, group->process->pid, numbers))
            BUF_PUSH(&gone, group);
    for (size_t i = 0; i < BUF_COUNT(&gone, struct group *); i++) {
        group = BUF_ITEMS(&gone, struct group *)[i];
        group_forget_process(sandbox, group->process);
        group_remove(sandbox, group);
    }
    for (size_t i = 0; i < BUF_COUNT(&live, int64_t); i++)
        restore_process(sandbox, lines, (int32_t)BUF_ITEMS(&live, int64_t)[i], ANCESTRY_KEPT);
}
