/* `sandwatch setup`: says what an engine needs, or gives it that. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/io.h"
#include "cli/child.h"
#include "cli/engines.h"
#include "cli/table.h"

#define BACKUP_SUFFIX ".before-sandwatch"
#define RELOAD_TIMEOUT (5 * MINUTE)

struct change {
    char path[PATH_MAX];
    struct buf before, after;
    struct stat status; /* zeroed for a new file */
};

struct changes {
    struct change items[ENGINE_FILE_LIMIT];
};

static void changes_done(struct changes *changes)
{
    for (size_t i = 0; i < ENGINE_FILE_LIMIT; i++) {
        buf_done(&changes->items[i].before);
        buf_done(&changes->items[i].after);
    }
}

static int prepare_change(const struct engine_file *file, const struct engine_setup *setup,
                          struct change *change, struct error *error)
{
    char named[PATH_MAX];
    snprintf(named, sizeof named, "%s%s", setup->sysroot, file->path);
    if (!realpath(named, change->path)) /* a link stays one */
        str_copy(change->path, sizeof change->path, str_of(named));
    int r = stat(change->path, &change->status) < 0 ? -errno : read_file(change->path, &change->before);
    if (r < 0 && r != -ENOENT)
        return error_errno(error, r, "%s", change->path);
    buf_add(&change->after, buf_str(&change->before));
    r = file->edit(setup, &change->after, error);
    if (r < 0)
        error_prefix(error, "nothing was changed: %s", change->path);
    return r == 0 && change->after.failed ? error_errno(error, ENOMEM, "%s", change->path) : r;
}

/* No backup is ever written over. */
static int keep_backup(const struct change *change, struct buf *out, struct error *error)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s" BACKUP_SUFFIX, change->path);
    for (int number = 2; access(path, F_OK) == 0; number++)
        snprintf(path, sizeof path, "%s" BACKUP_SUFFIX ".%d", change->path, number);
    int r = replace_file(path, buf_str(&change->before), change->status.st_mode & 0666);
    buf_printf(out, "Kept a copy as %s\n", path);
    return r < 0 ? error_errno(error, r, "%s", path) : 0;
}

/* Returns 1 if the file had to change. */
static int make_change(const struct change *change, mode_t mode, struct buf *out, struct error *error)
{
    bool existed = change->status.st_mode;
    if (str_equal(buf_str(&change->before), buf_str(&change->after)))
        return 0;
    if (existed)
        TRY(keep_backup(change, out, error));
    int r = make_parent_folders(change->path, 0755);
    if (r >= 0)
        r = replace_file(change->path, buf_str(&change->after),
                         existed ? change->status.st_mode & 0777 : mode);
    if (r == 0 && existed && chown(change->path, change->status.st_uid, change->status.st_gid) < 0)
        r = -errno;
    buf_printf(out, "%s %s\n", existed ? "Changed" : "Wrote", change->path);
    return r < 0 ? error_errno(error, r, "%s", change->path) : 1;
}

static int reload(const struct engine *engine, const struct engine_setup *setup, struct buf *out,
                  struct error *error)
{
    if (*setup->sysroot || access("/run/systemd/system", F_OK) < 0) {
        buf_printf(out, "Have %s take it up: systemctl %s %s\n", engine->name, engine->reload, engine->name);
        return 0;
    }
    int r = child_run((const char *[]){"systemctl", engine->reload, engine->name, NULL}, RELOAD_TIMEOUT, NULL,
                      error);
    if (r < 0)
        error_prefix(error, "the files are changed, but `systemctl %s %s` failed", engine->reload,
                     engine->name);
    else
        buf_printf(out, "Ran systemctl %s %s\n", engine->reload, engine->name);
    return r;
}

static int apply(const struct engine *engine, const struct engine_setup *setup, struct buf *out,
                 struct error *error)
{
    CLEANUP(changes_done) struct changes changes = {0};
    size_t count = 0, changed = 0;
    for (; count < ENGINE_FILE_LIMIT && engine->files[count].path; count++)
        TRY(prepare_change(&engine->files[count], setup, &changes.items[count], error));
    for (size_t i = 0; i < count; i++) {
        int r = make_change(&changes.items[i], engine->files[i].mode, out, error);
        TRY(r);
        changed += (size_t)r;
    }
    if (!changed)
        buf_printf(out, "%s is set up already\n", engine->name);
    else if (engine->reload)
        TRY(reload(engine, setup, out, error));
    buf_printf(out, "%sProve it with `sandwatch doctor --live`.\n", buf_text(setup->notes));
    return 0;
}

static void instruct(const struct engine *engine, const struct engine_setup *setup, bool has_wrapper,
                     struct buf *out)
{
    engine->add_instructions(out, setup);
    buf_puts(out, "\nWith --apply, this command does that for you.\n"
                  "Start sandwatch first: it writes the trace configuration and keeps it up to date, so name "
                  "the file and not a copy.\n"
                  "Then check it all with `sandwatch doctor --live`.\n");
    if (has_wrapper)
        buf_puts(out, WRAPPER_PROGRAM
                 " is runsc, but has each exec judged as a tool call; --no-wrapper leaves it out.\n");
}

/* runsc's own default, if that is among them. */
static const char *choose_root(const struct strings *roots)
{
    const char *root = roots->items[0];
    for (size_t i = 0; i < roots->count; i++)
        if (str_ends(str_of(roots->items[i]), STR("/runsc")) && !str_is(str_of(root), "/var/run/runsc"))
            root = roots->items[i];
    return root;
}

int command_setup(struct invocation *invocation)
{
    CLEANUP(buf_done) struct buf out = {0}, notes = {0};
    const struct config *config = invocation->config;
    const struct engine *engine = engine_find(invocation->operands.items[0], invocation->error);
    struct path runsc, session = beside_socket(config, SESSION_SUFFIX);
    if (!engine)
        return -EUSERS;
    if (config->sysroot && !config->apply)
        return usage_error(invocation, "--sysroot needs --apply");
    if (!find_program(config->runsc, runsc.text)) {
        if (!config->sysroot)
            log_warning("%s is not installed here; name it with `runsc` in sandwatch.yaml", config->runsc);
        runsc = (struct path){"/usr/bin/runsc"};
    }
    if (!config->no_wrapper)
        runsc = beside_own_program(WRAPPER_PROGRAM);
    struct engine_setup setup = {.runsc = config->wrapper ? config->wrapper : runsc.text,
                                 .session = session.text,
                                 .root = choose_root(&config->runsc_roots),
                                 .sysroot = config->sysroot ? config->sysroot : "",
                                 .notes = &notes};
    if (config->apply)
        TRY(apply(engine, &setup, &out, invocation->error));
    else
        instruct(engine, &setup, !config->no_wrapper, &out);
    return print(&out, invocation->error);
}
