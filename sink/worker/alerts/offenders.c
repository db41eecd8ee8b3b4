#include "worker/alerts/offenders.h"

#include "store/resume.h"

#define MEMORY DAY
#define OFFENDER_LIMIT 4096

struct offender {
    int64_t kills, last_kill;
};

static bool forget_if_older(void *value, void *time)
{
    bool is_older = ((struct offender *)value)->last_kill < *(int64_t *)time;
    if (is_older)
        free(value);
    return is_older;
}

static struct offender *find_offender(struct worker *worker, struct str name, int64_t now)
{
    for (int64_t age = MEMORY; worker->offenders.count >= OFFENDER_LIMIT && age; age /= 2)
        map_prune(&worker->offenders, forget_if_older, &(int64_t){now - age});
    return map_get_or_add(&worker->offenders, hash_text(name), sizeof(struct offender), OFFENDER_LIMIT);
}

int64_t offenders_count_kill(struct worker_sandbox *sandbox)
{
    const struct sandbox *tracked = &sandbox->piped.tracked;
    int64_t now = clock_wall();
    struct offender *offender =
        sandbox->kills
            ? NULL
            : find_offender(sandbox->worker,
                            str_or(SANDBOX_FACT(tracked, NULL, pod_uid), str_of(tracked->id)), now);
    if (offender) {
        offender->kills = sandbox->kills = now - offender->last_kill < MEMORY ? offender->kills + 1 : 1;
        offender->last_kill = now;
    }
    return MAX(sandbox->kills, 1);
}

int offenders_restore(struct worker *worker, sqlite3 *db, struct error *error)
{
    JSON_AUTO json_t *rows = NULL;
    const json_t *row;
    size_t i;
    TRY(resume_list_kills(db, clock_wall() - MEMORY, OFFENDER_LIMIT, &rows, error));
    json_array_foreach (rows, i, row) {
        struct offender *offender = find_offender(worker, json_str_at(row, "offender"), clock_wall());
        if (offender)
            *offender = (struct offender){.kills = json_int_at(row, "kills"),
                                          .last_kill = json_int_at(row, "last_ns")};
    }
    return 0;
}
