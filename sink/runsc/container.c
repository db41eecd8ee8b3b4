#include "runsc/container.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/io.h"
#include "base/units.h"

#define STATE_FILE_LIMIT (16 * MIB)
#define OPEN_TRIES 64
#define REWRITE_TIMEOUT (100 * MILLISECOND)

/* Returns how many containers' ids start so. */
static int find_state_file(const char *root, const char *id, char path[static PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/%s_sandbox:%s.state", root, id, id);
    if (access(path, F_OK) == 0)
        return 1;
    CLEANUP(closedirp) DIR *folder = opendir(root);
    int found = 0;
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (str_starts(str_of(entry->d_name), str_of(id)) && str_ends(str_of(entry->d_name), STR(".state"))) {
            snprintf(path, PATH_MAX, "%s/%s", root, entry->d_name);
            found++;
        }
    return found;
}

const char *container_usual_root(char room[static PATH_MAX])
{
    const char *runtime = getenv("XDG_RUNTIME_DIR");
    snprintf(room, PATH_MAX, "%s/runsc", runtime && *runtime ? runtime : "/var/run");
    return room;
}

int container_load(const char *root, const char *id, json_t **ret, struct error *error)
{
    char usual_root[PATH_MAX], path[PATH_MAX];
    root = root ? root : container_usual_root(usual_root);
    int found = *id && !strchr(id, '/') ? find_state_file(root, id, path) : 0;
    if (found != 1)
        return error_set(error, "%s container under %s has the id '%s'", found ? "more than one" : "no", root,
                         id);
    /* runsc rewrites the file in place. */
    for (int64_t deadline = clock_steady() + REWRITE_TIMEOUT; clock_steady() < deadline;
         clock_sleep(MILLISECOND)) {
        CLEANUP(buf_done) struct buf text = {.limit = STATE_FILE_LIMIT};
        int r = read_file(path, &text);
        if (r < 0)
            return error_errno(error, r, "%s", path);
        if ((*ret = json_parse(buf_str(&text))))
            return 0;
    }
    return error_set(error, "%s: not a state file", path);
}

static struct str path_of_descriptor(int fd, char room[static PATH_LIMIT])
{
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t len = readlink(link, room, PATH_LIMIT);
    return len > 0 && len < PATH_LIMIT ? (struct str){room, (size_t)len} : STR_NONE;
}

int container_open_root(int64_t gofer)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/%" PRId64 "/root", gofer);
    int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

int container_open(int root, struct str path, int flags)
{
    struct open_how how = {.flags = (unsigned)flags | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    char name[PATH_LIMIT];
    long fd;
    str_copy(name, sizeof name, path);
    /* A rename anywhere on the host makes the kernel give up on a path with ".." in it. */
    for (int tries = OPEN_TRIES; (fd = syscall(SYS_openat2, root, name, &how, sizeof how)) < 0; tries--)
        if (errno != EAGAIN || !tries)
            return -errno;
    return (int)fd;
}

struct str container_real_path(int root, int fd, char room[static PATH_LIMIT])
{
    char root_room[PATH_LIMIT];
    struct str found = path_of_descriptor(fd, room), prefix = path_of_descriptor(root, root_room);
    if (!found.ptr || !prefix.ptr || !str_starts(found, prefix))
        return STR_NONE;
    return str_is(prefix, "/") ? found : str_skip(found, prefix.len);
}

static int64_t ctime_of(const struct stat *status)
{
    return status->st_ctim.tv_sec * SECOND + status->st_ctim.tv_nsec;
}

int container_read(int fd, struct buf *out, int64_t *ret_changed)
{
    struct stat before, after;
    char link[32];
    if (fstat(fd, &before) < 0 || !S_ISREG(before.st_mode))
        return -ENXIO;
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    *ret_changed = ctime_of(&before);
    CLEANUP(closep) int readable = open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    TRY(readable < 0 ? -errno : read_all(readable, out));
    return fstat(fd, &after) == 0 && ctime_of(&after) == *ret_changed && after.st_size == before.st_size
               ? 0
               : -ESTALE;
}

/* It opens nothing for reading. */
static struct str find_executable(int root, struct str path, char room[static PATH_LIMIT])
{
    struct stat status;
    CLEANUP(closep) int fd = container_open(root, path, O_PATH);
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || !(status.st_mode & 0111))
        return STR_NONE;
    return container_real_path(root, fd, room);
}

struct str container_find_program(const json_t *state, struct str name, struct str search_path,
                                  struct str cwd, char room[static PATH_LIMIT])
{
    char path[PATH_LIMIT];
    struct str found = STR_NONE;
    CLEANUP(closep) int root = container_open_root(json_int_at(state, "goferPid"));
    if (str_contains(name, STR("/"))) {
        snprintf(path, sizeof path, "%.*s/%.*s", STR_ARG(path_is_absolute(name) ? STR("") : cwd),
                 STR_ARG(name));
        found = find_executable(root, str_of(path), room);
        return found.ptr ? found : path_resolve(STR("/"), str_of(path), room);
    }
    for (struct str folder; !found.ptr && str_split(&search_path, ':', &folder);) {
        snprintf(path, sizeof path, "%.*s/%.*s/%.*s", STR_ARG(path_is_absolute(folder) ? STR("") : cwd),
                 STR_ARG(folder), STR_ARG(name));
        found = find_executable(root, str_of(path), room);
    }
    return found;
}
