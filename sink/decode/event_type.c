#include "decode/event_type.h"

#include <pthread.h>
#include <seccomp.h>

#define SYSNO_LIMIT 512

/* Indexed by type: first those of enum event_type, then the rest. New names go at the end. */
/* clang-format off */
static const char *const names[] = {
    "unknown", "open", "openat", "creat", "close", "read", "pread", "readv", "preadv", "preadv2", "write",
    "pwrite", "writev", "pwritev", "pwritev2", "execve", "execveat", "clone", "fork", "vfork", "procexit",
    "socket", "socketpair", "connect", "bind", "listen", "accept", "accept4", "dup", "dup2", "dup3",
    "fcntl", "pipe", "pipe2", "mmap", "chdir", "fchdir", "chroot", "setuid", "setgid", "setresuid",
    "setresgid", "setsid", "ptrace", "prlimit", "eventfd", "eventfd2", "signalfd", "signalfd4",
    "timerfd_create", "timerfd_settime", "timerfd_gettime", "inotify_init", "inotify_init1",
    "inotify_add_watch", "inotify_rm_watch", "arch_prctl", "set_tid_address", "container", "sandbox_start",
    "sandbox_end", "gap", "violation", "anomaly",

    [EVT_FIRST_UNLISTED] =
    "_newselect", "_sysctl", "access", "acct", "add_key", "adjtimex", "alarm", "asyncevent", "bdflush",
    "bpf", "brk", "cachestat", "capget", "capset", "chmod", "chown", "clock_adjtime", "clock_getres",
    "clock_gettime", "clock_nanosleep", "clock_settime", "clone3", "close_range", "copy_file_range",
    "cpu_hotplug", "create_module", "delete_module", "drop", "epoll_create", "epoll_create1", "epoll_ctl",
    "epoll_ctl_old", "epoll_pwait", "epoll_pwait2", "epoll_wait", "epoll_wait_old", "exit", "exit_group",
    "faccessat", "faccessat2", "fadvise64", "fallocate", "fanotify_init", "fanotify_mark", "fchmod",
    "fchmodat", "fchmodat2", "fchown", "fchownat", "fdatasync", "fgetxattr", "finit_module", "flistxattr",
    "flock", "fremovexattr", "fsconfig", "fsetxattr", "fsmount", "fsopen", "fspick", "fstat", "fstat64",
    "fstatat64", "fstatfs", "fstatfs64", "fsync", "ftruncate", "futex", "futex_requeue", "futex_wait",
    "futex_waitv", "futex_wake", "futimesat", "get_kernel_syms", "get_mempolicy", "get_robust_list",
    "get_thread_area", "getcpu", "getcwd", "getdents", "getdents64", "getegid", "geteuid", "getgid",
    "getgroups", "getitimer", "getpeername", "getpgid", "getpgrp", "getpid", "getpmsg", "getppid",
    "getpriority", "getrandom", "getresgid", "getresuid", "getrlimit", "getrusage", "getsid", "getsockname",
    "getsockopt", "gettid", "gettimeofday", "getuid", "getxattr", "getxattrat", "groupadded",
    "groupdeleted", "idle", "infra", "init_module", "io_cancel", "io_destroy", "io_getevents",
    "io_pgetevents", "io_setup", "io_submit", "io_uring_enter", "io_uring_register", "io_uring_setup",
    "ioctl", "ioperm", "iopl", "ioprio_get", "ioprio_set", "ipc", "k8s", "kcmp", "kexec_file_load",
    "kexec_load", "keyctl", "kill", "landlock_add_rule", "landlock_create_ruleset",
    "landlock_restrict_self", "lchown", "lgetxattr", "link", "linkat", "listmount", "listxattr",
    "listxattrat", "llistxattr", "llseek", "lookup_dcookie", "lremovexattr", "lseek", "lsetxattr",
    "lsm_get_self_attr", "lsm_list_modules", "lsm_set_self_attr", "lstat", "lstat64", "madvise",
    "map_shadow_stack", "mbind", "membarrier", "memfd_create", "memfd_secret", "mesos", "migrate_pages",
    "mincore", "mkdir", "mkdirat", "mknod", "mknodat", "mlock", "mlock2", "mlockall", "mmap2", "modify_ldt",
    "mount", "mount_setattr", "move_mount", "move_pages", "mprotect", "mq_getsetattr", "mq_notify",
    "mq_open", "mq_timedreceive", "mq_timedsend", "mq_unlink", "mremap", "mseal", "msgctl", "msgget",
    "msgrcv", "msgsnd", "msync", "multiplexer", "munlock", "munlockall", "munmap", "name_to_handle_at",
    "nanosleep", "newfstatat", "nfsservctl", "nice", "notification", "oldfstat", "oldlstat", "oldolduname",
    "oldstat", "olduname", "open_by_handle_at", "open_tree", "openat2", "page_fault", "pause",
    "pciconfig_iobase", "pciconfig_read", "pciconfig_write", "perf_event_open", "personality",
    "pidfd_getfd", "pidfd_open", "pidfd_send_signal", "pivot_root", "pkey_alloc", "pkey_free",
    "pkey_mprotect", "pluginevent", "poll", "ppoll", "prctl", "process_madvise", "process_mrelease",
    "process_vm_readv", "process_vm_writev", "procinfo", "pselect6", "query_module", "quotactl",
    "quotactl_fd", "readahead", "readdir", "readlink", "readlinkat", "reboot", "recv", "recvfrom",
    "recvmmsg", "recvmsg", "remap_file_pages", "removexattr", "removexattrat", "rename", "renameat",
    "renameat2", "request_key", "restart_syscall", "riscv_flush_icache", "riscv_hwprobe", "rmdir", "rseq",
    "rt_sigaction", "rt_sigpending", "rt_sigprocmask", "rt_sigqueueinfo", "rt_sigreturn", "rt_sigsuspend",
    "rt_sigtimedwait", "rt_tgsigqueueinfo", "rtas", "s390_guarded_storage", "s390_pci_mmio_read",
    "s390_pci_mmio_write", "s390_runtime_instr", "s390_sthyi", "scapevent", "sched_get_priority_max",
    "sched_get_priority_min", "sched_getaffinity", "sched_getattr", "sched_getparam", "sched_getscheduler",
    "sched_rr_get_interval", "sched_setaffinity", "sched_setattr", "sched_setparam", "sched_setscheduler",
    "sched_yield", "seccomp", "select", "semctl", "semget", "semop", "semtimedop", "send", "sendfile",
    "sendmmsg", "sendmsg", "sendto", "set_mempolicy", "set_mempolicy_home_node", "set_robust_list",
    "set_thread_area", "setdomainname", "setfsgid", "setfsuid", "setgroups", "sethostname", "setitimer",
    "setns", "setpgid", "setpriority", "setregid", "setreuid", "setrlimit", "setsockopt", "settimeofday",
    "setxattr", "setxattrat", "sgetmask", "shmat", "shmctl", "shmdt", "shmget", "shutdown", "sigaction",
    "sigaltstack", "signal", "signaldeliver", "sigpending", "sigprocmask", "sigreturn", "sigsuspend",
    "socketcall", "splice", "spu_create", "spu_run", "ssetmask", "stat", "stat64", "statfs", "statfs64",
    "statmount", "statx", "stime", "subpage_prot", "swapcontext", "swapoff", "swapon", "switch",
    "switch_endian", "symlink", "symlinkat", "sync", "sync_file_range", "sync_file_range2", "syncfs",
    "sys_debug_setcontext", "sysfs", "sysinfo", "syslog", "tee", "tgkill", "time", "timer_create",
    "timer_delete", "timer_getoverrun", "timer_gettime", "timer_settime", "timerfd", "times", "tkill",
    "tracer", "truncate", "umask", "umount", "umount2", "uname", "unlink", "unlinkat", "unshare",
    "uretprobe", "uselib", "useradded", "userdeleted", "userfaultfd", "ustat", "utime", "utimensat",
    "utimes", "vhangup", "vm86", "vmsplice", "wait4", "waitid", "waitpid", "afs_syscall", "putpmsg",
    "security", "tuxcall", "vserver",
};
/* clang-format on */
_Static_assert(COUNT(names) <= EVENT_TYPE_LIMIT, "struct type_set must hold every type");

static uint16_t type_by_sysno[2][SYSNO_LIMIT];
static pthread_once_t numbered = PTHREAD_ONCE_INIT;

unsigned event_type_count(void)
{
    return COUNT(names);
}

const char *event_type_name(unsigned type)
{
    return names[type < COUNT(names) ? type : EVT_UNKNOWN];
}

int event_type_find(struct str name)
{
    for (unsigned type = EVT_UNKNOWN + 1; type < COUNT(names); type++)
        if (str_is(name, names[type]))
            return (int)type;
    return -ENOENT;
}

void event_type_suggest(struct suggestion *suggestion)
{
    for (unsigned type = EVT_UNKNOWN + 1; type < COUNT(names); type++)
        suggestion_offer(suggestion, names[type]);
}

const char *event_type_syscall(unsigned type)
{
    static const char *const renamed[] = {
        [EVT_PREAD] = "pread64", [EVT_PWRITE] = "pwrite64", [EVT_PRLIMIT] = "prlimit64"};
    return type < COUNT(renamed) && renamed[type] ? renamed[type] : event_type_name(type);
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
        for (unsigned type = 0; type < COUNT(names); type++) {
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
