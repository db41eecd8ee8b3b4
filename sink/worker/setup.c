#include "worker/setup.h"

#include <fcntl.h>

#include "config/places.h"
#include "http/server.h"

int setup_new(const struct arguments *arguments, int exported, struct setup **ret, struct error *error)
{
    CLEANUP(setup_unrefp) struct setup *setup = calloc(1, sizeof *setup);
    if (!setup)
        return error_errno(error, ENOMEM, "cannot load the configuration");
    setup->refs = 1;
    setup->exported = exported < 0 ? -1 : fcntl(exported, F_DUPFD_CLOEXEC, 0);
    TRY(rulebook_new(arguments, exported, &setup->rulebook, error));
    *ret = STEAL(setup);
    return 0;
}

static int load_token(struct rulebook *rulebook, const char *named, const char *suffix, const char **ret,
                      struct error *error)
{
    struct path generated = beside_socket(&rulebook->config, suffix);
    int r = token_read(&rulebook->files, named ? named : generated.text, ret, error);
    return !named && (r == -ENOENT || r == -EACCES) ? 0 : r;
}

static int load_listeners(struct setup *setup, struct error *error)
{
    struct rulebook *rulebook = setup->rulebook;
    const struct config *config = &rulebook->config;
    if (config->listen)
        TRY(load_token(rulebook, config->token_file, TOKEN_SUFFIX, &setup->token, error));
    if (config->calls_listen)
        TRY(load_token(rulebook, config->calls_token_file, CALLS_TOKEN_SUFFIX, &setup->calls_token, error));
    if (setup->token && setup->calls_token && strcmp(setup->token, setup->calls_token) == 0)
        return error_set(
            error, "calls_token_file: the token must differ from the console's, which can read the store");
    return config->tls_key ? tls_read(&rulebook->files, config, &setup->tls, error) : 0;
}

int setup_compile(struct setup *setup, struct error *error)
{
    TRY(rulebook_compile(setup->rulebook, error));
    TRY(outputs_load(setup->rulebook, &setup->outputs, error));
    return load_listeners(setup, error);
}

struct setup *setup_ref(struct setup *setup)
{
    setup->refs++;
    return setup;
}

void setup_unref(struct setup *setup)
{
    if (!setup || --setup->refs)
        return;
    closep(&setup->exported);
    rulebook_free(setup->rulebook);
    free(setup);
}
