/* All that the operator's files say, loaded together so that it can be replaced in one step. */
#pragma once

#include "language/rules.h"
#include "profile/profile.h"

struct rulebook {
    struct files files;
    struct config config;
    struct ruleset *rules;
    struct profiles profiles;
    struct privacy privacy;
};

/* Reads the config alone: from the disk, or if `exported` is a descriptor, from files_export's copy. */
int rulebook_new(const struct arguments *arguments, int exported, struct rulebook **ret, struct error *error);
/* Loads the rules, profiles and masks that the config names. */
int rulebook_compile(struct rulebook *rulebook, struct error *error);
/* The --pod-init-config file for its rules. */
void rulebook_add_session(const struct rulebook *rulebook, struct buf *out);
void rulebook_free(struct rulebook *rulebook);
DEFINE_CLEANUP(struct rulebook *, rulebook_free)
