/* From definitions to a ruleset that can run. */
#pragma once

#include "language/rules.h"

/* Discards what was compiled before, and compiles every list, macro and rule. */
int ruleset_compile(struct ruleset *ruleset, struct error *error);
/* The same for only what the latest file defined or changed, in order to find its faults. */
int ruleset_check_touched(struct ruleset *ruleset, struct error *error);
void ruleset_discard(struct ruleset *ruleset);
/* index.c: works out what each rule can see and needs, and files it under its types of event. */
int ruleset_index(struct ruleset *ruleset, struct error *error);
/* Compiles the condition of a policy's copy of a rule again, with the lists and macros as they now stand. */
int ruleset_compile_again(struct ruleset *ruleset, struct rule *rule, struct error *error);
/* index.c: appends that copy's triggers. */
int ruleset_index_again(struct ruleset *ruleset, struct rule *rule, struct buf *triggers,
                        struct error *error);
/* policies.c: reads each, and compiles the rules as it would have them. The host's must be indexed. */
int policies_compile(struct ruleset *host, struct error *error);

/* marking.c: reads a rule's `mark` and `unmark`; and warns of a mark that rules test and none sets. */
int marking_compile(const struct item *item, struct rule *rule, struct error *error);
int marking_check(struct ruleset *ruleset, struct error *error);
/* Reads the member `key` of `map` as an action that a rule may have. */
int action_read(const struct yaml *map, const char *key, enum action *ret, struct error *error);

/* reserving.c. The first comes straight after rules/reserved.yaml has been read. */
void reserving_begin(struct definitions *definitions);
/* Keeps each list of `reserved` that is right already. */
int reserving_compile(struct ruleset *ruleset, struct reserved *reserved, struct error *error);
/* Leaves `*ret` alone if there is no such key. */
int withholding_read(const struct yaml *map, const char *key, enum withholding *ret, struct error *error);
