#include "store/baselines.h"

int baselines_load(sqlite3 *db, struct baselines *baselines, struct error *error)
{
    STATEMENT_AUTO sqlite3_stmt *rows = NULL;
    int more;
    TRY(statement_start(db, &rows, "SELECT name, body FROM baseline", NO_CELLS, error));
    while ((more = statement_step(rows, error)) > 0) {
        JSON_AUTO json_t *body = json_parse(column_text(rows, 1));
        struct baseline *baseline =
            baselines_open(baselines, str_head(column_text(rows, 0), BASELINE_NAME_LIMIT), 0);
        if (!baseline)
            return error_errno(error, ENOMEM, "baselines");
        baseline_read_json(baseline, body);
    }
    return more;
}

void baselines_add_row(struct job *job, struct baseline *baseline)
{
    CLEANUP(buf_done) struct buf text = {0};
    JSON_AUTO json_t *body = baseline_to_json(baseline);
    json_add(&text, body);
    job->statements.failed |= !body || text.failed;
    job_add(job, PUT_BASELINE, CELLS(cell_text(str_of(baseline->name)), cell_text(buf_str(&text))));
}

int baselines_resolve(sqlite3 *db, const char *name, json_t **ret, struct error *error)
{
    JSON_AUTO json_t *rows = NULL;
    TRY(database_objects(db,
                         "SELECT name FROM baseline WHERE instr(name, ?1) OR instr(?1, substr(name, 1, "
                         "instr(name || '@', '@') - 1) || ':') = 1 ORDER BY name <> ?1, name LIMIT 2",
                         CELLS(cell_text(str_of(name))), &rows, error));
    json_t *first = json_at(json_array_get(rows, 0), "name"),
           *second = json_at(json_array_get(rows, 1), "name");
    if (!first) {
        error_format(error, "there is no baseline '%s'; `sandwatch baselines` lists them", name);
        return -ENOENT;
    }
    if (second && !str_is(json_str(first), name))
        return error_set(error, "'%s' fits several baselines, such as %s and %s", name,
                         json_string_value(first), json_string_value(second));
    *ret = json_incref(first);
    return 0;
}

int baselines_list(sqlite3 *db, json_t **ret, struct error *error)
{
    return database_objects(db, "SELECT * FROM baselines ORDER BY baseline", NO_CELLS, ret, error);
}

int baselines_list_behaviours(sqlite3 *db, const char *name, json_t **ret, struct error *error)
{
    JSON_AUTO json_t *whole = NULL;
    TRY(baselines_resolve(db, name, &whole, error));
    return database_objects(db,
                            "SELECT * FROM behaviours WHERE baseline = ? ORDER BY standing = 'rare' DESC, "
                            "sandboxes DESC, kind, name",
                            CELLS(cell_text(json_str(whole))), ret, error);
}

int baselines_find_finding(sqlite3 *db, const char *uuid, json_t **ret, struct error *error)
{
    JSON_AUTO json_t *rows = NULL;
    TRY(database_objects(db,
                         "SELECT body -> '$.baseline' AS finding_json FROM alert WHERE length(?1) >= 8 AND "
                         "uuid BETWEEN lower(?1) AND lower(?1) || '~' LIMIT 2",
                         CELLS(cell_text(str_of(uuid))), &rows, error));
    json_t *finding = json_at(json_array_get(rows, 0), "finding");
    if (json_array_size(rows) != 1)
        return error_set(error, "%s stored alert has the uuid '%s'",
                         json_array_size(rows) ? "more than one" : "no", uuid);
    if (!json_is_object(finding))
        return error_set(error, "that alert is not a baseline's; `sandwatch rules except` spares a rule's");
    *ret = json_incref(finding);
    return 0;
}
