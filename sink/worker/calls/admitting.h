/* What every call goes through as it begins, whether it is an exec or is declared. */
#pragma once

#include "worker/context.h"

/* Gives it its number, makes it known, and charges it with what ails its sandbox. */
int admitting_add(struct worker_sandbox *sandbox, struct call *call);
/* Before rules see it. */
void admitting_check_input(struct worker_sandbox *sandbox, struct call *call, struct str input);
/* After. */
bool admitting_refuses(struct worker_sandbox *sandbox, const struct call *call);
/* Has "refusal" and "exit_status", and the verdict. */
json_t *admitting_refusal(struct worker_sandbox *sandbox, const struct call *call);
