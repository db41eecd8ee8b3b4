#include "track/process.h"

#include "base/path.h"

static size_t joined_size(struct str_list list, size_t limit)
{
    size_t size = 0;
    for (size_t i = 0; i < list.count && size < limit; i++)
        size += list.items[i].len + (i > 0);
    return MIN(size, limit);
}

static struct str place(char **room, struct str text)
{
    if (!text.ptr)
        return text;
    *room = mempcpy(*room, text.ptr, text.len);
    return (struct str){*room - text.len, text.len};
}

static struct str place_joined(char **room, struct str_list list, char separator, size_t size)
{
    const char *start = *room, *end = start + size;
    for (size_t i = 0; i < list.count && *room < end; i++) {
        if (i > 0)
            *(*room)++ = separator;
        place(room, str_head(list.items[i], (size_t)(end - *room)));
    }
    return (struct str){start, size};
}

struct program *program_new(struct sandbox *sandbox, const struct program *model, struct str_list argv,
                            struct str_list env)
{
    struct program draft = *model;
    struct str_list args = {&model->args, model->args.len > 0};
    if (argv.count) {
        draft.argv0 = argv.items[0];
        args = (struct str_list){argv.items + 1, argv.count - 1};
    }
    if (!env.count)
        env = (struct str_list){&model->environment, model->environment.ptr != NULL};
    env.count = sandbox->keeps_environment ? env.count : 0;

    struct str *texts[] = {&draft.path,          &draft.argv0,         &draft.sha256,
                           &draft.stdio[0].name, &draft.stdio[1].name, &draft.stdio[2].name};
    size_t args_size = joined_size(args, ARGS_LIMIT), env_size = joined_size(env, ENVIRONMENT_LIMIT);
    size_t size = sizeof draft + COMM_LIMIT + 1 + 2 * args_size + env_size;
    for (size_t i = 0; i < COUNT(texts); i++)
        size += MIN(texts[i]->len, PATH_LIMIT);
    struct program *program = sandbox_alloc(sandbox, size);
    if (!program)
        return NULL;

    char *room = (char *)(program + 1);
    for (size_t i = 0; i < COUNT(texts); i++)
        *texts[i] = place(&room, str_head(*texts[i], PATH_LIMIT));
    draft.arg_list = place_joined(&room, args, '\0', args_size);
    draft.environment = env.count ? place_joined(&room, env, '\0', env_size) : STR_NONE;
    draft.cmdline.ptr = room;
    draft.name = place(&room, str_head(draft.name, COMM_LIMIT));
    if (args.count)
        *room++ = ' ';
    draft.args = place_joined(&room, args, ' ', args_size);
    draft.cmdline.len = (size_t)(room - draft.cmdline.ptr);
    if (draft.traits & PROGRAM_UNKNOWN)
        draft.args = draft.arg_list = draft.cmdline = STR_NONE;
    draft.refs = 1;
    draft.stored_as = 0;
    *program = draft;
    return program;
}

struct program *program_unknown(struct sandbox *sandbox)
{
    return program_new(sandbox, &(struct program){.traits = PROGRAM_UNKNOWN}, (struct str_list){0},
                       (struct str_list){0});
}

void program_unref(struct sandbox *sandbox, struct program *program)
{
    if (program && --program->refs == 0)
        sandbox_release(sandbox, program);
}

static struct process *copy_with_parent(struct sandbox *sandbox, const struct process *model,
                                        struct process *parent)
{
    struct str cwd = model->cwd.len <= PATH_LIMIT ? model->cwd : STR_NONE;
    struct process *process =
        model->program && model->container ? sandbox_alloc(sandbox, sizeof *process + cwd.len) : NULL;
    if (!process)
        return NULL;
    char *room = (char *)(process + 1);
    *process = *model;
    process->refs = 1;
    process->cwd = place(&room, cwd);
    process->parent = parent;
    process->depth = parent ? parent->depth + 1 : 0;
    process->program->refs++;
    process->container->refs++;
    call_ref(process->call);
    if (parent)
        parent->refs++;
    return process;
}

/* A copy of the nearest `count` of the line, so that the far end can be freed. */
static struct process *shorten_line(struct sandbox *sandbox, const struct process *nearest, unsigned count)
{
    struct process *parent = count > 1 ? shorten_line(sandbox, nearest->parent, count - 1) : NULL;
    struct process *copy = copy_with_parent(sandbox, nearest, parent);
    process_unref(sandbox, parent);
    return copy;
}

struct process *process_new(struct sandbox *sandbox, const struct process *model)
{
    bool too_deep = model->parent && model->parent->depth + 1 >= ANCESTRY_LIMIT;
    struct process *shortened = too_deep ? shorten_line(sandbox, model->parent, ANCESTRY_KEPT) : NULL;
    struct process *process = copy_with_parent(sandbox, model, too_deep ? shortened : model->parent);
    process_unref(sandbox, shortened);
    if (process) {
        process->stored_as = process->replaces = process->serving_as = 0;
        process->serving_call = 0;
    }
    return process;
}

void process_unref(struct sandbox *sandbox, struct process *process)
{
    while (process && --process->refs == 0) {
        struct process *parent = process->parent;
        process->container->refs--;
        call_unref(process->call);
        program_unref(sandbox, process->program);
        sandbox_release(sandbox, process);
        process = parent;
    }
}
