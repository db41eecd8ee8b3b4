#include "link/store_file.h"
#include "config/places.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

struct header {
    char magic[16], unused[44];
    uint32_t user_version, incremental_vacuum, application_id;
};

int store_file_check_format(const char *path, int64_t application_id, int64_t format, struct error *error)
{
    if (application_id != STORE_APPLICATION_ID)
        return error_set(error, "%s: not a sandwatch database", path);
    if (format < 1 || format > STORE_FORMAT)
        return error_set(error, "%s: written by a newer sandwatch (format %" PRId64 ")", path, format);
    return 0;
}

int store_file_inspect(const char *path, struct error *error)
{
    struct header header = {0};
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t len = fd < 0 ? -1 : read(fd, &header, sizeof header);
    if (len < 0)
        return error_errno(error, errno, "%s", path);
    if (len == 0)
        return 0;
    bool is_sqlite = memcmp(header.magic, "SQLite format 3", sizeof header.magic) == 0;
    return store_file_check_format(path, is_sqlite ? ntohl(header.application_id) : 0,
                                   ntohl(header.user_version), error);
}

static struct path lock_path(const char *path)
{
    char real[PATH_MAX];
    struct path lock;
    snprintf(lock.text, sizeof lock.text, "%s.lock", realpath(path, real) ? real : path);
    return lock;
}

/* A daemon that starts at this very moment tries again. */
bool store_file_is_locked(const char *path)
{
    CLEANUP(closep) int fd = open(lock_path(path).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fd < 0 ? errno != ENOENT : flock(fd, LOCK_SH | LOCK_NB) < 0;
}

int store_file_lock(const char *path, struct error *error)
{
    struct path lock = lock_path(path);
    const char *name = lock.text;
    CLEANUP(closep) int fd = open(name, O_RDONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
    if (fd < 0)
        return error_errno(error, errno, "%s", name);
    if (flock(fd, LOCK_EX | LOCK_NB) == 0)
        return steal_fd(&fd);
    error_format(error, "%s: another sandwatch is already writing to it", path);
    return -EBUSY;
}
