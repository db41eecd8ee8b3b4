#include "cli/plan.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/io.h"
#include "base/path.h"

/* runsc's own default, if that is among them. */
static const char *choose_root(const struct strings *roots)
{
    const char *root = roots->items[0];
    for (size_t i = 0; i < roots->count; i++)
        if (str_ends(str_of(roots->items[i]), STR("/runsc")) && !str_is(str_of(root), "/var/run/runsc"))
            root = roots->items[i];
    return root;
}

void plan_init(struct plan *plan, const struct config *config, struct error *error)
{
    *plan = (struct plan){.session = beside_socket(config, SESSION_SUFFIX),
                          .root = choose_root(&config->runsc_roots),
                          .sysroot = config->sysroot ? config->sysroot : "",
                          .has_wrapper = !config->no_wrapper,
                          .faults = json_array(),
                          .error = error};
    if (config->wrapper)
        str_copy(plan->runsc.text, PATH_MAX, str_of(config->wrapper));
    else if (plan->has_wrapper)
        plan->runsc = beside_own_program(WRAPPER_PROGRAM);
    else if (!find_program(config->runsc, plan->runsc.text))
        plan->runsc = (struct path){"/usr/bin/runsc"};
}

void plan_done(struct plan *plan)
{
    for (size_t i = 0; i < plan->count; i++) {
        buf_done(&plan->changes[i].before);
        buf_done(&plan->changes[i].after);
    }
    buf_done(&plan->notes);
    json_decref(plan->faults);
}

int plan_edit(struct plan *plan, const char *path, mode_t mode, struct buf **ret)
{
    struct path named, real;
    snprintf(named.text, sizeof named.text, "%s%s", plan->sysroot, path);
    if (!realpath(named.text, real.text)) /* a link stays one */
        real = named;
    struct change *change = plan->changes;
    while (change < plan->changes + plan->count && strcmp(change->path.text, real.text) != 0)
        change++;
    if (change == plan->changes + PLAN_FILE_LIMIT)
        return error_set(plan->error, "more than %d files would have to change", PLAN_FILE_LIMIT);
    plan->at_hand = change->path.text;
    *ret = &change->after;
    if (change < plan->changes + plan->count)
        return 0;
    plan->count++;
    *change = (struct change){.path = real, .mode = mode};
    int r = stat(real.text, &change->status) < 0 ? -errno : read_file(real.text, &change->before);
    buf_add(&change->after, buf_str(&change->before));
    return r < 0 && r != -ENOENT ? error_errno(plan->error, r, "it cannot be read") : 0;
}

void plan_add_fault(struct plan *plan, bool is_grave, const char *fix, const char *format, ...)
{
    struct error fault;
    va_list args;
    va_start(args, format);
    vsnprintf(fault.text, sizeof fault.text, format, args);
    va_end(args);
    json_array_append_new(plan->faults, json_pack("{so,ss,sb}", "text", json_text(str_of(fault.text)), "fix",
                                                  fix, "is_grave", is_grave));
}

void plan_add_texts(const struct plan *plan, struct buf *out)
{
    for (size_t i = 0; i < plan->count; i++)
        buf_add(out, buf_str(&plan->changes[i].before));
}

/* No backup is ever written over. */
static int keep_backup(const struct change *change, struct buf *out, struct error *error)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s" BACKUP_SUFFIX, change->path.text);
    for (int number = 2; access(path, F_OK) == 0; number++)
        snprintf(path, sizeof path, "%s" BACKUP_SUFFIX ".%d", change->path.text, number);
    int r = replace_file(path, buf_str(&change->before), change->status.st_mode & 0666);
    buf_printf(out, "Kept a copy as %s\n", path);
    return r < 0 ? error_errno(error, r, "%s", path) : 0;
}

static int make_change(const struct change *change, struct buf *out, struct error *error)
{
    const char *path = change->path.text;
    bool existed = change->status.st_mode;
    if (existed)
        TRY(keep_backup(change, out, error));
    int r = change->after.failed ? -ENOMEM : make_parent_folders(path, 0755);
    if (r >= 0)
        r = replace_file(path, buf_str(&change->after),
                         existed ? change->status.st_mode & 0777 : change->mode);
    if (r == 0 && existed && chown(path, change->status.st_uid, change->status.st_gid) < 0)
        r = -errno;
    buf_printf(out, "%s %s\n", existed ? "Changed" : "Wrote", path);
    return r < 0 ? error_errno(error, r, "%s", path) : 0;
}

int plan_carry_out(const struct plan *plan, struct buf *out)
{
    int changed = 0;
    for (const struct change *change = plan->changes; change < plan->changes + plan->count; change++)
        if (!str_equal(buf_str(&change->before), buf_str(&change->after))) {
            TRY(make_change(change, out, plan->error));
            changed++;
        }
    return changed;
}

struct chain plan_chain(const struct plan *plan, struct chain old)
{
    bool was_wrapped =
        str_is(path_basename(old.program), WRAPPER_PROGRAM) || str_is(old.program, plan->runsc.text);
    struct str chosen = was_wrapped ? old.next : old.program;
    if (!chosen.len || str_is(chosen, "runsc"))
        return (struct chain){.program = str_of(plan->runsc.text)};
    return plan->has_wrapper ? (struct chain){.program = str_of(plan->runsc.text), .next = chosen}
                             : (struct chain){.program = chosen};
}

void plan_note_session(struct plan *plan, struct str old)
{
    if (old.len && !str_ends(old, STR(SESSION_SUFFIX)))
        buf_printf(&plan->notes,
                   "A sandbox has one monitor, so whatever %.*s was for will see no new ones.\n",
                   STR_ARG(old));
}
