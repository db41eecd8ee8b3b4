/* The confined child that compiles the operator's files for the supervisor; link/start.h has its answer. */
#pragma once

#include "config/config.h"

int checker_run(const struct arguments *arguments, struct error *error);
