/* The lists that the engine itself reads. rules/reserved.yaml defines and explains them. */
#pragma once

#include "base/str.h"
#include "kinds/rows.h"

#define RESERVED_ROWS(ROW)                                                                                   \
    ROW(RESERVED_RENAMERS, 0, "renaming_programs")                                                           \
    ROW(RESERVED_FILE_RUNNERS, 1, "per_file_programs")                                                       \
    ROW(RESERVED_SHELLS, 2, "shell_programs")                                                                \
    ROW(RESERVED_SHELL_OPTIONS, 3, "shell_inline_options")                                                   \
    ROW(RESERVED_INTERPRETER_OPTIONS, 4, "interpreter_inline_options")                                       \
    ROW(RESERVED_ACCOUNT_LIBRARIES, 5, "account_lookup_libraries")

enum reserved_list { RESERVED_ROWS(ROW_ENUMERATOR) };
#define RESERVED_COUNT ROW_COUNT(RESERVED_ROWS)

extern const char *const reserved_names[RESERVED_COUNT];

/* The items of each, which are globs. */
struct reserved {
    struct {
        const struct str *patterns;
        size_t count;
    } lists[RESERVED_COUNT];
};

/* Nothing fits a NULL set. */
bool reserved_fits(const struct reserved *reserved, enum reserved_list list, struct str text);
