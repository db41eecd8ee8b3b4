#include "kinds/gap.h"

const char *const gap_cause_names[GAP_CAUSE_COUNT] = {GAP_CAUSE_ROWS(ROW_NAME)};
const char *const violation_names[VIOLATION_COUNT] = {VIOLATION_ROWS(ROW_NAME)};
