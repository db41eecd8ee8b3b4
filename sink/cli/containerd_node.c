#include "cli/containerd_node.h"

#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"

#define USUAL_CONFIG "/etc/containerd/config.toml"
#define RUNTIMES_IN(plugin) "plugins.\"" plugin "\".containerd.runtimes"
#define RUNTIMES_PART ".containerd.runtimes."
#define TYPE_KEY ".runtime_type"

static const char *const distributions[] = {"k3s", "rke2"};

static struct path path_under(const char *sysroot, const char *path)
{
    struct path whole;
    snprintf(whole.text, sizeof whole.text, "%s%s", sysroot, path);
    return whole;
}

static bool exists(const char *sysroot, const char *path)
{
    return access(path_under(sysroot, path).text, F_OK) == 0;
}

static struct str config_among(struct str words)
{
    for (struct str word; str_split(&words, '\0', &word);) {
        if (str_starts(word, STR("--config=")))
            return str_skip(word, strlen("--config="));
        if (str_is(word, "--config") || str_is(word, "-c"))
            return str_split(&words, '\0', &word) ? word : STR_NONE;
    }
    return STR_NONE;
}

/* Only a process of root's is believed. Docker may run a containerd of its own, which has no pods. */
static void find_running_config(const char *sysroot, struct path *config)
{
    CLEANUP(globfree) glob_t found = {0};
    glob(path_under(sysroot, "/proc/[1-9]*/cmdline").text, GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        CLEANUP(buf_done) struct buf words = {.limit = 64 * KIB};
        struct stat owner;
        (void)read_file(found.gl_pathv[i], &words);
        struct str named = config_among(buf_str(&words));
        if (str_is(path_basename(str_of(buf_text(&words))), "containerd") && path_is_absolute(named) &&
            !str_contains(named, STR("/docker/")) && stat(found.gl_pathv[i], &owner) == 0 &&
            owner.st_uid == geteuid() && exists(sysroot, named.ptr))
            str_copy(config->text, PATH_MAX, named);
    }
}

static void find_config(const char *sysroot, struct containerd_node *node)
{
    for (size_t i = 0; i < COUNT(distributions); i++) {
        snprintf(node->config.text, PATH_MAX, "/var/lib/rancher/%s/agent" USUAL_CONFIG, distributions[i]);
        if (exists(sysroot, node->config.text)) {
            node->distribution = distributions[i];
            return;
        }
    }
    node->config = (struct path){USUAL_CONFIG};
    find_running_config(sysroot, &node->config);
    if (str_starts(str_of(node->config.text), STR("/etc/")))
        node->editable = node->config;
}

/* k3s takes the first of these that exists. */
static void find_template(const char *sysroot, bool is_version_2, struct containerd_node *node)
{
    struct str folder = path_directory(str_of(node->config.text));
    struct path newer, older;
    snprintf(newer.text, PATH_MAX, "%.*s/config-v3.toml.tmpl", STR_ARG(folder));
    snprintf(older.text, PATH_MAX, "%.*s/config.toml.tmpl", STR_ARG(folder));
    node->editable =
        is_version_2 || (!exists(sysroot, newer.text) && exists(sysroot, older.text)) ? older : newer;
}

static int note_handlers(struct containerd_node *node, struct str text, const struct path *file,
                         struct error *error)
{
    for (struct toml_reader reader = {.rest = text}; toml_next(&reader);) {
        const char *runtime = strstr(reader.name, RUNTIMES_PART);
        struct str name = str_skip(str_of(runtime), strlen(RUNTIMES_PART));
        char options[2 * TOML_NAME_LIMIT];
        node->names_runtimes |= runtime != NULL;
        if (str_ends(name, STR(TYPE_KEY)) && str_contains(reader.value, STR(SHIM_TYPE))) {
            if (node->handler_count == HANDLER_LIMIT)
                return error_set(error, "%s: more than %d runtimes are gVisor", file->text, HANDLER_LIMIT);
            struct handler *handler = &node->handlers[node->handler_count++];
            str_copy(handler->name, sizeof handler->name, str_head(name, name.len - strlen(TYPE_KEY)));
            snprintf(options, sizeof options, "%s.%s.options", node->runtimes, handler->name);
            str_copy(handler->settings.text, PATH_MAX, toml_get_string(text, options, "ConfigPath"));
            handler->defined_in = *file;
        }
    }
    return 0;
}

/* In containerd 1, an import that has a plugin's table replaces all of it. */
static int read_import(const char *sysroot, const char *found, bool is_version_2,
                       struct containerd_node *node, struct error *error)
{
    CLEANUP(buf_done) struct buf text = {0};
    struct path file = path_under("", found + strlen(sysroot));
    int r = read_file(found, &text);
    if (r < 0)
        return error_errno(error, r, "%s", found);
    if (is_version_2 && !node->distribution && strstr(buf_text(&text), "io.containerd.grpc.v1.cri")) {
        node->editable = file;
        node->names_runtimes = false;
    }
    return note_handlers(node, buf_str(&text), &file, error);
}

static int read_imports(const char *sysroot, struct str imports, bool is_version_2,
                        struct containerd_node *node, struct error *error)
{
    char room[PATH_LIMIT], pattern[PATH_MAX];
    for (struct str item; toml_take_string(&imports, &item);) {
        CLEANUP(globfree) glob_t found = {0};
        snprintf(pattern, sizeof pattern, "%s%.*s", sysroot,
                 STR_ARG(path_resolve(path_directory(str_of(node->config.text)), item, room)));
        glob(pattern, 0, NULL, &found);
        for (size_t i = 0; i < found.gl_pathc; i++)
            if (strcmp(found.gl_pathv[i] + strlen(sysroot), node->config.text) != 0)
                TRY(read_import(sysroot, found.gl_pathv[i], is_version_2, node, error));
    }
    return 0;
}

int containerd_node_read(const char *sysroot, struct containerd_node *node, struct error *error)
{
    CLEANUP(buf_done) struct buf contents = {0};
    *node = (struct containerd_node){0};
    find_config(sysroot, node);
    const char *path = node->config.text;
    int r = read_file(path_under(sysroot, path).text, &contents);
    if (r < 0 && r != -ENOENT)
        return error_errno(error, r, "%s", path);
    struct str text = buf_str(&contents), version = toml_get(text, "", "version"), plugin;
    node->is_empty = !toml_next(&(struct toml_reader){.rest = text});
    for (struct str rest = toml_get(text, "", "disabled_plugins"); toml_take_string(&rest, &plugin);)
        if (str_is(plugin, "cri") || str_ends(plugin, STR(".cri")))
            return error_set(error,
                             "%s: disabled_plugins has cri, so it runs no pods, and reads no runtimes; for "
                             "Docker, run `sandwatch setup docker`",
                             path);
    bool is_version_2 = node->is_empty || str_is(version, "2");
    if (!is_version_2 && !str_is(version, "3") && !str_is(version, "4"))
        return error_set(
            error,
            "%s: its version is not 2, 3 or 4; `containerd config migrate` brings an older one up to date",
            path);
    node->runtimes =
        is_version_2 ? RUNTIMES_IN("io.containerd.grpc.v1.cri") : RUNTIMES_IN("io.containerd.cri.v1.runtime");
    if (node->distribution)
        find_template(sysroot, is_version_2, node);
    bool is_made = node->distribution || !node->editable.text[0];
    TRY(note_handlers(node, text, is_made ? &node->editable : &node->config, error));
    return read_imports(sysroot, toml_get(text, "", "imports"), is_version_2, node, error);
}
