/* Runs stored events past other rules. Nothing is written, and no action is taken. */
#pragma once

#include "pipeline/pipeline.h"
#include "query/lists.h"

/* Calls `after_each` as each sandbox is finished. The pipeline must have no store. */
int backtest(struct filter *filter, struct pipeline *pipeline,
             int (*after_each)(void *context, const json_t *sandbox), struct error *error);
