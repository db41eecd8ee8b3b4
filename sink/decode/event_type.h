/* The values of evt.type: syscalls under the names that Falco gives them, and a few events of our own. */
#pragma once

#include "base/text.h"

#define EVENT_TYPE_LIMIT 576

enum event_type {
#define ROW(enumerator, number, ...) enumerator = (number),
#define RAW_SYSCALL(number, name)
#include "decode/event_type_rows.h"
};

enum type_trait {
    TYPE_IS_OPEN = 1 << 0,
    TYPE_IS_READ = 1 << 1,
    TYPE_IS_WRITE = 1 << 2,
    TYPE_IS_EXEC = 1 << 3,
    TYPE_IS_DUP = 1 << 4,
    TYPE_IS_ACCEPT = 1 << 5,
    TYPE_IS_OURS = 1 << 6, /* raised by sandwatch, not by a syscall */
    TYPE_IS_RAW = 1 << 7,  /* Falco's drivers report more of it than gVisor's six numbers */
    TYPE_ON_PROCESS = 1 << 8,
    TYPE_ON_NETWORK = 1 << 9,
    TYPE_HAS_FILE = 1 << 10,
    TYPE_REVEALS_READ = 1 << 11 | TYPE_HAS_FILE, /* file.read can have a value */
    TYPE_FROM_SENTRY = 1 << 12,    /* the sentry's points feed it, whichever syscall lay behind them */
    TYPE_NEVER_REPORTED = 1 << 13, /* gVisor lacks it, or reports it as another */
    /* Which points its handler is given, if not the exit alone. */
    TYPE_AT_ENTRY = 1 << 14,
    TYPE_AT_BOTH = 1 << 15,
    /* How many become rows in the store, if not all. */
    TYPE_PARTLY_STORED = 1 << 16,
    TYPE_NOT_STORED = 1 << 17,
};

/* The trace points that feed a type. With none named, it is TRACE_RAW. */
enum trace_plan {
    TRACE_ENTER = 1 << 0,
    TRACE_EXIT = 1 << 1,
    TRACE_FD_PATH = 1 << 2,
    /* The raw entry has no strings, so it arrives even when the named point cannot be encoded. */
    TRACE_TWIN = 1 << 3,
    /* Both raw points and no named one, which old versions lack. A raw exit has its entry's fields. */
    TRACE_RAW = 1 << 4,
    /* Frequent, and never the first sign of a process: it goes without container and credentials. */
    TRACE_LEAN = 1 << 5,
    TRACE_ALWAYS = 1 << 6, /* else only while a rule names it */
    TRACE_IO = TRACE_ALWAYS | TRACE_EXIT | TRACE_FD_PATH | TRACE_LEAN,
};

struct event_type_row {
    const char *name;
    const char *syscall; /* the kernel's name, where Falco has another */
    uint32_t traits;
    uint8_t trace;
    uint8_t message; /* the type of gVisor's message with strings for it, if there is one */
};

/* By stored number. A number that is not in use has no name. */
extern const struct event_type_row event_types[EVENT_TYPE_LIMIT];

static inline bool event_type_has(unsigned type, enum type_trait trait)
{
    return (event_types[type].traits & trait) == trait;
}

enum arch { ARCH_X86_64, ARCH_ARM64 };

#ifdef __aarch64__
#define ARCH_HOST ARCH_ARM64
#else
#define ARCH_HOST ARCH_X86_64
#endif

struct type_set {
    uint64_t words[EVENT_TYPE_LIMIT / 64];
};

static inline bool type_set_has(const struct type_set *set, unsigned type)
{
    return set->words[type / 64] >> type % 64 & 1;
}

static inline void type_set_add(struct type_set *set, unsigned type)
{
    set->words[type / 64] |= UINT64_C(1) << type % 64;
}

static inline bool event_type_is_open(unsigned type)
{
    return event_type_has(type, TYPE_IS_OPEN);
}

static inline bool event_type_is_read(unsigned type)
{
    return event_type_has(type, TYPE_IS_READ);
}

static inline bool event_type_is_write(unsigned type)
{
    return event_type_has(type, TYPE_IS_WRITE);
}

static inline bool event_type_is_io(unsigned type)
{
    return event_type_is_read(type) || event_type_is_write(type);
}

static inline bool event_type_is_exec(unsigned type)
{
    return event_type_has(type, TYPE_IS_EXEC);
}

static inline bool event_type_is_ours(unsigned type)
{
    return event_type_has(type, TYPE_IS_OURS);
}

/* One more than the highest number in use. */
unsigned event_type_count(void);
const char *event_type_name(unsigned type);
/* The type, or -ENOENT. */
int event_type_find(struct str name);
void event_type_suggest(struct suggestion *suggestion);

const char *event_type_syscall(unsigned type);
/* -ENOENT if the architecture lacks the syscall. */
int event_type_sysno(unsigned type, enum arch arch);
unsigned event_type_of_sysno(uint64_t sysno, enum arch arch);
