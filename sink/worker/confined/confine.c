#include "worker/confined/confine.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <linux/sockios.h>
#include <pwd.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* Newer than the headers that we build with. */
#define ACCESS_FS_REFER (UINT64_C(1) << 13)
#define ACCESS_FS_TRUNCATE (UINT64_C(1) << 14)

/* Never io_uring, whose operations would not pass through this filter. */
static const char allowed_calls[] =
    "read write readv writev pread64 pwrite64 lseek close dup open openat openat2 access faccessat "
    "faccessat2 "
    "stat lstat fstat newfstatat statx statfs fstatfs readlink readlinkat getdents64 getcwd fsync "
    "fdatasync ftruncate fallocate unlink unlinkat rename renameat renameat2 mmap munmap mremap mprotect "
    "madvise "
    "brk futex set_robust_list rseq sched_yield sched_getaffinity rt_sigaction rt_sigprocmask "
    "rt_sigreturn sigaltstack restart_syscall exit exit_group getpid getppid gettid getuid geteuid getgid "
    "getegid getrandom getrusage uname sysinfo clock_gettime clock_getres gettimeofday nanosleep "
    "clock_nanosleep poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait eventfd2 "
    "pipe pipe2 connect bind accept accept4 shutdown getsockname getpeername getsockopt setsockopt sendto "
    "sendmsg sendmmsg recvfrom recvmsg recvmmsg memfd_create capset";

/* Each is allowed with this value in this argument. */
static const struct {
    const char *name;
    unsigned argument;
    uint64_t value;
} allowed_uses[] = {
    /* A datagram pair could be aimed at another socket. */
    {.name = "socketpair", .argument = 1, .value = SOCK_STREAM},
    {.name = "socketpair", .argument = 1, .value = SOCK_STREAM | SOCK_CLOEXEC},
    {.name = "socketpair", .argument = 1, .value = SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK},
    /* Not F_SETOWN, which would have the kernel send signals for us. */
    {.name = "fcntl", .argument = 1, .value = F_GETFD},
    {.name = "fcntl", .argument = 1, .value = F_SETFD},
    {.name = "fcntl", .argument = 1, .value = F_GETFL},
    {.name = "fcntl", .argument = 1, .value = F_SETFL},
    {.name = "fcntl", .argument = 1, .value = F_GETLK},
    {.name = "fcntl", .argument = 1, .value = F_SETLK},
    {.name = "fcntl", .argument = 1, .value = F_SETLKW},
    {.name = "fcntl", .argument = 1, .value = F_DUPFD_CLOEXEC},
    {.name = "ioctl", .argument = 1, .value = FIONREAD},
    {.name = "ioctl", .argument = 1, .value = FIONBIO},
    {.name = "ioctl", .argument = 1, .value = SIOCOUTQ},
    {.name = "ioctl", .argument = 1, .value = FIOCLEX},
    {.name = "prctl", .argument = 0, .value = PR_SET_NAME},
    {.name = "prlimit64", .argument = 0, .value = 0},
};

/* Keeps those of `wanted` that it has. */
static int keep_capabilities(uint32_t wanted, struct error *error)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {{0}},
                                  kept[_LINUX_CAPABILITY_U32S_3] = {{0}};
    if (wanted)
        syscall(SYS_capget, &header, held);
    kept[0].effective = kept[0].permitted = held[0].permitted & wanted;
    return syscall(SYS_capset, &header, kept) < 0 ? error_errno(error, errno, "cannot drop privileges") : 0;
}

static int drop_privileges(const char *name, uint32_t kept, struct error *error)
{
    const struct passwd *user = name ? getpwnam(name) : NULL;
    if (name && !user)
        return error_set(error, "user: there is no user '%s'", name);
    for (int capability = 0; prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0; capability++)
        ;
    if (user && user->pw_uid != geteuid() &&
        (setgroups(0, NULL) < 0 || setresgid(user->pw_gid, user->pw_gid, user->pw_gid) < 0 ||
         setresuid(user->pw_uid, user->pw_uid, user->pw_uid) < 0))
        return error_errno(error, errno, "cannot become user %s", name);
    TRY(keep_capabilities(kept, error));
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return error_errno(error, errno, "cannot drop privileges");
    return 0;
}

int landlock_version(void)
{
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    return (int)MAX(version, 0);
}

static const char *const resolver_files[] = {"/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf"};

/* None holds a secret. Landlock itself keeps us from other processes' files and environments under /proc. */
static const char *const library_files[] = {"/usr/lib",
                                            "/usr/lib64",
                                            "/usr/libexec",
                                            "/usr/share",
                                            "/usr/local/lib",
                                            "/usr/local/share",
                                            "/lib",
                                            "/lib64",
                                            "/proc",
                                            "/dev/null",
                                            "/dev/urandom",
                                            "/etc/ld.so.cache",
                                            "/etc/localtime",
                                            "/etc/host.conf",
                                            "/etc/gai.conf",
                                            "/etc/services",
                                            "/etc/ssl/certs",
                                            "/etc/ssl/openssl.cnf",
                                            "/etc/pki/ca-trust",
                                            "/etc/pki/tls/certs",
                                            "/etc/pki/tls/openssl.cnf",
                                            "/run/systemd/resolve"};

#define READ_ACCESS (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)

