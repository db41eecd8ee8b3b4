/* Draws a container's facts from the OCI spec in its state file. A tenant can write parts of that, so only
 * confined code comes here. */
#pragma once

#include "workload/workload.h"

#define STATE_FILE_PARSE_LIMIT (16 * MIB)

/* An object with a member for each of struct workload's. */
json_t *spec_facts(const json_t *spec);
/* NULL if the text is not a state file. */
struct workload *workload_of_state_file(struct str text);
