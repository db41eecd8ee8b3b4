#include "store/objects.h"
#include "store/calls.h"
#include "store/row.h"
#include "track/process.h"

#define INPUT_BYTES_KEPT MIB

/* Returns 1 with the statement on the row. */
static int fetch(sqlite3 *db, sqlite3_stmt **statement, const char *sql, int64_t id, struct error *error)
{
    TRY(statement_start(db, statement, sql, CELLS(cell_int(id)), error));
    return statement_step(*statement, error);
}

int objects_load_sandbox(struct object_reader *reader, const struct stored_objects *objects,
                         struct error *error)
{
    struct sandbox *sandbox = objects->sandbox;
    int found = fetch(reader->db, &reader->sandbox,
                      "SELECT id, verified, facts, arch FROM sandbox WHERE key = ?", objects->key, error);
    if (found > 0) {
        str_copy(sandbox->id, sizeof sandbox->id, column_text(reader->sandbox, 0));
        sandbox->verified = sqlite3_column_int(reader->sandbox, 1);
        workload_unref(sandbox->workload);
        sandbox->workload = workload_new(json_parse(column_text(reader->sandbox, 2)));
        sandbox->arch = sqlite3_column_int(reader->sandbox, 3) == ARCH_ARM64 ? ARCH_ARM64 : ARCH_X86_64;
    }
    sqlite3_reset(reader->sandbox);
    return MIN(found, 0);
}

static int load_container(struct object_reader *reader, struct stored_objects *objects, uint32_t number,
                          struct container **ret, struct error *error)
{
    struct container *container = objects->sandbox->last_container;
    int found = container && container->stored_as == number
                    ? 0
                    : fetch(reader->db, &reader->container,
                            "SELECT name, facts, started_ns, first_pid FROM container WHERE id = ?",
                            object_id(objects->key, number), error);
    container = sandbox_container(objects->sandbox, found > 0 ? column_text(reader->container, 0) : STR_NONE);
    if (found > 0 && container && container->stored_as != number) {
        workload_unref(container->workload);
        container->workload = workload_new(json_parse(column_text(reader->container, 1)));
        container->described = container->workload && container->workload->described;
        container->started = sqlite3_column_int64(reader->container, 2);
        container->first_pid = sqlite3_column_int(reader->container, 3);
        container->stored_as = number;
    }
    sqlite3_reset(reader->container);
    *ret = container;
    return MIN(found, 0);
}

void stored_arguments_split(struct str args, const json_t *array, struct buf *out)
{
    struct str argument;
    for (size_t i = 0; i < json_array_size(array); i++) {
        argument = json_str(json_array_get(array, i));
        BUF_PUSH(out, argument);
    }

    while (!array && str_split(&args, ' ', &argument))
        BUF_PUSH(out, argument);
}

static int load_program(struct object_reader *reader, struct stored_objects *objects, uint32_t number,
                        struct program **ret, struct error *error)
{
    struct program *program = *ret = map_get(&objects->programs, number), model = {.traits = PROGRAM_UNKNOWN};
    if (program)
        return 0;
    int found = fetch(reader->db, &reader->program,
                      "SELECT path, name, argv0, args, traits, sha256, inode, ctime, stdio_kinds, stdin, "
                      "stdout, stderr, arguments"
                      " FROM program WHERE id = ?",
                      object_id(objects->key, number), error);
    TRY(found);
    sqlite3_stmt *row = reader->program;
    if (found) {
        model = (struct program){.path = column_text(row, 0),
                                 .name = column_text(row, 1),
                                 .argv0 = column_text(row, 2),
                                 .args = column_text(row, 3),
                                 .traits = (unsigned)sqlite3_column_int(row, 4),
                                 .sha256 = column_text(row, 5),
                                 .inode = sqlite3_column_int64(row, 6),
                                 .ctime = sqlite3_column_int64(row, 7)};
        for (int fd = 0; fd < (int)COUNT(model.stdio); fd++)
            model.stdio[fd] = (struct stdio){
                .kind = ((unsigned)sqlite3_column_int(row, 8) >> 4 * fd & ROW_KIND_MASK) % FILE_KIND_COUNT,
                .name = column_text(row, 9 + fd)};
    }
    CLEANUP(buf_done) struct buf argv = {0};
    JSON_AUTO json_t *arguments = found ? json_parse(column_text(row, 12)) : NULL;
    BUF_PUSH(&argv, model.argv0);
    stored_arguments_split(model.args, arguments, &argv);
    program = program_new(
        objects->sandbox, &model,
        (struct str_list){.items = BUF_ITEMS(&argv, struct str), .count = BUF_COUNT(&argv, struct str)},
        (struct str_list){0});
    sqlite3_reset(row);
    if (!program || map_put(&objects->programs, number, program) < 0) {
        program_unref(objects->sandbox, program);
        return error_errno(error, ENOMEM, "history");
    }
    program->stored_as = found ? number : 0;
    *ret = program;
    return 0;
}

