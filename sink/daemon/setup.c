#include <stdio.h>
#include <sys/mman.h>

#include "base/io.h"
#include "daemon/daemon.h"
#include "http/server.h"

struct path beside_socket(const struct config *config, const char *suffix)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%s%s", config->socket, suffix);
    return path;
}

int vitals_map(int fd, struct vitals **ret)
{
    void *memory = mmap(NULL, sizeof **ret, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return -errno;
    *ret = memory;
    return 0;
}

static int load_token(struct setup *setup, bool may_create, struct error *error)
{
    struct policy *policy = setup->policy;
    struct path generated = beside_socket(&policy->config, TOKEN_SUFFIX);
    if (!policy->config.token_file && !policy->files.sealed && access(generated.text, F_OK) < 0) {
        char token[TOKEN_SIZE];
        if (!may_create)
            return 0;
        token_generate(token);
        int r = make_parent_folders(generated.text, 0755);
        r = r < 0 ? r : replace_file(generated.text, str_of(token), 0600);
        if (r < 0)
            return error_errno(error, r, "%s", generated.text);
    }
    return token_read(&policy->files, policy->config.token_file ? policy->config.token_file : generated.text,
                      &setup->token, error);
}

int setup_load(const struct arguments *arguments, int exported, bool may_create, struct setup *ret,
               struct error *error)
{
    CLEANUP(setup_done) struct setup setup = {0};
    TRY(policy_new(arguments, exported, &setup.policy, error));
    TRY(policy_compile(setup.policy, error));
    TRY(outputs_load(setup.policy, &setup.outputs, error));
    if (setup.policy->config.listen)
        TRY(load_token(&setup, may_create, error));
    *ret = setup;
    setup.policy = NULL;
    return 0;
}

void setup_done(struct setup *setup)
{
    policy_free(STEAL(setup->policy));
}
