/* Reading profiles, and choosing one. */
#include "profile/profile.h"
#include "base/moment.h"

const char *const profile_keys[] = {"programs",     "programs", "reads",         "writes",
                                    "destinations", "listens",  "max_processes", "max_events_per_second"};

static int read_lists(struct profile *profile, struct error *error)
{
    const struct yaml *programs = yaml_get(profile->definition, "programs"), *parents;
    if (programs && programs->kind != YAML_MAP)
        return yaml_error(error, programs, "'programs' maps each program to the list of those that start it");
    for (size_t i = 0; programs && i < programs->count; i++)
        TRY(yaml_read_scalars(programs, yaml_key(programs, i)->text.ptr, &parents, error));
    profile->lists[ANOMALY_PROGRAM] = programs;
    for (enum anomaly_kind kind = ANOMALY_READ; kind <= LAST_LISTED_KIND; kind++) {
        TRY(yaml_read_scalars(profile->definition, profile_keys[kind], &profile->lists[kind], error));
        if (profile->lists[kind] && profile->lists[kind]->count > PROFILE_PATTERN_LIMIT)
            return yaml_error(error, profile->lists[kind], "more than the limit of %d patterns",
                              PROFILE_PATTERN_LIMIT);
    }
    return 0;
}

static int read_profile(struct profiles *profiles, const struct yaml *map, struct error *error)
{
    static const char *const keys[] = {
        "profile",      "match",   "runs",          "learned_until",         "programs", "reads", "writes",
        "destinations", "listens", "max_processes", "max_events_per_second", NULL};
    struct profile profile = {.definition = map};
    TRY(yaml_check_keys(map, "a profile", keys, error));
    TRY(yaml_read_text(map, "profile", &profile.name, error));
    if (!profile.name)
        return yaml_error(error, map, "a profile starts with 'profile: NAME'");
    TRY(selector_read(yaml_get(map, "match"), &profile.selector, error));
    TRY(read_lists(&profile, error));
    TRY(yaml_read_int(map, "runs", 0, INT32_MAX, &profile.runs, error));
    TRY(yaml_read_int(map, "max_processes", 1, INT32_MAX, &profile.max_processes, error));
    TRY(yaml_read_int(map, "max_events_per_second", 1, INT32_MAX, &profile.max_rate, error));
    const struct yaml *until = yaml_get(map, "learned_until");
    if (until &&
        (until->kind != YAML_SCALAR || time_parse(until->text, clock_wall(), &profile.learned_until) < 0))
        return yaml_error(error, until, "'learned_until' must be a time, such as 2026-01-31T09:30:00Z");
    if (profiles->count == PROFILE_LIMIT)
        return yaml_error(error, map, "more than the limit of %d profiles", PROFILE_LIMIT);
    profiles->items[profiles->count++] = profile;
    return 0;
}

static int read_file(void *context, const char *path, struct str source, struct error *error)
{
    struct profiles *profiles = context;
    const struct yaml *documents, *document, *map;
    size_t before = profiles->count;
    TRY(yaml_load(&profiles->arena, path, source, &documents, error));
    YAML_FOREACH (document, documents)
        YAML_FOREACH (map, document)
            TRY(read_profile(profiles, map, error));
    return profiles->count > before ? 0 : yaml_error(error, documents, "the file holds no profile");
}

int profiles_load(struct profiles *profiles, const struct strings *paths, struct files *files,
                  struct error *error)
{
    *profiles = (struct profiles){0};
    if (!paths->count)
        return 0;
    profiles->items = ARENA_NEW(&profiles->arena, struct profile, PROFILE_LIMIT);
    if (!profiles->items)
        return error_errno(error, ENOMEM, "profiles");
    for (size_t i = 0; i < paths->count; i++)
        TRY(files_visit(files, paths->items[i], read_file, profiles, error));
    return 0;
}

void profiles_done(struct profiles *profiles)
{
    arena_done(&profiles->arena);
}

const struct profile *profiles_select(const struct profiles *profiles, const struct sandbox *sandbox,
                                      const struct container *container)
{
    const struct profile *best = NULL;
    int best_closeness = -1;
    for (size_t i = 0; i < profiles->count; i++) {
        int its_closeness =
            selector_closeness(&profiles->items[i].selector, sandbox_workload(sandbox, container),
                               sandbox_root_workload(sandbox));
        if (its_closeness > best_closeness) {
            best = &profiles->items[i];
            best_closeness = its_closeness;
        }
    }
    return best;
}
