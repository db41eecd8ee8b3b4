#include "ingest/socket.h"

#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/un.h>

static int make_address(const char *path, const char *suffix, struct sockaddr_un *ret)
{
    ret->sun_family = AF_UNIX;
    int len = snprintf(ret->sun_path, sizeof ret->sun_path, "%s%s", path, suffix);
    return (size_t)len < sizeof ret->sun_path ? 0 : -ENAMETOOLONG;
}

static int connect_as(int type, const char *path)
{
    struct sockaddr_un address;
    TRY(make_address(path, "", &address));
    CLEANUP(closep) int fd = socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        return -errno;
    return steal_fd(&fd);
}

int socket_connect(const char *path)
{
    return connect_as(SOCK_SEQPACKET, path);
}

int socket_connect_to_log(const char *path)
{
    int fd = connect_as(SOCK_DGRAM, path);
    return fd == -EPROTOTYPE ? connect_as(SOCK_STREAM, path) : fd;
}

int socket_check_vacant(const char *path, struct error *error)
{
    struct stat status;
    struct sockaddr_un address;
    if (make_address(path, "~", &address) < 0)
        return error_set(error, "%s: the path is too long for a unix socket; choose a shorter --socket",
                         path);
    if (lstat(path, &status) < 0)
        return 0;
    if (!S_ISSOCK(status.st_mode))
        return error_set(error, "%s: exists, and is not a socket", path);
    CLEANUP(closep) int fd = socket_connect(path);
    if (fd == -ECONNREFUSED)
        return 0;
    if (fd == -EACCES)
        return error_errno(error, fd, "%s", path);
    error_format(error, "%s: another process is already listening there", path);
    return -EADDRINUSE;
}

static int listen_as(int type, mode_t mode, const char *path, struct error *error)
{
    struct sockaddr_un address;
    TRY(socket_check_vacant(path, error));
    TRY(make_address(path, "~", &address));
    unlink(address.sun_path);
    CLEANUP(closep) int fd = socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || socket_pass_credentials(fd, type == SOCK_SEQPACKET) < 0 ||
        bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || chmod(address.sun_path, mode) < 0 ||
        listen(fd, SOMAXCONN) < 0 || rename(address.sun_path, path) < 0)
        return error_errno(error, errno, "cannot listen on %s", path);
    return steal_fd(&fd);
}

int socket_listen(const char *path, struct error *error)
{
    return listen_as(SOCK_SEQPACKET, 0600, path, error);
}

int socket_listen_to_all(const char *path, struct error *error)
{
    return listen_as(SOCK_STREAM, 0666, path, error);
}

/* A connection that a listener of ours accepts is told its sender's credentials too. */
union attachment {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(struct ucred)) + CMSG_SPACE(sizeof(int))];
};

int socket_send(int fd, struct iovec *parts, size_t count, int attached)
{
    union attachment control = {.bytes = {0}};
    control.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), &attached, sizeof attached);
    struct msghdr envelope = {.msg_iov = parts,
                              .msg_iovlen = count,
                              .msg_control = &control,
                              .msg_controllen = attached < 0 ? 0 : CMSG_SPACE(sizeof(int))};
    return sendmsg(fd, &envelope, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -errno : 0;
}

ssize_t socket_receive(int fd, struct iovec room, int *ret_attached)
{
    union attachment control;
    struct msghdr envelope = {.msg_iov = &room,
                              .msg_iovlen = 1,
                              .msg_control = &control,
                              .msg_controllen = ret_attached ? sizeof control : 0};
    ssize_t len = recvmsg(fd, &envelope, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (len < 0)
        return -errno;
    for (struct cmsghdr *header = CMSG_FIRSTHDR(&envelope); ret_attached && header;
         header = CMSG_NXTHDR(&envelope, header))
        if (header->cmsg_type == SCM_RIGHTS)
            memcpy(ret_attached, CMSG_DATA(header), sizeof *ret_attached);
    return len;
}

int socket_peer(int fd, struct ucred *ret)
{
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, ret, &(socklen_t){sizeof *ret}) < 0 ? -errno : 0;
}

int socket_peek_sender(int fd, struct ucred *ret)
{
    /* With room for the credentials alone, descriptors that the peer attached are never installed. */
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(struct ucred))];
    } control;
    struct msghdr message = {.msg_control = &control, .msg_controllen = sizeof control};
    if (recvmsg(fd, &message, MSG_PEEK | MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0)
        return errno == ECONNRESET ? -EAGAIN : -errno; /* reported once, ahead of what is still queued */
    const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (!header || header->cmsg_type != SCM_CREDENTIALS)
        return 0;
    memcpy(ret, CMSG_DATA(header), sizeof *ret);
    return 1;
}

int socket_pass_credentials(int fd, bool wanted)
{
    return setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){wanted}, sizeof(int)) < 0 ? -errno : 0;
}

bool socket_peer_has_closed(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLRDHUP, .revents = 0}, 1, 0) > 0;
}
