/* The confined child that gathers one container's facts. */
#pragma once

#include "base/log.h"

int describer_run(struct error *error);
