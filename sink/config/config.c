#include "config/config.h"

#include <pwd.h>
#include <stdio.h>

#include "base/path.h"
#include "base/tcp.h"
#include "base/text.h"
#include "base/units.h"

static const char *const usual_roots[] = {
    "/var/run/docker/runtime-runc/moby",
    "/run/containerd/runsc/*",
    "/run/containerd/runc/*", /* through containerd's own shim */
    "/var/run/runsc",
    "/run/user/0/runsc", /* runsc's default in root's login session, and so podman's */
};

static int find_setting(struct str name, bool as_key, const struct setting **ret, struct error *error)
{
    char dashed[64];
    str_copy(dashed, sizeof dashed, name);
    for (char *c = dashed; (c = strchr(c, '_'));)
        *c = '-';
    struct suggestion suggestion = {.word = str_of(dashed)};
    for (size_t i = 0; i < setting_count; i++) {
        if (as_key && settings[i].option_only)
            continue;
        if (strcmp(settings[i].name, dashed) == 0) {
            *ret = &settings[i];
            return 0;
        }
        suggestion_offer(&suggestion, settings[i].name);
    }
    if (as_key)
        suggestion_offer(&suggestion, "outputs");
    const char *hint = suggestion_hint(&suggestion);
    for (char *c = suggestion.hint; as_key && (c = strchr(c, '-'));)
        *c = '_';
    return error_set(error, "unknown %s%.*s'%s", as_key ? "key '" : "option '--", STR_ARG(name), hint);
}

static int parse_quantity(const struct setting *setting, const char *text, int64_t *ret, struct error *error)
{
    static const struct quantity {
        int (*parse)(struct str text, int64_t *ret);
        const char *description;
    } kinds[] = {
        {.parse = str_to_int, .description = "a whole number"},
        {.parse = duration_parse, .description = "a duration with a unit, such as 30s or 7d"},
        {.parse = size_parse, .description = "a size, such as 500MB or 2GiB"},
    };
    const struct quantity *kind = &kinds[setting->type - SETTING_NUMBER];
    int64_t least = 0;
    if (kind->parse(str_of(text), ret) < 0 || *ret < 0)
        return error_set(error, "'%s' is not %s", text, kind->description);
    if (setting->is_retention_age && duration_has_capital_m(str_of(text)))
        return error_set(error, "'%s' could mean months or minutes; write 'months' or 'min' in place of M",
                         text);
    if (setting->least && kind->parse(str_of(setting->least), &least) == 0 && *ret < least)
        return error_set(error, "'%s' is less than the least allowed, %s", text, setting->least);
    return 0;
}

static int take_option(char ***argv, struct given_option *ret, struct error *error)
{
    const char *word = **argv + 2, *equals = strchr(word, '=');
    int64_t unused;
    TRY(find_setting(str_head(str_of(word), strcspn(word, "=")), false, &ret->setting, error));
    if (equals)
        ret->value = equals + 1;
    else
        ret->value = ret->setting->type <= SETTING_AUDIT ? "true" : *++*argv;
    if (!ret->value || !*ret->value)
        return error_set(error, "--%s needs a value", ret->setting->name);
    if (ret->setting->type >= SETTING_NUMBER && parse_quantity(ret->setting, ret->value, &unused, error) < 0)
        return error_set(error, "--%s: %s", ret->setting->name, error->text);
    return 0;
}

int arguments_parse(int argc, char **argv, struct arguments *ret, struct error *error)
{
    *ret = (struct arguments){.options = calloc((size_t)argc, sizeof *ret->options),
                              .words.items = calloc((size_t)argc + 1, sizeof(char *)),
                              .as_root = geteuid() == 0,
                              .raw = argv};
    if (!ret->options || !ret->words.items)
        return error_errno(error, ENOMEM, "arguments");
    bool only_words = false;
    while (*++argv) {
        struct str word = str_of(*argv);
        /* An SQL query may begin with a comment. */
        if (only_words || word.len < 2 || word.ptr[0] != '-' || str_starts(word, STR("-- ")))
            ret->words.items[ret->words.count++] = *argv;
        else if (str_is(word, "--"))
            only_words = true;
        else if (str_is(word, "--help") || str_is(word, "-h"))
            ret->help = true;
        else if (str_is(word, "--version"))
            ret->version = true;
        else if (word.ptr[1] != '-')
            return error_set(error, "unknown option '%s'; if it is not meant for sandwatch, put -- before it",
                             *argv);
        else
            TRY(take_option(&argv, &ret->options[ret->option_count++], error));
    }
    return 0;
}

static const char *given_value(const struct arguments *arguments, const char *name)
{
    for (size_t i = arguments->option_count; i--;)
        if (strcmp(arguments->options[i].setting->name, name) == 0)
            return arguments->options[i].value;
    return NULL;
}

bool arguments_have(const struct arguments *arguments, const char *name)
{
    return given_value(arguments, name) != NULL;
}

