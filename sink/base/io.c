#include "base/io.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/path.h"

int read_all(int fd, struct buf *out)
{
    char block[16 * KIB];
    for (ssize_t len; (len = TEMP_FAILURE_RETRY(read(fd, block, sizeof block)));) {
        if (len < 0)
            return -errno;
        buf_add_bytes(out, block, (size_t)len);
        if (out->failed)
            return -EFBIG;
    }
    return 0;
}

int read_file(const char *path, struct buf *out)
{
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    return fd < 0 ? -errno : read_all(fd, out);
}

int read_number(const char *path, int64_t *ret)
{
    CLEANUP(buf_done) struct buf text = {.limit = 32};
    TRY(read_file(path, &text));
    return str_to_int(str_trim(buf_str(&text)), ret);
}

int write_all(int fd, struct str bytes)
{
    while (bytes.len) {
        ssize_t len = write(fd, bytes.ptr, bytes.len);
        if (len >= 0)
            bytes = str_skip(bytes, (size_t)len);
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT, .revents = 0}, 1, -1);
        else if (errno != EINTR)
            return -errno;
    }
    return 0;
}

int replace_file(const char *path, struct str contents, mode_t mode)
{
    char temporary[PATH_MAX];
    snprintf(temporary, sizeof temporary, "%s.XXXXXX", path);
    CLEANUP(closep) int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0)
        return -errno;
    int r = write_all(fd, contents);
    if (r == 0 && (fchmod(fd, mode) < 0 || rename(temporary, path) < 0))
        r = -errno;
    if (r < 0)
        unlink(temporary);
    return r;
}

int make_parent_folders(const char *path, mode_t mode)
{
    char folder[PATH_MAX];
    str_copy(folder, sizeof folder, path_directory(str_of(path)));
    if (!folder[0] || access(folder, F_OK) == 0)
        return 0;
    for (char *slash = folder; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        (void)mkdir(folder, 0755); /* a failure shows below */
    }
    if (mkdir(folder, mode) == 0)
        return 1;
    return errno == EEXIST ? 0 : -errno;
}

int memory_file(const char *name, struct str contents)
{
    CLEANUP(closep) int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return -errno;
    TRY(write_all(fd, contents));
    if (fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)
        return -errno;
    return steal_fd(&fd);
}

int read_memory_file(int fd, struct buf *out)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -errno;
    void *room = buf_extend(out, (size_t)status.st_size);
    if (!room)
        return -EFBIG;
    return pread(fd, room, (size_t)status.st_size, 0) == status.st_size ? 0 : -EIO;
}

int growing_memory_file(const char *name)
{
    int fd = memfd_create(name, MFD_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

int shared_memory_file(const char *name, size_t size)
{
    CLEANUP(closep) int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || ftruncate(fd, (off_t)size) < 0 || fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) < 0)
        return -errno;
    return steal_fd(&fd);
}

static void *close_descriptor(void *fd)
{
    close((int)(intptr_t)fd);
    return NULL;
}

void close_in_background(int *fd)
{
    pthread_t thread;
    void *argument = (void *)(intptr_t)*fd; // NOLINT(performance-no-int-to-ptr): never dereferenced
    if (*fd >= 0 && pthread_create(&thread, NULL, close_descriptor, argument) == 0) {
        pthread_detach(thread);
        *fd = -1;
    }
    closep(fd);
}
