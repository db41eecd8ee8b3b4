#include "kinds/reserved.h"

#include "base/glob.h"

const char *const reserved_names[] = {RESERVED_ROWS(ROW_NAME)};

static bool folds_case(enum reserved_list list)
{
    return list == RESERVED_SECRET_VARIABLES || list == RESERVED_PUBLIC_VARIABLES;
}

struct pattern pattern_of(enum reserved_list list, struct str glob)
{
    if (folds_case(list))
        return (struct pattern){.glob = glob};
    return (struct pattern){.glob = glob,
                            .bytes_needed = glob_bytes_needed(glob),
                            .plain_head = glob_plain_head(glob),
                            .plain_tail = glob_plain_tail(glob)};
}

bool reserved_fits(const struct reserved *reserved, enum reserved_list list, struct str text)
{
    uint64_t bytes = glob_bytes_in(text);
    for (size_t i = 0; reserved && i < reserved->lists[list].count; i++) {
        const struct pattern *pattern = &reserved->lists[list].patterns[i];
        if (!(pattern->bytes_needed & ~bytes) &&
            str_starts(text, str_head(pattern->glob, pattern->plain_head)) &&
            str_ends(text, str_skip(pattern->glob, pattern->glob.len - pattern->plain_tail)) &&
            glob_match(pattern->glob, text, folds_case(list)))
            return true;
    }
    return false;
}
