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
    ROW(RESERVED_ACCOUNT_LIBRARIES, 5, "account_lookup_libraries")                                           \
    ROW(RESERVED_SECRET_VARIABLES, 6, "secret_variables")                                                    \
    ROW(RESERVED_PUBLIC_VARIABLES, 7, "public_variables")                                                    \
    ROW(RESERVED_SCREENED_PATHS, 8, "screened_paths")                                                        \
    ROW(RESERVED_INTERPRETERS, 9, "interpreter_programs")                                                    \
    ROW(RESERVED_UNUSUAL_COMMANDS, 10, "unusual_commands")                                                   \
    ROW(RESERVED_INSTALLERS, 11, "installing_commands")                                                      \
    ROW(RESERVED_DECODERS, 12, "decoding_programs")                                                          \
    ROW(RESERVED_DETACHERS, 13, "detaching_programs")                                                        \
    ROW(RESERVED_USUAL_HIDDEN_NAMES, 14, "usual_hidden_names")                                               \
    ROW(RESERVED_USUAL_SUFFIXES, 15, "usual_suffixes")                                                       \
    ROW(RESERVED_UNUSUAL_PROGRAM_PATHS, 16, "unusual_program_paths")                                         \
    ROW(RESERVED_SHARED_PATHS, 17, "shared_temporary_paths")                                                 \
    ROW(RESERVED_SYSTEM_PATHS, 18, "system_paths")                                                           \
    ROW(RESERVED_CACHE_PATHS, 19, "cache_paths")                                                             \
    ROW(RESERVED_SOURCE_SUFFIXES, 20, "source_suffixes")                                                     \
    ROW(RESERVED_USUAL_PORTS, 21, "usual_ports")

enum reserved_list { RESERVED_ROWS(ROW_ENUMERATOR) };
#define RESERVED_COUNT ROW_COUNT(RESERVED_ROWS)

extern const char *const reserved_names[RESERVED_COUNT];

struct pattern {
    struct str glob;
    uint64_t bytes_needed;
    size_t plain_head, plain_tail;
};

/* The items of each. */
struct reserved {
    struct {
        const struct pattern *patterns;
        size_t count;
    } lists[RESERVED_COUNT];
};

/* The glob must outlast it. */
struct pattern pattern_of(enum reserved_list list, struct str glob);
/* Nothing fits a NULL set. */
bool reserved_fits(const struct reserved *reserved, enum reserved_list list, struct str text);
