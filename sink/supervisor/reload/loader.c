#include "supervisor/reload/loader.h"

#include "base/io.h"
#include "base/tcp.h"
#include "config/places.h"

#define UNIX_SCHEME "unix://"

struct load {
    uv_work_t work;
    struct load_options options;
    struct snapshot *snapshot;
    struct command *checker;
    int status;
    struct error error;
    bool cancelled;
};

void snapshot_free(struct snapshot *snapshot)
{
    if (!snapshot)
        return;
    json_decref(snapshot->verdict);
    closep(&snapshot->exported);
    config_done(&snapshot->config);
    files_done(&snapshot->files);
    free(snapshot);
}

static int ignore_contents(void *context, const char *path, struct str contents, struct error *error)
{
    return 0;
}

/* A failure is remembered with the path, and the checker reports it along with what named the file. */
static void gather(struct snapshot *snapshot, const char *path)
{
    struct error unused;
    if (path && !str_starts(str_of(path), STR("builtin:")))
        (void)files_visit(&snapshot->files, path, ignore_contents, NULL, &unused);
}

static void gather_named_files(struct snapshot *snapshot, const struct yaml *node)
{
    static const char *const file_keys[] = {"file", "ca", "certificate", "key"};
    for (size_t i = 0; node->kind == YAML_LIST && i < node->count; i++)
        gather_named_files(snapshot, node->items[i]);
    for (size_t i = 0; node->kind == YAML_MAP && i < node->count; i++) {
        const struct yaml *value = yaml_value(node, i);
        if (value->kind == YAML_SCALAR &&
            str_index(yaml_key(node, i)->text, file_keys, COUNT(file_keys)) >= 0)
            gather(snapshot, config_path(&snapshot->config, value->text.ptr));
        else
            gather_named_files(snapshot, value);
    }
}

static int gather_outputs(struct snapshot *snapshot, struct error *error)
{
    const struct yaml *output;
    YAML_FOREACH (output, snapshot->config.outputs) {
        const struct yaml *url = yaml_get(output, "url");
        gather_named_files(snapshot, output);
        if (url && url->kind == YAML_SCALAR && str_starts(url->text, STR(UNIX_SCHEME)))
            TRY(strings_add(&snapshot->config, &snapshot->log_sockets, url->text.ptr + strlen(UNIX_SCHEME),
                            error));
    }
    return 0;
}

static int gather_token(struct snapshot *snapshot, const char *named, const char *suffix, struct error *error)
{
    const struct config *config = &snapshot->config;
    struct path generated = beside_socket(config, suffix);
    if (!named && !config->check && access(generated.text, F_OK) < 0) {
        char token[TOKEN_SIZE];
        token_generate(token);
        int r = make_parent_folders(generated.text, 0755);
        if (r >= 0)
            r = replace_file(generated.text, str_of(token), 0600);
        if (r < 0)
            return error_errno(error, r, "%s", generated.text);
    }
    gather(snapshot, named ? named : generated.text);
    return 0;
}

static int read_files(const struct load_options *options, struct snapshot *snapshot, struct error *error)
{
    const struct config *config = &snapshot->config;
    TRY(config_load(options->arguments, &snapshot->files, &snapshot->config, error));
    if (!options->checker)
        return 0;
    TRY(config_check_for_daemon(config, error));
    for (size_t i = 0; i < config->rules.count; i++)
        gather(snapshot, config->rules.items[i]);
    for (size_t i = 0; i < config->profiles.count; i++)
        gather(snapshot, config->profiles.items[i]);
    TRY(gather_outputs(snapshot, error));
    if (config->listen)
        TRY(gather_token(snapshot, config->token_file, TOKEN_SUFFIX, error));
    if (config->calls_listen)
        TRY(gather_token(snapshot, config->calls_token_file, CALLS_TOKEN_SUFFIX, error));
    gather(snapshot, config->tls_certificate);
    gather(snapshot, config->tls_key);
    snapshot->exported = files_export(&snapshot->files);
    return snapshot->exported < 0 ? error_errno(error, snapshot->exported, "cannot pass on the configuration")
                                  : 0;
}

static void read_off_loop(uv_work_t *work)
{
    struct load *load = work->data;
    load->status = read_files(&load->options, load->snapshot, &load->error);
}

static void finish(struct load *load)
{
    if (load->options.watch && !load->cancelled) {
        file_watch_free(*load->options.watch);
        *load->options.watch = file_watch_new(&load->snapshot->files);
    }
    if (load->status < 0 || load->cancelled)
        snapshot_free(STEAL(load->snapshot));
    if (!load->cancelled)
        load->options.callback(load->options.context, load->snapshot, &load->error);
    free(load);
}

static void on_checked(void *context, const char *failure, int output)
{
    struct load *load = context;
    load->status = checker_result(failure, output, &load->snapshot->verdict, &load->error);
    finish(load);
}

static void on_read(uv_work_t *work, int status)
{
    struct load *load = work->data;
    if (load->status == 0 && !load->cancelled && load->options.checker) {
        int r = checker_start(work->loop, load->options.checker, load->options.arguments,
                              load->snapshot->exported, on_checked, load, &load->checker);
        if (r == 0)
            return;
        load->status = error_errno(&load->error, r, "cannot run " CORE_PROGRAM " to check the configuration");
    }
    finish(load);
}

int load_start(uv_loop_t *loop, const struct load_options *options, struct load **ret)
{
    CLEANUP(freep) struct snapshot *snapshot = malloc(sizeof *snapshot);
    struct load *load = snapshot ? malloc(sizeof *load) : NULL;
    if (!load)
        return -ENOMEM;
    *snapshot = (struct snapshot){.exported = -1};
    *load = (struct load){.work.data = load, .options = *options, .snapshot = STEAL(snapshot)};
    uv_queue_work(loop, &load->work, read_off_loop, on_read);
    *ret = load;
    return 0;
}

void load_cancel(struct load *load)
{
    if (!load)
        return;
    load->cancelled = true;
    if (load->checker) { /* else the thread has it, and on_read is still to come */
        command_cancel(load->checker);
        finish(load);
    }
}
