#include "kinds/reserved.h"

#include "base/glob.h"

const char *const reserved_names[] = {RESERVED_ROWS(ROW_NAME)};

bool reserved_fits(const struct reserved *reserved, enum reserved_list list, struct str text)
{
    for (size_t i = 0; reserved && i < reserved->lists[list].count; i++)
        if (glob_match(reserved->lists[list].patterns[i], text, false))
            return true;
    return false;
}
