#include "supervisor/network/namespace.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/pidfd.h"

#define OWN_NAMESPACE "/proc/thread-self/ns/net"

int namespace_open(pid_t pid, int pidfd)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/ns/net", pid);
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? -ESRCH : -errno;
    return pidfd_has_ended(pidfd) ? -ESRCH : steal_fd(&fd);
}

int namespace_identify(pid_t pid, int pidfd, ino_t *ret)
{
    struct stat status;
    CLEANUP(closep) int fd = namespace_open(pid, pidfd);
    TRY(fd);
    if (fstat(fd, &status) < 0)
        return -errno;
    *ret = status.st_ino;
    return 0;
}

bool namespace_is_hosts(ino_t namespace)
{
    struct stat own = {0}, hosts = {0};
    /* Process 2 is the kernel's own. */
    bool knows_host = stat("/proc/1/ns/net", &hosts) == 0 || stat("/proc/2/ns/net", &hosts) == 0;
    return !knows_host || stat(OWN_NAMESPACE, &own) < 0 || namespace == own.st_ino ||
           namespace == hosts.st_ino;
}

int namespace_socket(int namespace, int family, int type, int protocol)
{
    CLEANUP(closep) int home = open(OWN_NAMESPACE, O_RDONLY | O_CLOEXEC);
    /* The way back is tried first. */
    if (home < 0 || setns(home, CLONE_NEWNET) < 0 || setns(namespace, CLONE_NEWNET) < 0)
        return -errno;
    int fd = socket(family, type | SOCK_CLOEXEC, protocol), code = errno;
    if (setns(home, CLONE_NEWNET) < 0)
        abort(); /* from here, an abstract socket's name could lead to the tenant */
    return fd < 0 ? -code : fd;
}
