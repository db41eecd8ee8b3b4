#include "store/space.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#define SLICE ((int64_t)(128 * KIB))

static int64_t size_of(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? status.st_size : 0;
}

static void open_once(int *fd, const char *path, const char *suffix, int flags)
{
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%s%s", path, suffix);
    if (*fd < 0)
        *fd = open(name, O_RDWR | O_CLOEXEC | flags, 0600);
}

void space_open(struct space *space, const char *path)
{
    char real[PATH_MAX];
    path = realpath(path, real) ? real : path;
    open_once(&space->file, path, "", O_CREAT);
    open_once(&space->tally, path, ".unstored", O_CREAT | O_NOFOLLOW);
    open_once(&space->reserve, path, ".reserve", O_CREAT | O_NOFOLLOW);
    space->reserved = size_of(space->reserve);
    space->tallied = size_of(space->tally);
}

void space_done(struct space *space)
{
    closep(&space->file);
    closep(&space->reserve);
    closep(&space->tally);
}

/* A file system that cannot allocate ahead is never found full this way, only by a write that fails. */
static bool finds_room(int fd, int mode, int64_t from, int64_t to)
{
    return to <= from || fallocate(fd, mode, from, to - from) == 0 || (errno != ENOSPC && errno != EDQUOT);
}

bool space_fill_reserve(struct space *space, int64_t size)
{
    if (space->reserved > size && ftruncate(space->reserve, size) == 0)
        space->reserved = size;
    while (space->reserved < size) {
        int64_t next = MIN(space->reserved + SLICE, size);
        if (!finds_room(space->reserve, 0, space->reserved, next))
            return false;
        space->reserved = next;
    }
    return true;
}

bool space_release(struct space *space)
{
    int64_t held = size_of(space->reserve);
    space->reserved = MAX(held - SLICE, 0);
    return held && ftruncate(space->reserve, space->reserved) == 0;
}

bool space_allocate(const struct space *space, int64_t size)
{
    return finds_room(space->file, FALLOC_FL_KEEP_SIZE, size_of(space->file), size);
}

void space_set_tally(struct space *space, int64_t count)
{
    if (count != space->tallied && ftruncate(space->tally, count) == 0)
        space->tallied = count;
}
