#include "decode/event_type.h"

#include <pthread.h>
#include <seccomp.h>

#define SYSNO_LIMIT 512

/* Two rows with one number do not compile, for -Woverride-init. */
const struct event_type_row event_types[EVENT_TYPE_LIMIT] = {
#define ROW(enumerator, number, text, handler, ...) [number] = {.name = (text), __VA_ARGS__},
#define RAW_SYSCALL(number, text) [number] = {.name = (text), .traits = TYPE_IS_RAW},
#include "decode/event_type_rows.h"
};

static const char numbers_in_use[] = {
#define ROW(enumerator, number, ...) [number] = true,
#define RAW_SYSCALL(number, text) [number] = true,
#include "decode/event_type_rows.h"
};

static uint16_t type_by_sysno[2][SYSNO_LIMIT];
static pthread_once_t numbered = PTHREAD_ONCE_INIT;

unsigned event_type_count(void)
{
    return COUNT(numbers_in_use);
}

const char *event_type_name(unsigned type)
{
    return event_types[type < event_type_count() ? type : EVT_UNKNOWN].name;
}

int event_type_find(struct str name)
{
    for (unsigned type = EVT_UNKNOWN + 1; type < event_type_count(); type++)
        if (str_is(name, event_types[type].name))
            return (int)type;
    return -ENOENT;
}

void event_type_suggest(struct suggestion *suggestion)
{
    for (unsigned type = EVT_UNKNOWN + 1; type < event_type_count(); type++)
        suggestion_offer(suggestion, event_types[type].name);
}

const char *event_type_syscall(unsigned type)
{
    return event_types[type].syscall ? event_types[type].syscall : event_types[type].name;
}

int event_type_sysno(unsigned type, enum arch arch)
{
    int sysno = seccomp_syscall_resolve_name_arch(arch == ARCH_ARM64 ? SCMP_ARCH_AARCH64 : SCMP_ARCH_X86_64,
                                                  event_type_syscall(type));
    return sysno >= 0 && sysno < SYSNO_LIMIT ? sysno : -ENOENT;
}

static void number_types(void)
{
    for (enum arch arch = ARCH_X86_64; arch <= ARCH_ARM64; arch++)
        for (unsigned type = 0; type < event_type_count(); type++) {
            int sysno = event_type_sysno(type, arch);
            if (sysno >= 0)
                type_by_sysno[arch][sysno] = (uint16_t)type;
        }
}

unsigned event_type_of_sysno(uint64_t sysno, enum arch arch)
{
    pthread_once(&numbered, number_types);
    return sysno < SYSNO_LIMIT ? type_by_sysno[arch][sysno] : EVT_UNKNOWN;
}
