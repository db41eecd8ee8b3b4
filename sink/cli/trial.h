/* `doctor --live`: starts a harmless sandbox through an engine, and proves that it is seen, named, and can be
 * killed. */
#pragma once

#include "cli/engines.h"

/* The error says which step failed. */
int trial_prove(const struct engine *engine, const struct config *config, struct error *error);
