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
