#include "worker/setup.h"

#include "config/places.h"
#include "http/server.h"

int setup_new(const struct arguments *arguments, int exported, struct setup **ret, struct error *error)
{
    CLEANUP(setup_unrefp) struct setup *setup = calloc(1, sizeof *setup);
    if (!setup)
        return error_errno(error, ENOMEM, "cannot load the configuration");
    setup->refs = 1;
    TRY(rulebook_new(arguments, exported, &setup->rulebook, error));
    *ret = STEAL(setup);
    return 0;
}

static int load_token(struct setup *setup, struct error *error)
{
    struct rulebook *rulebook = setup->rulebook;
    const char *named = rulebook->config.token_file;
    struct path generated = beside_socket(&rulebook->config, TOKEN_SUFFIX);
    int r = token_read(&rulebook->files, named ? named : generated.text, &setup->token, error);
    return !named && (r == -ENOENT || r == -EACCES) ? 0 : r;
}

int setup_compile(struct setup *setup, struct error *error)
{
    TRY(rulebook_compile(setup->rulebook, error));
    TRY(outputs_load(setup->rulebook, &setup->outputs, error));
    return setup->rulebook->config.listen ? load_token(setup, error) : 0;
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
    rulebook_free(setup->rulebook);
    free(setup);
}
