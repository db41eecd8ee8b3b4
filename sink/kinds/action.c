#include "kinds/action.h"

#define ROW_MEMBERS(enumerator, number, name, method, ...) [number] = {__VA_ARGS__},

const struct action_row actions[ACTION_COUNT] = {ACTION_ROWS(ROW_MEMBERS)};
const char *const action_names[ACTION_COUNT] = {ACTION_ROWS(ROW_NAME)};
const char *const status_names[STATUS_COUNT] = {"none", "audit", "done", "gone", "refused", "failed"};
