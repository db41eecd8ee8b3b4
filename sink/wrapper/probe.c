#include "wrapper/probe.h"

#include <stdio.h>

#include "base/io.h"
#include "config/places.h"
#include "link/call.h"
#include "runsc/identity.h"

/* Only a later container of a pod has probes. */
bool probe_is_known(const struct config *config, const char *root, const json_t *state, int64_t command)
{
    CLEANUP(identity_done) struct identity identity = {0};
    CLEANUP(buf_done) struct buf hashes = {0};
    const char *pod = json_str_at(state, "sandbox.id").ptr;
    char path[PATH_MAX];
    if (!pod || str_is(json_str_at(state, "id"), pod) ||
        identity_load(root, pod, (pid_t)json_int_at(state, "sandbox.pid"), &identity) < 0)
        return false;
    snprintf(path, sizeof path, "%s/%" PRId64 PROBES_SUFFIX, beside_socket(config, WATCHED_SUFFIX).text,
             identity.token);
    (void)read_file(path, &hashes);
    for (size_t i = 0; i < BUF_COUNT(&hashes, int64_t); i++)
        if (BUF_ITEMS(&hashes, int64_t)[i] == command)
            return true;
    return false;
}