static int allow(int ruleset, const char *path, uint64_t access)
{
    CLEANUP(closep) int fd = path ? open(path, O_PATH | O_CLOEXEC) : -1;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -ENOENT;
    struct landlock_path_beneath_attr beneath = {
        .allowed_access = S_ISDIR(status.st_mode) ? access : LANDLOCK_ACCESS_FS_READ_FILE, .parent_fd = fd};
    return syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &beneath, 0) < 0 ? -errno : 0;
}

/* A host has only some of these. */
static void allow_reads(int ruleset, const char *credentials)
{
    const char *named[] = {credentials, getenv("SSL_CERT_FILE"), getenv("SSL_CERT_DIR")};
    for (size_t i = 0; i < COUNT(named); i++)
        (void)allow(ruleset, named[i], READ_ACCESS);
    for (size_t i = 0; i < COUNT(resolver_files); i++)
        (void)allow(ruleset, resolver_files[i], READ_ACCESS);
    for (size_t i = 0; i < COUNT(library_files); i++)
        (void)allow(ruleset, library_files[i], READ_ACCESS);
}

const char *confine_find_replaced_file(void)
{
    for (size_t i = 0; geteuid() == 0 && i < COUNT(resolver_files); i++) {
        CLEANUP(closep) int fd = open(resolver_files[i], O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (fd < 0 && errno == EACCES && access(resolver_files[i], R_OK) == 0)
            return resolver_files[i];
    }
    return NULL;
}

static int restrict_files(const struct confinement *confinement, bool restricts_reads, struct error *error)
{
    const char *folder = confinement->state_folder;
    int version = landlock_version();
    if (!version) {
        if (folder)
            log_warning("this kernel has no Landlock, so only file permissions limit the worker%s",
                        restricts_reads ? ", which is root; set `user`" : "");
        return 0;
    }
    uint64_t reads = restricts_reads ? READ_ACCESS : 0,
             first_version = (LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1;
    uint64_t writes = LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_REMOVE_FILE |
                      LANDLOCK_ACCESS_FS_MAKE_REG | (version >= 3 ? ACCESS_FS_TRUNCATE : 0);
    struct landlock_ruleset_attr handled = {.handled_access_fs = (first_version & ~READ_ACCESS) | reads |
                                                                 writes |
                                                                 (version >= 2 ? ACCESS_FS_REFER : 0)};
    CLEANUP(closep) int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    if (ruleset >= 0 && restricts_reads)
        allow_reads(ruleset, confinement->credentials);
    if (ruleset < 0 || (folder && allow(ruleset, folder, reads | writes) < 0) ||
        syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        return error_errno(error, errno, "cannot limit the worker's files");
    return 0;
}

static int allow_all(scmp_filter_ctx filter, const char *names)
{
    char name[32];
    for (struct str rest = str_of(names), word; str_split(&rest, ' ', &word);) {
        str_copy(name, sizeof name, word);
        TRY(seccomp_rule_add(filter, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(name), 0));
    }
    return 0;
}

static int fill_filter(scmp_filter_ctx filter, bool has_network)
{
    static const int families[] = {AF_INET, AF_INET6};
    for (size_t i = 0; has_network && i < COUNT(families); i++)
        TRY(seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(socket), 1,
                             SCMP_A0(SCMP_CMP_MASKED_EQ, UINT32_MAX, (scmp_datum_t)families[i])));
    TRY(allow_all(filter, allowed_calls));
    for (size_t i = 0; i < COUNT(allowed_uses); i++)
        TRY(seccomp_rule_add(
            filter, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(allowed_uses[i].name), 1,
            SCMP_CMP(allowed_uses[i].argument, SCMP_CMP_MASKED_EQ, UINT32_MAX, allowed_uses[i].value)));
    TRY(seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(tgkill), 1,
                         SCMP_A0(SCMP_CMP_EQ, (scmp_datum_t)getpid())));
    /* clone3 hides its flags from the filter; on ENOSYS libc falls back to clone. */
    TRY(seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0));
#ifdef __SANITIZE_ADDRESS__
    /* The leak check, at exit, stops the threads from a process of its own. */
    return allow_all(filter, "clone ptrace wait4 prctl getdents");
#else
    return seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(clone), 1,
                            SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD));
#endif
}

static int install_filter(bool has_network, struct error *error)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    int r = filter ? fill_filter(filter, has_network) : -ENOMEM;
    if (r == 0)
        r = seccomp_load(filter);
    seccomp_release(filter);
    return r < 0 ? error_errno(error, r, "cannot install the seccomp filter") : 0;
}

int confine_reader(bool needs_network, struct error *error)
{
    TRY(drop_privileges(NULL, 1u << CAP_DAC_OVERRIDE | 1u << CAP_DAC_READ_SEARCH, error));
    TRY(restrict_files(&(struct confinement){0}, false, error));
    return install_filter(needs_network, error);
}

int confine_to_own_files(struct error *error)
{
    return keep_capabilities(0, error);
}

int confine(const struct confinement *confinement, struct error *error)
{
    const char *user = confinement->user, *state_folder = confinement->state_folder;
    umask(077);
    TRY(drop_privileges(user, 0, error));
    if (state_folder && access(state_folder, W_OK | X_OK) < 0 && errno == EACCES)
        return error_set(error, "the worker (user %s, with no capabilities) cannot write to %s",
                         user ? user : "root", state_folder);
    TRY(restrict_files(confinement, geteuid() == 0, error));
    return install_filter(true, error);
}
