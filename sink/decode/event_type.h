/* The values of evt.type: syscalls under the names that Falco gives them, and a few events of our own. */
#pragma once

#include "base/text.h"

/* Types that the code knows by name. The store holds these numbers, so none may ever change. */
enum event_type {
    EVT_UNKNOWN,
    EVT_OPEN,
    EVT_OPENAT,
    EVT_CREAT,
    EVT_CLOSE,
    EVT_READ,
    EVT_PREAD,
    EVT_READV,
    EVT_PREADV,
    EVT_PREADV2,
    EVT_WRITE,
    EVT_PWRITE,
    EVT_WRITEV,
    EVT_PWRITEV,
    EVT_PWRITEV2,
    EVT_EXECVE,
    EVT_EXECVEAT,
    EVT_CLONE,
    EVT_FORK,
    EVT_VFORK,
    EVT_PROCEXIT,
    EVT_SOCKET,
    EVT_SOCKETPAIR,
    EVT_CONNECT,
    EVT_BIND,
    EVT_LISTEN,
    EVT_ACCEPT,
    EVT_ACCEPT4,
    EVT_DUP,
    EVT_DUP2,
    EVT_DUP3,
    EVT_FCNTL,
    EVT_PIPE,
    EVT_PIPE2,
    EVT_MMAP,
    EVT_CHDIR,
    EVT_FCHDIR,
    EVT_CHROOT,
    EVT_SETUID,
    EVT_SETGID,
    EVT_SETRESUID,
    EVT_SETRESGID,
    EVT_SETSID,
    EVT_PTRACE,
    EVT_PRLIMIT,
    EVT_EVENTFD,
    EVT_EVENTFD2,
    EVT_SIGNALFD,
    EVT_SIGNALFD4,
    EVT_TIMERFD_CREATE,
    EVT_TIMERFD_SETTIME,
    EVT_TIMERFD_GETTIME,
    EVT_INOTIFY_INIT,
    EVT_INOTIFY_INIT1,
    EVT_INOTIFY_ADD_WATCH,
    EVT_INOTIFY_RM_WATCH,
    EVT_ARCH_PRCTL,
    EVT_SET_TID_ADDRESS,
    EVT_CONTAINER,
    EVT_SANDBOX_START,
    EVT_SANDBOX_END,
    EVT_GAP,
    EVT_VIOLATION,
    EVT_ANOMALY,
    EVT_FIRST_UNLISTED,
};

#define EVENT_TYPE_LIMIT 576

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
    return type >= EVT_OPEN && type <= EVT_CREAT;
}

static inline bool event_type_is_read(unsigned type)
{
    return type >= EVT_READ && type <= EVT_PREADV2;
}

static inline bool event_type_is_write(unsigned type)
{
    return type >= EVT_WRITE && type <= EVT_PWRITEV2;
}

static inline bool event_type_is_io(unsigned type)
{
    return event_type_is_read(type) || event_type_is_write(type);
}

static inline bool event_type_is_exec(unsigned type)
{
    return type == EVT_EXECVE || type == EVT_EXECVEAT;
}

/* Raised by sandwatch, not by a syscall. */
static inline bool event_type_is_ours(unsigned type)
{
    return type >= EVT_CONTAINER && type <= EVT_ANOMALY;
}

unsigned event_type_count(void);
const char *event_type_name(unsigned type);
/* The type, or -ENOENT. */
int event_type_find(struct str name);
void event_type_suggest(struct suggestion *suggestion);

/* The kernel's name, where Falco has another. */
const char *event_type_syscall(unsigned type);
/* -ENOENT if the architecture lacks the syscall. */
int event_type_sysno(unsigned type, enum arch arch);
unsigned event_type_of_sysno(uint64_t sysno, enum arch arch);
