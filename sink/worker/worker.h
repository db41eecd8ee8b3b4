/* The worker's start, its main loop and its end. */
#pragma once

#include "config/config.h"

int worker_run(const struct arguments *arguments, struct error *error);
