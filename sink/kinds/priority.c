#include "kinds/priority.h"

const char *const priority_names[] = {"Emergency", "Alert",  "Critical",      "Error",
                                      "Warning",   "Notice", "Informational", "Debug"};

int priority_read(const struct yaml *map, const char *key, enum priority *ret, struct error *error)
{
    const struct yaml *node = yaml_get(map, key);
    int priority = PRIORITY_INFORMATIONAL;
    if (!node)
        return 0;
    if (str_index(node->text, (const char *[]){"info"}, 1) < 0)
        TRY(yaml_read_choice(map, key, priority_names, PRIORITY_COUNT, &priority, error));
    *ret = (enum priority)priority;
    return 0;
}
