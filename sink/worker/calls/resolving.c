#include "worker/calls/resolving.h"

#include "link/question.h"
#include "query/filter.h"

/* Each way returns whether it fits, and sets the container. */
static bool has_id(const struct sandbox *tracked, struct str name, struct str *container)
{
    const struct container *named = map_get(&tracked->containers, hash_text(name));
    *container = name;
    /* Only runsc's state files vouch for an id, and describing a container has read its own. */
    return str_is(name, tracked->id) || (named && named->workload && !named->is_alias);
}

static bool has_id_starting(const struct sandbox *tracked, struct str name, struct str *container)
{
    *container = str_of(tracked->id);
    return name.len >= SHORTEST_ID_PREFIX && str_starts(*container, name);
}

static bool is_pod(const struct sandbox *tracked, struct str name, struct str *container)
{
    const struct workload *pod = sandbox_root_workload(tracked);
    const struct container *each;
    struct str namespace = STR_NONE;
    size_t count = 0;
    if (!str_split(&name, '/', &namespace) || !name.len || !str_equal(namespace, pod->namespace) ||
        !str_equal(name, pod->pod))
        return false;
    *container = str_of(tracked->id);
    MAP_FOREACH (each, &tracked->containers)
        if (each->refs && each->workload && !each->is_alias && each->id.len && !str_is(each->id, tracked->id))
            *container = count++ ? STR_NONE : each->id;
    return true;
}

/* The names of a pod's containers are only its own, and recur in every pod of its kind. */
static bool has_name(const struct sandbox *tracked, struct str name, struct str *container)
{
    const struct workload *workload = sandbox_root_workload(tracked);
    const struct container *each;
    *container = str_of(tracked->id);
    if (str_equal(workload->name, name))
        return true;
    MAP_FOREACH (each, &tracked->containers)
        if (each->refs && each->workload && str_equal(each->workload->name, name)) {
            *container = container_true_id(tracked, each);
            return true;
        }
    return false;
}

json_t *resolving_find(struct worker *worker, struct str name, struct resolved *ret)
{
    static bool (*const ways[])(const struct sandbox *, struct str, struct str *) = {has_id, has_id_starting,
                                                                                     is_pod, has_name};
    for (size_t way = 0; name.len && way < COUNT(ways); way++) {
        struct worker_sandbox *sandbox;
        struct str container;
        size_t found = 0;
        MAP_FOREACH (sandbox, &worker->sandboxes)
            if (sandbox->piped.tracked.verified && sandbox->claimed && !sandbox->is_killed &&
                ways[way](&sandbox->piped.tracked, name, &container)) {
                *ret = (struct resolved){.sandbox = sandbox, .container = container};
                found++;
            }
        if (found)
            return found == 1 ? NULL
                              : failure_new(FAILURE_CONFLICT, "'%.*s' fits %zu sandboxes; give an id",
                                            STR_ARG(str_head(name, CONTAINER_ID_LIMIT)), found);
    }
    return failure_new(name.len ? FAILURE_NO_SANDBOX : FAILURE_INVALID,
                       "no running sandbox has the id or name '%.*s'; give an id, at least %d characters of "
                       "one, a container's name, or NAMESPACE/POD",
                       STR_ARG(str_head(name, CONTAINER_ID_LIMIT)), SHORTEST_ID_PREFIX);
}
