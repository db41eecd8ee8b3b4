/* Numbers and stores what events refer to: texts, containers, programs and processes, each once. */
#include "store/recorder.h"

#include "base/text.h"
#include "store/row.h"

struct cell recorder_id_cell(struct recorder *recorder, uint32_t number)
{
    return cell_int(object_id(recorder_key(recorder), number));
}

void recorder_forget_strings(struct recorder *recorder)
{
    map_done(&recorder->strings);
    recorder->string_floor = recorder->last_string + 1;
}

struct span {
    int64_t first_row, last_row;
    uint32_t call, last_object;
};

void recorder_extend_span(struct recorder *recorder, const struct call *call)
{
    if (!call || !call->stored_as)
        return;
    int64_t row = (int64_t)recorder->last_row + 1;
    struct span *span = map_get_or_add(&recorder->spans, call->stored_as, sizeof *span, SIZE_MAX);
    recorder->job.statements.failed |= !span;
    if (span)
        *span = (struct span){.first_row = span->call ? span->first_row : row,
                              .last_row = row,
                              .call = call->stored_as,
                              .last_object = recorder->last_object};
}

void recorder_write_spans(struct recorder *recorder)
{
    const struct span *span;
    MAP_FOREACH (span, &recorder->spans)
        job_add(&recorder->job, PUT_CALL_SPAN,
                CELLS(recorder_id_cell(recorder, span->call), cell_int(span->first_row),
                      cell_int(span->last_row), cell_int(span->last_object)));
    map_free_values(&recorder->spans);
}

struct rooms {
    struct buf hidden, distinct;
};

static void rooms_done(struct rooms *rooms)
{
    buf_done(&rooms->hidden);
    buf_done(&rooms->distinct);
}

/* With no secret value in it, and so that paths which are not UTF-8 do not merge. */
static struct cell path_cell(const struct recorder *recorder, struct str path, struct rooms *rooms)
{
    path = holdings_hide(recorder->sandbox->holdings, path, &rooms->hidden);
    if (text_is_clean(path) && !str_contains(path, STR("\xef\xbf\xbd")))
        return cell_text(path);
    text_add_distinct(&rooms->distinct, path);
    return cell_text(buf_str(&rooms->distinct));
}

uint32_t recorder_intern(struct recorder *recorder, struct str text)
{
    if (!text.len)
        return 0;
    uint64_t hash = hash_text(text);
    uint32_t number = (uint32_t)map_get_number(&recorder->strings, hash);
    if (number)
        return number;
    CLEANUP(rooms_done) struct rooms rooms = {0};
    number = ++recorder->last_string;
    (void)map_put_number(&recorder->strings, hash, number); /* if that fails, it is merely stored again */
    job_add(&recorder->job, PUT_STRING,
            CELLS(recorder_id_cell(recorder, number), path_cell(recorder, text, &rooms)));
    return number;
}

/* Spaces part the names, so a marker among them goes without its own. */
uint32_t recorder_intern_names(struct recorder *recorder, struct str names)
{
    CLEANUP(buf_done) struct buf hidden = {0}, room = {0};
    struct holdings *holdings = recorder->sandbox->holdings;
    if (holdings_hide(holdings, names, &room).ptr == names.ptr)
        return recorder_intern(recorder, names);
    for (struct str name, piece; str_split(&names, ' ', &name);) {
        buf_separate(&hidden, " ");
        for (name = holdings_hide(holdings, name, &room); str_split(&name, ' ', &piece);)
            buf_add(&hidden, piece);
    }
    return recorder_intern(recorder, buf_str(&hidden));
}

static uint32_t store_container(struct recorder *recorder, struct container *container)
{
    bool is_stored = container->stored_as >= recorder->object_floor;
    if (is_stored && !container->facts_changed)
        return container->stored_as;
    CLEANUP(buf_done) struct buf facts = {0};
    if (container->workload)
        json_add(&facts, container->workload->facts);
    container->stored_as = is_stored ? container->stored_as : ++recorder->last_object;
    container->facts_changed = false;
    job_add(&recorder->job, PUT_CONTAINER,
            CELLS(recorder_id_cell(recorder, container->stored_as),
                  cell_text(container_true_id(recorder->sandbox, container)),
                  cell_text(facts.len ? buf_str(&facts) : STR_NONE), cell_int(container->started),
                  cell_int(container->first_pid)));
    return container->stored_as;
}

/* Empty if the spaces in `masked` show where each argument ends. */
static void add_boundaries(struct buf *out, const struct program *program, struct str masked,
                           const struct privacy *privacy)
{
    if (!str_contains(program->arg_list, STR(" ")) && !program_ends_with_empty_argument(program) &&
        str_equal(masked, program->args))
        return;
    JSON_AUTO json_t *arguments = privacy_mask_argument_list(privacy, program);
    json_add(out, arguments);
}

