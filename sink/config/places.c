#include "config/places.h"

#include <stdio.h>

#include "base/path.h"

#define USUAL_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

struct path beside_socket(const struct config *config, const char *suffix)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%s%s", config->socket, suffix);
    return path;
}

struct path own_program(void)
{
    struct path path;
    ssize_t len = readlink("/proc/self/exe", path.text, sizeof path.text - 1);
    path.text[MAX(len, 0)] = '\0';
    return path;
}

struct path beside_own_program(const char *name)
{
    struct path own = own_program(), path;
    snprintf(path.text, sizeof path.text, "%.*s/%s", STR_ARG(path_directory(str_of(own.text))), name);
    return path;
}

bool find_program(const char *name, char path[static PATH_MAX])
{
    if (strchr(name, '/'))
        return realpath(name, path) && access(path, X_OK) == 0;
    /* podman runs its runtime with no PATH. */
    struct str folders = str_of(getenv("PATH"));
    for (struct str rest = folders.len ? folders : STR(USUAL_PATH), folder; str_split(&rest, ':', &folder);) {
        snprintf(path, PATH_MAX, "%.*s/%s", STR_ARG(folder), name);
        if (path[0] == '/' && access(path, X_OK) == 0)
            return true;
    }
    return false;
}
