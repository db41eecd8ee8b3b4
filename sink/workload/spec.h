/* Draws a container's facts from the OCI spec in its state file. A tenant can write parts of that, so only
 * confined code comes here. */
#pragma once

#include "workload/workload.h"

#define STATE_FILE_PARSE_LIMIT (16 * MIB)

/* An object with a member for each of struct workload's. */
json_t *spec_facts(const json_t *spec);
/* These keep what they are given within limits. A missing text sets nothing. */
void facts_set_text(json_t *facts, const char *name, struct str text);
void facts_set_image(json_t *facts, struct str image);
void facts_set_labels(json_t *facts, const char *name, json_t *labels);