static uint32_t store_program(struct recorder *recorder, struct program *program,
                              const struct privacy *privacy)
{
    if (program->stored_as >= recorder->object_floor)
        return program->stored_as;
    CLEANUP(buf_done)
    struct buf args = {0}, argv0 = {0}, environment = {0}, name_room = {0}, in = {0}, out = {0}, err = {0},
               environment_room = {0}, arguments = {0};
    CLEANUP(rooms_done) struct rooms rooms = {0};
    struct holdings *holdings = recorder->sandbox->holdings;
    const struct stdio *stdio = program->stdio;
    privacy_mask_part(privacy, program, program->args, &args);
    buf_puts(&args, program->args.len == ARGS_LIMIT ? CUT_MARK : "");
    add_boundaries(&arguments, program, buf_str(&args), privacy);
    privacy_mask(privacy, program->argv0, &argv0);
    for (struct str rest = program->environment, entry, name; str_split(&rest, '\0', &entry);)
        if (str_split(&(struct str){entry.ptr, entry.len}, '=', &name) && privacy_keeps(privacy, name)) {
            buf_separate(&environment, " ");
            buf_add(&environment, entry);
        }
    program->stored_as = ++recorder->last_object;
    job_add(
        &recorder->job, PUT_PROGRAM,
        CELLS(recorder_id_cell(recorder, program->stored_as), path_cell(recorder, program->path, &rooms),
              cell_text(holdings_hide(holdings, program->name, &name_room)),
              cell_text(program->argv0.ptr ? buf_str(&argv0) : STR_NONE), cell_text(buf_str(&args)),
              cell_text(environment.len ? holdings_hide(holdings, buf_str(&environment), &environment_room)
                                        : STR_NONE),
              cell_int(program->traits), cell_text(program->sha256), cell_int(program->inode),
              cell_int(program->ctime), cell_int(stdio[0].kind | stdio[1].kind << 4 | stdio[2].kind << 8),
              cell_text(holdings_hide(holdings, stdio[0].name, &in)),
              cell_text(holdings_hide(holdings, stdio[1].name, &out)),
              cell_text(holdings_hide(holdings, stdio[2].name, &err)),
              cell_text(arguments.len ? buf_str(&arguments) : STR_NONE)));
    return program->stored_as;
}

static uint32_t store_process(struct recorder *recorder, struct process *process,
                              const struct privacy *privacy);

static uint32_t add_process_row(struct recorder *recorder, const struct process *process,
                                const struct call *call, const struct privacy *privacy)
{
    CLEANUP(buf_done) struct buf room = {0};
    uint32_t parent = store_process(recorder, process->parent, privacy),
             program = store_program(recorder, process->program, privacy);
    uint32_t container = store_container(recorder, process->container), number = ++recorder->last_object;
    job_add(&recorder->job, PUT_PROCESS,
            CELLS(recorder_id_cell(recorder, number), cell_int(process->pid), cell_int(process->ppid),
                  cell_int(process->sid), cell_int(process->uid), cell_int(process->gid), cell_int(parent),
                  cell_int(program), cell_int(container),
                  cell_text(holdings_hide(recorder->sandbox->holdings, process->cwd, &room)),
                  cell_int(process->started), cell_nonzero(call ? call->stored_as : 0),
                  cell_nonzero(process->vpid)));
    recorder_extend_span(recorder, call);
    return number;
}

static void replace_row(struct recorder *recorder, uint32_t old, uint32_t new)
{
    job_add(&recorder->job, REPLACE_PROCESS,
            CELLS(recorder_id_cell(recorder, old), cell_int(new), cell_int(recorder->sandbox->now)));
}

static uint32_t store_process(struct recorder *recorder, struct process *process,
                              const struct privacy *privacy)
{
    if (process && process->container->facts_changed)
        store_container(recorder, process->container);
    if (!process || process->stored_as >= recorder->object_floor)
        return process ? process->stored_as : 0;
    uint32_t replaces = process->stored_as ? process->stored_as : process->replaces;
    process->stored_as = add_process_row(recorder, process, process->call, privacy);
    process->serving_call = 0;
    if (replaces)
        replace_row(recorder, replaces, process->stored_as);
    return process->stored_as;
}

/* An event has its call through its process. So one that serves a declared call has a row for that too, which
 * is replaced from the start, and so is never listed. */
uint32_t recorder_process_of(struct recorder *recorder, const struct event *event,
                             const struct privacy *privacy)
{
    struct process *process = event->process;
    uint32_t own = store_process(recorder, process, privacy);
    if (!process || event_call(event) == process->call)
        return own;
    if (process->serving_call != event->call->stored_as) {
        process->serving_call = event->call->stored_as;
        process->serving_as = add_process_row(recorder, process, event->call, privacy);
        replace_row(recorder, process->serving_as, own);
    }
    return process->serving_as;
}
