/* All that the operator's files say, loaded together so that it can be replaced in one step. */
#pragma once

#include "detect/profile.h"
#include "detect/rules.h"

struct policy {
    struct files files;
    struct config config;
    struct ruleset *rules;
    struct profiles profiles;
    struct privacy privacy;
};

/* Reads the config alone: from the disk, or if `exported` is a descriptor, from files_export's copy. */
int policy_new(const struct arguments *arguments, int exported, struct policy **ret, struct error *error);
/* Loads the rules, profiles and masks that the config names. */
int policy_compile(struct policy *policy, struct error *error);
/* The --pod-init-config file for its rules. */
void policy_add_session(const struct policy *policy, struct buf *out);
void policy_free(struct policy *policy);
DEFINE_CLEANUP(struct policy *, policy_free)
