/* Everything that the daemon takes from the operator's files. */
#pragma once

#include "deliver/output.h"
#include "http/tls.h"

struct setup {
    unsigned refs;
    int exported; /* the files, as files_export made them; or -1 */
    struct rulebook *rulebook;
    struct outputs outputs;
    const char *token; /* the console's; NULL if it is not served, or none has been generated yet */
    const char *calls_token;
    struct tls_files tls;
};

/* Reads the config alone, as rulebook_new does. */
int setup_new(const struct arguments *arguments, int exported, struct setup **ret, struct error *error);
/* Loads all that the config names. */
int setup_compile(struct setup *setup, struct error *error);
struct setup *setup_ref(struct setup *setup);
void setup_unref(struct setup *setup);
DEFINE_CLEANUP(struct setup *, setup_unref)