char **arguments_repeat(const struct arguments *arguments, const char *program, const char *word)
{
    size_t count = 0;
    while (arguments->raw[count])
        count++;
    char **argv = calloc(count + 2, sizeof *argv);
    if (!argv)
        return NULL;
    memcpy(argv + 1, arguments->raw, count * sizeof *argv);
    argv[0] = (char *)program;
    argv[1] = (char *)word;
    return argv;
}

void arguments_done(struct arguments *arguments)
{
    free(arguments->options);
    free(arguments->words.items);
}

const char *config_path(struct config *config, const char *path)
{
    struct str folder = path_directory(str_of(config->file));
    if (path[0] == '/' || !folder.ptr || str_starts(str_of(path), STR("builtin:")))
        return path;
    return arena_printf(&config->arena, "%.*s/%s", STR_ARG(folder), path).ptr;
}

int strings_add(struct config *config, struct strings *list, const char *text, struct error *error)
{
    if (!list->items)
        list->items = ARENA_NEW(&config->arena, const char *, STRINGS_LIMIT);
    if (!list->items || !text || list->count == STRINGS_LIMIT)
        return error_set(error, "more than the limit of %d values", STRINGS_LIMIT);
    list->items[list->count++] = text;
    return 0;
}

static bool is_list(const struct setting *setting)
{
    return setting->type == SETTING_TEXTS || setting->type == SETTING_PATHS;
}

static void *member_of(struct config *config, const struct setting *setting)
{
    return (char *)config + setting->offset;
}

int audit_parse(struct str text, enum audit *ret)
{
    if (str_index(text, (const char *[]){"actions"}, 1) == 0) {
        *ret = AUDIT_ACTIONS;
        return 0;
    }
    TRY(boolean_parse(text));
    *ret = boolean_parse(text) ? AUDIT_ALL : AUDIT_OFF;
    return 0;
}

static int apply(struct config *config, const struct setting *setting, const char *text, struct error *error)
{
    void *member = member_of(config, setting);
    if (is_list(setting))
        return strings_add(config, member, text, error);
    if (setting->type >= SETTING_NUMBER)
        return parse_quantity(setting, text, member, error);
    if (setting->type == SETTING_AUDIT)
        return audit_parse(str_of(text), member) < 0
                   ? error_set(error, "'%s' is not true, false or actions", text)
                   : 0;
    if (setting->type != SETTING_FLAG)
        *(const char **)member = text;
    else if (boolean_parse(str_of(text)) < 0)
        return error_set(error, "'%s' is not true or false", text);
    else
        *(bool *)member = boolean_parse(str_of(text));
    return 0;
}

static int apply_key(struct config *config, const struct yaml *key, const struct yaml *value,
                     struct error *error)
{
    const struct setting *setting;
    const struct yaml *item;
    if (find_setting(key->text, true, &setting, error) < 0)
        return yaml_error(error, key, "%s", error->text);
    if (value->kind == YAML_LIST && !is_list(setting))
        return yaml_error(error, value, "%s takes one value, not a list", key->text.ptr);
    YAML_FOREACH (item, value) {
        const char *text = item->text.ptr;
        if (item->kind != YAML_SCALAR || !*text)
            return yaml_error(error, item, "%s needs a plain value", key->text.ptr);
        if (setting->type == SETTING_PATH || setting->type == SETTING_PATHS ||
            (setting->type == SETTING_PROGRAM && strchr(text, '/')))
            text = config_path(config, text);
        if (apply(config, setting, text, error) < 0)
            return yaml_error(error, item, "%s: %s", key->text.ptr, error->text);
    }
    return 0;
}

static int apply_document(struct config *config, const struct yaml *document,
                          const struct arguments *arguments, struct error *error)
{
    if (document->kind != YAML_MAP && document->kind != YAML_NULL)
        return yaml_error(error, document, "a config file is a mapping of keys to values");
    for (size_t i = 0; i < document->count; i++) {
        const struct yaml *key = yaml_key(document, i), *value = yaml_value(document, i);
        if (str_is(key->text, "outputs") && config->outputs)
            return yaml_error(error, key, "duplicate key 'outputs'");
        int r = 0;
        if (str_is(key->text, "outputs"))
            config->outputs = value;
        else if (!str_starts(key->text, STR("x-"))) /* a place for anchors */
            r = apply_key(config, key, value, error);
        if (r < 0 && !arguments->lenient)
            return r;
        if (r < 0 && !arguments->quiet)
            log_warning("%s", error->text);
    }
    return 0;
}

static const char *default_path(struct config *config, bool as_root, const char *for_root,
                                const char *variable, const char *under_home, const char *name)
{
    const char *folder = as_root ? for_root : getenv(variable), *home = getenv("HOME");
    if (folder && folder[0] == '/')
        return arena_printf(&config->arena, "%s/sandwatch/%s", folder, name).ptr;
    return arena_printf(&config->arena, "%s/%s/sandwatch/%s", home ? home : "", under_home, name).ptr;
}

