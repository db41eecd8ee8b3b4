#include "cli/trial.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#include "store/database.h"

#define LOOK_INTERVAL (100 * MILLISECOND)
#define WALK_DESCRIPTORS 8

/* The row of the view `sandboxes`, once the store has the sandbox's first program. */
static int await_record(const struct config *config, const char *name, json_t **ret, struct error *error)
{
    DATABASE_AUTO sqlite3 *db = NULL;
    int64_t deadline = clock_steady() + config->facts_deadline + config_long_deadline(config);
    TRY(database_open_reader(config->db, &db, error));
    do {
        JSON_AUTO json_t *rows = NULL;
        TRY(database_objects(db,
                             "SELECT id, verified, labels AS labels_json FROM sandboxes JOIN containers "
                             "USING (sandbox) WHERE ended_ns IS NULL AND name = ?",
                             CELLS(cell_text(str_of(name))), &rows, error));
        if ((*ret = json_incref(json_array_get(rows, 0))))
            return 0;
        clock_sleep(LOOK_INTERVAL);
    } while (clock_steady() < deadline);
    return error_set(error, "it started, but no sandbox called %s was seen; the daemon's log may say why",
                     name);
}

static int prove(const struct trial *trial, const struct config *config, struct error *error)
{
    JSON_AUTO json_t *record = NULL, *outcome = NULL;
    int r = trial->engine->start_trial(trial);
    if (r < 0) {
        error_prefix(error, "it did not start");
        return r;
    }
    TRY(await_record(config, trial->name, &record, error));
    if (!json_object_get(json_at(record, "labels"), TRIAL_LABEL))
        return error_set(error, "it was seen, but without its label");
    TRY(ask_daemon(config, "kill", json_str_at(record, "id").ptr, &outcome, error));
    if (!str_is(json_str_at(outcome, "status"), "done"))
        return error_set(error, "it was seen and named, but its kill was %.*s: %.*s",
                         STR_ARG(json_str_at(outcome, "status")), STR_ARG(json_str_at(outcome, "detail")));
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    return remove(path);
}

int trial_prove(const struct engine *engine, const struct config *config, struct error *error)
{
    char folder[] = "/tmp/sandwatch-doctor-XXXXXX", name[48], program[PATH_MAX];
    if (!find_program("sleep", program))
        return error_set(error, "there is no `sleep` for it to run");
    if (!mkdtemp(folder) || chmod(folder, 0755) < 0)
        return error_errno(error, errno, "%s", folder);
    snprintf(name, sizeof name, "sandwatch-doctor-%" PRIx64, (uint64_t)clock_wall());
    struct trial trial = {
        .engine = engine, .name = name, .folder = folder, .program = program, .error = error};
    int r = prove(&trial, config, error);
    trial.error = &(struct error){0};
    engine->end_trial(&trial);
    /* The host's folders are mounted in another namespace, and even so this would not enter them. */
    nftw(folder, remove_entry, WALK_DESCRIPTORS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    return r;
}
