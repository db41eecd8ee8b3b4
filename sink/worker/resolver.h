/* Looks up, off the loop, the host names that rules compare addresses with. */
#pragma once

#include "worker/context.h"

void resolver_tick(struct worker *worker);