static int apply_file(struct config *config, const struct arguments *arguments, struct files *files,
                      struct error *error)
{
    const char *named = given_value(arguments, "config"), *from_environment = getenv("SANDWATCH_CONFIG");
    if (!named && from_environment && *from_environment)
        named = from_environment;
    config->file = named ? named
                         : default_path(config, arguments->as_root, "/etc", "XDG_CONFIG_HOME", ".config",
                                        "sandwatch.yaml");
    struct str source = STR_NONE;
    const struct yaml *documents, *document;
    int r =
        config->file ? files_read(files, config->file, &source, error) : error_errno(error, ENOMEM, "config");
    if (r == -ENOENT && !named) {
        config->file = NULL;
        return 0;
    }
    TRY(r);
    TRY(yaml_load(&config->arena, config->file, source, &documents, error));
    YAML_FOREACH (document, documents)
        TRY(apply_document(config, document, arguments, error));
    return 0;
}

/* runsc and the engines have other working directories than ours. */
static const char *absolute(struct config *config, const char *path)
{
    char here[PATH_MAX];
    if (!path || path[0] == '/' || !getcwd(here, sizeof here))
        return path;
    return arena_printf(&config->arena, "%s/%s", here, path + (str_starts(str_of(path), STR("./")) ? 2 : 0))
        .ptr;
}

static int fill_defaults(struct config *config, bool as_root, struct error *error)
{
    char hostname[HOST_NAME_MAX + 1] = "";
    const char *runtime = getenv("XDG_RUNTIME_DIR");
    if (!config->socket)
        config->socket =
            default_path(config, as_root, "/run", "XDG_RUNTIME_DIR", ".local/state", "events.sock");
    if (!config->db)
        config->db =
            default_path(config, as_root, "/var/lib", "XDG_STATE_HOME", ".local/state", "sandwatch.db");
    if (!config->hostname && gethostname(hostname, sizeof hostname - 1) == 0)
        config->hostname = arena_copy(&config->arena, str_of(hostname)).ptr;
    config->socket = absolute(config, config->socket);
    if (!config->runsc_roots.count) {
        for (size_t i = 0; i < COUNT(usual_roots); i++)
            TRY(strings_add(config, &config->runsc_roots, usual_roots[i], error));
        if (runtime && *runtime && strcmp(runtime, "/run/user/0") != 0)
            TRY(strings_add(config, &config->runsc_roots,
                            arena_printf(&config->arena, "%s/runsc", runtime).ptr, error));
    }
    return config->socket && config->db && config->hostname ? 0 : error_errno(error, ENOMEM, "config");
}

int config_load(const struct arguments *arguments, struct files *files, struct config *ret,
                struct error *error)
{
    *ret = (struct config){.limit = -1};
    for (size_t i = 0; i < setting_count; i++)
        if (settings[i].fallback)
            TRY(apply(ret, &settings[i], settings[i].fallback, error));
    TRY(apply_file(ret, arguments, files, error));
    for (size_t i = 0; i < arguments->option_count; i++)
        if (is_list(arguments->options[i].setting))
            ((struct strings *)member_of(ret, arguments->options[i].setting))->count = 0;
    for (size_t i = 0; i < arguments->option_count; i++)
        if (apply(ret, arguments->options[i].setting, arguments->options[i].value, error) < 0)
            return error_set(error, "--%s: %s", arguments->options[i].setting->name, error->text);
    return fill_defaults(ret, arguments->as_root, error);
}

int config_read_resolvers(const struct config *config, struct resolvers *ret, struct error *error)
{
    *ret = (struct resolvers){0};
    for (size_t i = 0; i < config->resolvers.count; i++)
        TRY(resolvers_add(ret, config->resolvers.items[i], error));
    return 0;
}

int config_check_for_daemon(const struct config *config, struct error *error)
{
    struct passwd user, *found = NULL;
    struct endpoint address;
    char room[16 * KIB];
    if (config->user && (getpwnam_r(config->user, &user, room, sizeof room, &found) || !found))
        return error_set(error, "user: there is no user '%s'", config->user);
    if (config->listen)
        TRY(tcp_parse_address(config->listen, &address, error));
    if (config->calls_listen && config->calls_listen[0] != '/')
        TRY(tcp_parse_address(config->calls_listen, &address, error));
    if (!config->tls_certificate != !config->tls_key)
        return error_set(error, "give both tls_certificate and tls_key, or neither");
    if (strcmp(config->after_pause, "kill") != 0 && strcmp(config->after_pause, "resume") != 0)
        return error_set(error, "after_pause: give kill or resume, not '%s'", config->after_pause);
    if (config->kubernetes.server && strcmp(config->kubernetes.server, IN_CLUSTER) != 0 &&
        !str_starts(str_of(config->kubernetes.server), STR("https://")))
        return error_set(error, "kubernetes: give " IN_CLUSTER ", or the API server's https:// URL, not '%s'",
                         config->kubernetes.server);
    if (config->max_size && config->max_size < (int64_t)MIB)
        return error_set(error, "max_size: give at least 1MiB, or 0 for no limit");
    return config_read_resolvers(config, &(struct resolvers){0}, error);
}

int64_t config_long_deadline(const struct config *config)
{
    return config->runsc_deadline + 3 * SECOND;
}

int64_t config_answer_deadline(const struct config *config)
{
    return 2 * config_long_deadline(config);
}

void config_done(struct config *config)
{
    arena_done(&config->arena);
}
