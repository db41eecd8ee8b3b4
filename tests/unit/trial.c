#include "trial.h"

#include <dirent.h>
#include <stdio.h>

#include "base/io.h"
#include "pipeline/script.h"
#include "unit.h"

int rulebook_of_text(const char *rules, struct rulebook **ret, struct error *error)
{
    CLEANUP(closep) int fd = memory_file("rules", str_of(rules));
    CLEANUP(arguments_done) struct arguments arguments = {0};
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    const char *argv[] = {"sandwatch", "--config=/dev/null", "--no-default-rules", "--rules", path, NULL};
    TRY(arguments_parse(COUNT(argv) - 1, (char **)argv, &arguments, error));
    TRY(rulebook_new(&arguments, -1, ret, error));
    return rulebook_compile(*ret, error);
}

static void on_alert(struct pipeline_sandbox *piped, json_t *alert, enum action action)
{
    json_array_append_new(((struct trial *)piped->pipeline->context)->alerts, alert);
}

int trial_load(struct trial *trial, const char *rules)
{
    TRY(rulebook_of_text(rules, &trial->rulebook, &trial->error));
    trial->alerts = json_array();
    trial->pipeline = (struct pipeline){.counters = &trial->counters, .on_alert = on_alert, .context = trial};
    pipeline_use(&trial->pipeline, trial->rulebook);
    pipeline_sandbox_init(&trial->piped, &trial->pipeline, 0);
    return 0;
}

size_t trial_play(struct trial *trial, const char *script)
{
    if (script_run(str_of(script), &trial->piped.tracked, &trial->error) < 0)
        fail_msg("%s", trial->error.text);
    return json_array_size(trial->alerts);
}

void trial_done(struct trial *trial)
{
    pipeline_sandbox_done(&trial->piped);
    pipeline_done(&trial->pipeline);
    json_decref(trial->alerts);
    rulebook_free(trial->rulebook);
}

int trial_load_rule(struct trial *trial, const char *keys)
{
    CLEANUP(buf_done) struct buf rules = {0};
    buf_printf(&rules, "- {rule: r, desc: d, priority: info, %s%s}",
               strstr(keys, "output:") ? "" : "output: o, ", keys);
    return trial_load(trial, buf_text(&rules));
}

size_t count_alerts(const char *keys, const char *script)
{
    CLEANUP(trial_done) struct trial trial = {0};
    if (trial_load_rule(&trial, keys) < 0)
        fail_msg("%s", trial.error.text);
    return trial_play(&trial, script);
}

void scratch_store_init(struct scratch_store *scratch)
{
    *scratch = (struct scratch_store){.folder = "/tmp/sandwatch-unit-XXXXXX"};
    assert_non_null(mkdtemp(scratch->folder));
    snprintf(scratch->path, sizeof scratch->path, "%s/db", scratch->folder);
}

void scratch_store_done(struct scratch_store *scratch)
{
    CLEANUP(closedirp) DIR *folder = opendir(scratch->folder);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        unlinkat(dirfd(folder), entry->d_name, 0);
    rmdir(scratch->folder);
}

int64_t query_number(sqlite3 *db, const char *sql)
{
    struct error error;
    int64_t number;
    if (database_integers(db, sql, NO_CELLS, &number, 1, &error) < 0)
        fail_msg("%s: %s", sql, error.text);
    return number;
}
