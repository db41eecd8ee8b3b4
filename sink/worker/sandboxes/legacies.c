#include "worker/sandboxes/legacies.h"

#include "track/listing.h"

#define BYTES_LIMIT (4 * MIB)

struct legacy {
    TAILQ_ENTRY(legacy) link;
    int64_t born;
    uint64_t id;
    bool was_restored;
    size_t len;
    char lines[];
};

static void forget_oldest(struct worker *worker)
{
    struct legacy *legacy = TAILQ_FIRST(&worker->legacies.all);
    TAILQ_REMOVE(&worker->legacies.all, legacy, link);
    worker->legacies.bytes -= sizeof *legacy + legacy->len;
    free(legacy);
}

static void keep(struct worker *worker, const struct legacy *model, struct str lines)
{
    struct legacy *legacy = malloc(sizeof *legacy + lines.len);
    if (!legacy)
        return;
    *legacy = *model;
    legacy->len = lines.len;
    memcpy(legacy->lines, lines.ptr, lines.len);
    TAILQ_INSERT_TAIL(&worker->legacies.all, legacy, link);
    worker->legacies.bytes += sizeof *legacy + lines.len;
    while (worker->legacies.bytes > BYTES_LIMIT)
        forget_oldest(worker);
}

static bool has_to_do_with_secrets(const struct worker_sandbox *sandbox)
{
    const struct sandbox *tracked = &sandbox->piped.tracked;
    const struct secret_file *file;
    MAP_FOREACH (file, &sandbox->piped.holdings.files)
        if (file->writer)
            return true;
    return tracked->copies.count || tracked->may_have_tainted || sandbox->piped.holdings.added ||
           tracked->milestones & (MILESTONE_LOST_COPIES | MILESTONE_LOST_SCREENABLE_COPIES);
}

/* A checkpoint ends a sandbox with its first process alive. */
void legacies_leave(struct worker_sandbox *sandbox)
{
    CLEANUP(buf_done) struct buf lines = {0};
    struct sandbox *tracked = &sandbox->piped.tracked;
    bool was_restored = tracked->milestones & MILESTONE_RESTORED;
    if (!tracked->verified || !tracked->born || !has_to_do_with_secrets(sandbox) ||
        (was_restored && (sandbox->is_killed || !group_find(tracked, 1))))
        return;
    journal_add_legacy(tracked, &lines);
    keep(sandbox->worker,
         &(struct legacy){
             .born = tracked->born, .id = hash_text(str_of(tracked->id)), .was_restored = was_restored},
         buf_str(&lines));
    recorder_add_legacy(&sandbox->piped.recorder, buf_str(&lines));
}

/* With --leave-running, the forebear lives on. */
static void inherit_from_living(struct worker_sandbox *heir)
{
    struct worker_sandbox *other;
    MAP_FOREACH (other, &heir->worker->sandboxes) {
        CLEANUP(buf_done) struct buf lines = {0};
        struct sandbox *tracked = &other->piped.tracked;
        if (!tracked->verified || tracked->born != heir->piped.tracked.born ||
            tracked->milestones & MILESTONE_RESTORED)
            continue;
        journal_add_legacy(tracked, &lines);
        journal_file_inherit(&heir->journal, &heir->piped.tracked, buf_str(&lines), false);
    }
}

static bool seems_restored(const struct worker_sandbox *sandbox)
{
    const struct sandbox *tracked = &sandbox->piped.tracked;
    return sandbox->may_be_restored && !tracked->born && !group_find(tracked, 1);
}

bool legacies_may_be_missed(const struct worker_sandbox *sandbox)
{
    const struct worker_sandbox *other;
    if (!seems_restored(sandbox))
        return false;
    MAP_FOREACH (other, &sandbox->worker->sandboxes)
        if (other != sandbox && has_to_do_with_secrets(other))
            return true;
    return !TAILQ_EMPTY(&sandbox->worker->legacies.all);
}

void legacies_inherit(struct worker_sandbox *sandbox)
{
    struct sandbox *tracked = &sandbox->piped.tracked;
    const struct legacy *legacy;
    bool is_restored = seems_restored(sandbox);
    sandbox_note_birth(tracked, json_int_at(map_get(&tracked->listing, 1), "clone_ts"));
    sandbox->may_be_restored = false;
    if (!is_restored || !tracked->born)
        return;
    sandbox_reach(tracked, MILESTONE_RESTORED);
    listing_adopt_restored(tracked);
    inherit_from_living(sandbox);
    TAILQ_FOREACH (legacy, &sandbox->worker->legacies.all, link)
        if (legacy->born == tracked->born)
            journal_file_inherit(&sandbox->journal, tracked, (struct str){legacy->lines, legacy->len},
                                 legacy->was_restored && legacy->id != hash_text(str_of(tracked->id)));
}

int legacies_restore(struct worker *worker, sqlite3 *db, struct error *error)
{
    JSON_AUTO json_t *rows = NULL;
    const json_t *row;
    size_t i;
    TRY(database_objects(
        db,
        "SELECT born_ns, was_restored, lines, id FROM legacy JOIN sandbox ON key = sandbox WHERE sandbox IN"
        " (SELECT sandbox FROM (SELECT sandbox, sum(size) OVER (ORDER BY sandbox DESC) AS total FROM legacy)"
        " WHERE total <= ?) ORDER BY sandbox",
        CELLS(cell_int(BYTES_LIMIT)), &rows, error));
    json_array_foreach (rows, i, row)
        keep(worker,
             &(struct legacy){.born = json_int_at(row, "born_ns"),
                              .id = hash_text(json_str_at(row, "id")),
                              .was_restored = json_int_at(row, "was_restored")},
             str_or(json_str_at(row, "lines"), STR("")));
    return 0;
}

void legacies_done(struct worker *worker)
{
    while (!TAILQ_EMPTY(&worker->legacies.all))
        forget_oldest(worker);
}
