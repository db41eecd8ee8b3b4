#include "base/path.h"

static bool is_tidy(struct str path)
{
    bool suspect = path.ptr[path.len - 1] == '/';
    for (size_t i = 1; i < path.len; i++)
        suspect |= (path.ptr[i - 1] == '/') & ((path.ptr[i] == '/') | (path.ptr[i] == '.'));
    return !suspect;
}

static bool append_parts(struct str path, char *room, size_t *len)
{
    for (struct str part; str_split(&path, '/', &part);) {
        if (str_equal(part, STR(".."))) {
            while (*len && room[--*len] != '/')
                ;
        } else if (part.len && !str_equal(part, STR("."))) {
            if (part.len >= PATH_LIMIT - *len)
                return false;
            room[(*len)++] = '/';
            memcpy(room + *len, part.ptr, part.len);
            *len += part.len;
        }
    }
    return true;
}

struct str path_resolve(struct str directory, struct str name, char room[static PATH_LIMIT])
{
    size_t len = 0;
    if (path_is_absolute(name)) {
        if (name.len <= PATH_LIMIT && is_tidy(name))
            return name;
    } else if (!path_is_absolute(directory) || !append_parts(directory, room, &len)) {
        return STR_NONE;
    }
    if (!append_parts(name, room, &len))
        return STR_NONE;
    return len ? (struct str){room, len} : STR("/");
}

struct str path_basename(struct str path)
{
    const char *slash = path.len ? memrchr(path.ptr, '/', path.len) : NULL;
    return slash ? str_skip(path, (size_t)(slash - path.ptr) + 1) : path;
}

struct str path_directory(struct str path)
{
    size_t with_slash = path.len - path_basename(path).len;
    return with_slash ? str_head(path, MAX(with_slash - 1, 1)) : STR_NONE;
}
