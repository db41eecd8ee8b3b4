#include "cli/exec_process.h"

#include "base/io.h"
#include "base/json.h"

static bool is_id(struct str text)
{
    int64_t number;
    return str_to_int(text, &number) == 0 && number >= 0 && number < UINT32_MAX;
}

static struct str name_of(struct str setting)
{
    struct str name = STR("");
    str_split(&setting, '=', &name);
    return name;
}

/* NULL if we have no such variable. */
static const char *own_setting(const char *name)
{
    for (char **each = environ; *each; each++)
        if (str_is(name_of(str_of(*each)), name))
            return *each;
    return NULL;
}

int exec_process_read_options(const struct invocation *invocation, struct command_line *line)
{
    const struct config *config = invocation->config;
    line->cwd = config->cwd;
    line->user = arguments_have(invocation->arguments, "user") ? config->user : NULL; /* not the worker's */
    if (line->cwd && line->cwd[0] != '/')
        return error_set(invocation->error, "--cwd must be an absolute path");
    struct str gid = str_of(line->user), uid = STR_NONE;
    str_split(&gid, ':', &uid);
    if (line->user && (!is_id(uid) || (gid.len && !is_id(gid))))
        return error_set(invocation->error, "--user must be UID or UID:GID, in numbers");
    for (size_t i = 0; i < config->variables.count; i++) {
        const char *given = config->variables.items[i];
        const char *setting = strchr(given, '=') ? given : own_setting(given);
        if (!setting || setting[0] == '=')
            return error_set(invocation->error,
                             "--env must be NAME=VALUE, or the name of a variable that is set");
        BUF_PUSH(&line->env, setting);
    }
    return line->env.failed ? error_errno(invocation->error, ENOMEM, "--env") : 0;
}

static void set_variable(json_t *env, struct str setting)
{
    for (size_t i = json_array_size(env); i--;)
        if (str_equal(name_of(json_str(json_array_get(env, i))), name_of(setting)))
            json_array_remove(env, i);
    json_array_append_new(env, json_text(setting));
}

/* As with an engine, a user other than root gets none of the container's capabilities. */
static void set_user(json_t *process, const char *user)
{
    struct str gid = str_of(user), uid = STR_NONE;
    int64_t user_id = 0, group_id = json_int_at(process, "user.gid");
    str_split(&gid, ':', &uid);
    (void)str_to_int(uid, &user_id);
    if (gid.len)
        (void)str_to_int(gid, &group_id);
    json_put(process, "user", json_pack("{sI,sI}", "uid", (json_int_t)user_id, "gid", (json_int_t)group_id));
    if (user_id)
        json_put(process, "capabilities",
                 json_pack("{sO*}", "bounding", json_at(process, "capabilities.bounding")));
}

/* Older runsc would otherwise run it as root, whatever the container's user. */
int exec_process_file(const json_t *container, const struct command_line *line)
{
    static const char *const inherited[] = {"user", "cwd", "env", "capabilities", "noNewPrivileges"};
    CLEANUP(buf_done) struct buf text = {0};
    JSON_AUTO json_t *process = json_pack("{s[],s[],sb}", "args", "env", "terminal", line->has_console);
    for (size_t i = 0; i < COUNT(inherited); i++)
        json_put(process, inherited[i],
                 json_deep_copy(json_at(json_at(container, "spec.process"), inherited[i])));
    for (char **word = line->program; *word; word++)
        json_array_append_new(json_at(process, "args"), json_text(str_of(*word)));
    for (size_t i = 0; i < BUF_COUNT(&line->env, const char *); i++)
        set_variable(json_at(process, "env"), str_of(BUF_ITEMS(&line->env, const char *)[i]));
    json_put(process, "cwd", json_text(str_of(line->cwd)));
    if (line->user)
        set_user(process, line->user);
    json_add(&text, process);
    return text.failed ? -ENOMEM : memory_file("process", buf_str(&text));
}
