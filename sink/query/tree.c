#include "base/arena.h"
#include "base/map.h"
#include "query/command.h"
#include "query/story.h"
#include "store/lookup.h"

#define PROCESS_LIMIT 50000

struct branch {
    json_t *process;
    struct branch *parent, *first_child, *last_child, *next_sibling;
    int64_t program;
};

struct tree {
    struct arena arena;
    struct map by_row, by_pid;
    struct branch root;
    json_t *all;
};

static void tree_done(struct tree *tree)
{
    arena_done(&tree->arena);
    map_done(&tree->by_row);
    map_done(&tree->by_pid);
    json_decref(tree->all);
}

static struct branch *add_branch(struct tree *tree, sqlite3_stmt *row, uint64_t identity)
{
    struct branch *branch = ARENA_NEW(&tree->arena, struct branch, 1),
                  *parent = map_get(&tree->by_row, (uint64_t)sqlite3_column_int64(row, PROCESS_PARENT));
    json_t *process = json_pack("{so,so,so,s[],s[]}", "pid", column_json(row, PROCESS_PID), "ppid",
                                column_json(row, PROCESS_PPID), "started_ns",
                                column_json(row, PROCESS_STARTED), "earlier", "alerts");
    if (json_array_append_new(tree->all, process) < 0 || !branch ||
        map_put(&tree->by_pid, identity, branch) < 0)
        return NULL;
    /* A child starts out with its parent's program, which is not one that it ran itself. */
    *branch = (struct branch){.process = process, .parent = parent ? parent : &tree->root};
    json_object_set_new(process, "forked", json_boolean(parent != NULL));
    *(branch->parent->last_child ? &branch->parent->last_child->next_sibling : &branch->parent->first_child) =
        branch;
    branch->parent->last_child = branch;
    return branch;
}

static int add_state(struct tree *tree, sqlite3_stmt *row)
{
    static const char *const members[] = {
        [PROCESS_CONTAINER] = "container_id", "exe", "cmdline", "uid", "ended_ns", "exit_status", "call"};
    uint64_t identity = hash_join((uint64_t)sqlite3_column_int64(row, PROCESS_PID),
                                  (uint64_t)sqlite3_column_int64(row, PROCESS_STARTED));
    int64_t program = sqlite3_column_int64(row, PROCESS_PROGRAM);
    struct branch *branch = map_get(&tree->by_pid, identity);
    bool adds_nothing = branch && sqlite3_column_int64(row, PROCESS_OWN_ROW);
    if (!branch)
        branch = add_branch(tree, row, identity);
    if (!branch || map_put(&tree->by_row, (uint64_t)sqlite3_column_int64(row, PROCESS_NUMBER), branch) < 0)
        return -ENOMEM;
    if (adds_nothing)
        return 0;
    if (branch->program && branch->program != program) {
        if (!json_is_true(json_at(branch->process, "forked")))
            json_array_append(json_at(branch->process, "earlier"), json_at(branch->process, "command"));
        json_object_set_new(branch->process, "forked", json_false());
    }
    branch->program = program;
    for (int column = PROCESS_CONTAINER; column <= PROCESS_CALL; column++)
        json_object_set_new(branch->process, members[column], column_json(row, column));
    json_object_set_new(branch->process, "command",
                        command_of_stored(column_text(row, PROCESS_NAME), column_text(row, PROCESS_ARGS),
                                          column_text(row, PROCESS_ARGUMENTS)));
    json_object_set_new(branch->process, "stdio_socket", column_json(row, PROCESS_STDIO_SOCKET));
    return 0;
}

static void add_alerts(const json_t *alerts, struct tree *tree)
{
    for (size_t i = 0; i < json_array_size(alerts); i++) {
        json_t *alert = json_array_get(alerts, i);
        const struct branch *branch = map_get(&tree->by_row, (uint64_t)json_int_at(alert, "process"));
        json_object_del(alert, "process");
        if (branch)
            json_array_append(json_at(branch->process, "alerts"), alert);
    }
}

static json_t *flatten(const struct branch *root)
{
    json_t *list = json_array();
    int64_t depth = 0;
    for (const struct branch *branch = root->first_child; branch;) {
        json_object_set_new(branch->process, "depth", json_integer(depth));
        json_object_set_new(branch->process, "last", json_boolean(!branch->next_sibling));
        json_array_append(list, branch->process);
        if (branch->first_child) {
            branch = branch->first_child;
            depth++;
            continue;
        }
        for (; !branch->next_sibling && branch->parent != root; depth--)
            branch = branch->parent;
        branch = branch->next_sibling;
    }
    return list;
}

int story_processes(sqlite3 *db, int64_t key, const char *call, json_t **ret, struct error *error)
{
    CLEANUP(tree_done) struct tree tree = {.all = json_array()};
    STATEMENT_AUTO sqlite3_stmt *rows = NULL;
    CLEANUP(map_done) struct map offenders = {0};
    JSON_AUTO json_t *alerts = NULL;
    bool is_cut = false;
    int more;
    struct call_span span = {.last_object = UINT32_MAX};
    if (call)
        TRY(calls_span(db, key, call, &span, error));
    TRY(lookup_process_alerts(db, key, call, &alerts, error));
    for (size_t i = 0; i < MIN(json_array_size(alerts), PROCESS_LIMIT); i++)
        (void)map_put_number(&offenders, (uint64_t)json_int_at(json_array_get(alerts, i), "process"), 1);
    TRY(lookup_processes(db, key, &span, &rows, error));
    /* Past the limit, only those that raised an alert are taken. */
    while ((more = statement_step(rows, error)) > 0 && !(is_cut && !offenders.count)) {
        bool has_offended = map_remove(&offenders, (uint64_t)sqlite3_column_int64(rows, PROCESS_NUMBER));
        if (call && !str_is(column_text(rows, PROCESS_CALL), call))
            continue;
        is_cut |= json_array_size(tree.all) >= PROCESS_LIMIT;
        if ((!is_cut || has_offended) && add_state(&tree, rows) < 0)
            return error_errno(error, ENOMEM, "processes");
    }
    TRY(more);
    add_alerts(alerts, &tree);
    *ret = flatten(&tree.root);
    return is_cut;
}