int objects_load_call(struct object_reader *reader, struct stored_objects *objects, uint32_t number,
                      struct call **ret, struct error *error)
{
    if ((*ret = map_get(&objects->calls, number)))
        return 0;
    TRY(calls_load(reader->db, &reader->call, objects->key, number, ret, error));
    objects->input_bytes +=
        *ret ? json_string_length((*ret)->input) + json_string_length((*ret)->cmdline) : 0;
    if (!*ret || map_put(&objects->calls, number, *ret) == 0)
        return 0;
    call_unref(STEAL(*ret));
    return error_errno(error, ENOMEM, "history");
}

static int load_process(struct object_reader *reader, struct stored_objects *objects, uint32_t number,
                        unsigned generations, struct process **ret, struct error *error)
{
    CLEANUP(buf_done) struct buf cwd = {0};
    *ret = map_get(&objects->processes, number);
    if (*ret || !number || !generations)
        return 0;
    int found =
        fetch(reader->db, &reader->process,
              "SELECT pid, ppid, sid, uid, gid, started_ns, parent, program, container, call, vpid, cwd"
              " FROM process WHERE id = ?",
              object_id(objects->key, number), error);
    if (found <= 0)
        return found;
    int64_t row[11];
    for (int i = 0; i < (int)COUNT(row); i++)
        row[i] = sqlite3_column_int64(reader->process, i);
    buf_add(&cwd, column_text(reader->process, COUNT(row)));
    sqlite3_reset(reader->process);

    struct process model = {.pid = (int32_t)row[0],
                            .ppid = (int32_t)row[1],
                            .sid = (int32_t)row[2],
                            .uid = (uint32_t)row[3],
                            .gid = (uint32_t)row[4],
                            .started = row[5],
                            .vpid = (int32_t)row[10],
                            .cwd = cwd.len ? buf_str(&cwd) : STR_NONE};
    /* A parent is always stored first, which also rules out a cycle in a damaged file. */
    TRY(load_process(reader, objects, row[6] < number ? (uint32_t)row[6] : 0, generations - 1, &model.parent,
                     error));
    TRY(load_program(reader, objects, (uint32_t)row[7], &model.program, error));
    TRY(load_container(reader, objects, (uint32_t)row[8], &model.container, error));
    if (model.vpid && model.container)
        model.container->foreign_tasks =
            MAX(model.container->foreign_tasks,
                (uint32_t)MAX(row[0] - model.container->first_pid + 1 - row[10], 0));
    if (row[9])
        TRY(objects_load_call(reader, objects, (uint32_t)row[9], &model.call, error));
    struct process *process = process_new(objects->sandbox, &model);
    if (!process || map_put(&objects->processes, number, process) < 0) {
        process_unref(objects->sandbox, process);
        return error_errno(error, ENOMEM, "history");
    }
    process->stored_as = number;
    *ret = process;
    return 0;
}

int objects_load_process(struct object_reader *reader, struct stored_objects *objects, uint32_t number,
                         struct process **ret, struct error *error)
{
    return load_process(reader, objects, number, ANCESTRY_LIMIT, ret, error);
}

int objects_load_actor(struct object_reader *reader, struct stored_objects *objects, uint32_t number,
                       struct event *event, struct error *error)
{
    if ((event->process = map_get(&objects->processes, number)) ||
        (event->call = map_get(&objects->calls, number)) || !number)
        return 0;
    if (objects->input_bytes > INPUT_BYTES_KEPT)
        stored_objects_done(objects);
    TRY(objects_load_process(reader, objects, number, &event->process, error));
    return event->process ? 0 : objects_load_call(reader, objects, number, &event->call, error);
}

void stored_objects_done(struct stored_objects *objects)
{
    struct process *process;
    struct call *call;
    struct program *program;
    MAP_FOREACH (process, &objects->processes)
        process_unref(objects->sandbox, process);
    MAP_FOREACH (program, &objects->programs)
        program_unref(objects->sandbox, program);
    MAP_FOREACH (call, &objects->calls)
        call_unref(call);
    map_done(&objects->calls);
    map_done(&objects->processes);
    map_done(&objects->programs);
    objects->input_bytes = 0;
}

void object_reader_done(struct object_reader *reader)
{
    sqlite3_finalize(reader->sandbox);
    sqlite3_finalize(reader->process);
    sqlite3_finalize(reader->program);
    sqlite3_finalize(reader->container);
    sqlite3_finalize(reader->call);
}
