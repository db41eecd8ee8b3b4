#include "runsc/container.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/io.h"
#include "base/units.h"

#define STATE_FILE_LIMIT (16 * MIB)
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

/* Whatever the container's links say, this stays beneath its root, and opens nothing for reading. */
static struct str find_executable(int root, struct str path, char room[static PATH_LIMIT])
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    char name[PATH_LIMIT], root_room[PATH_LIMIT];
    struct stat status;
    str_copy(name, sizeof name, path);
    CLEANUP(closep) int fd = (int)syscall(SYS_openat2, root, name, &how, sizeof how);
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || !(status.st_mode & 0111))
        return STR_NONE;
    struct str found = path_of_descriptor(fd, room), prefix = path_of_descriptor(root, root_room);
    if (!found.ptr || !prefix.ptr || !str_starts(found, prefix))
        return STR_NONE;
    return str_is(prefix, "/") ? found : str_skip(found, prefix.len);
}

struct str container_find_program(const json_t *state, struct str name, struct str search_path,
                                  struct str cwd, char room[static PATH_LIMIT])
{
    char path[PATH_LIMIT];
    struct str found = STR_NONE;
    /* The gofer serves the container's files, from a root of its own that has the bind mounts in place. */
    snprintf(path, sizeof path, "/proc/%" PRId64 "/root", json_int_at(state, "goferPid"));
    CLEANUP(closep) int root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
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
