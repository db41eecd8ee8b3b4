#include "config/files.h"

#include <sys/stat.h>

#include "base/io.h"

struct entry {
    struct str path;
    struct str contents; /* of a folder: its files' names, each ending in a NUL */
    bool folder;
    int failure; /* a negative errno, or 0 */
    uint64_t stamp;
};

struct exported_entry {
    uint32_t path_len, contents_len, folder;
    int32_t failure;
};

static int remember(struct files *files, struct entry *entry)
{
    if (BUF_COUNT(&files->entries, struct entry) >= FILES_COUNT_LIMIT)
        return -EMFILE;
    entry->path = arena_copy(&files->arena, entry->path);
    entry->contents = arena_copy(&files->arena, entry->contents);
    if (!entry->path.ptr || !entry->contents.ptr)
        return -ENOMEM;
    BUF_PUSH(&files->entries, *entry);
    if (files->entries.failed)
        return -ENOMEM;
    return map_put_number(&files->positions, hash_text(entry->path),
                          BUF_COUNT(&files->entries, struct entry));
}

static int is_yaml(const struct dirent *entry)
{
    struct str name = str_of(entry->d_name);
    return name.ptr[0] != '.' && (str_ends(name, STR(".yaml")) || str_ends(name, STR(".yml")));
}

static int list_folder(const char *path, struct buf *names)
{
    struct dirent **entries;
    int count = scandir(path, &entries, is_yaml, alphasort);
    if (count < 0)
        return -errno;
    for (int i = 0; i < count; i++) {
        buf_add_bytes(names, entries[i]->d_name, strlen(entries[i]->d_name) + 1);
        free(entries[i]);
    }
    free(entries);
    return names->failed ? -EFBIG : 0;
}

uint64_t file_stamp_now(const char *path)
{
    struct stat status = {0};
    stat(path, &status);
    uint64_t parts[] = {status.st_dev, status.st_ino, (uint64_t)status.st_size,
                        (uint64_t)status.st_ctim.tv_sec, (uint64_t)status.st_ctim.tv_nsec};
    return hash_text((struct str){(const char *)parts, sizeof parts});
}

struct file_stamp files_stamp_at(const struct files *files, size_t i)
{
    const struct entry *entries = BUF_ITEMS(&files->entries, const struct entry);
    if (i >= BUF_COUNT(&files->entries, struct entry))
        return (struct file_stamp){0};
    return (struct file_stamp){.path = entries[i].path.ptr, .value = entries[i].stamp};
}

static int read_entry(struct files *files, const char *path, struct entry *ret)
{
    CLEANUP(buf_done) struct buf contents = {.limit = FILES_SIZE_LIMIT};
    uint64_t stamp = file_stamp_now(path);
    int r = read_file(path, &contents);
    bool folder = r == -EISDIR;
    if (folder)
        r = list_folder(path, &contents);
    *ret = (struct entry){.path = str_of(path),
                          .contents = r < 0 ? STR("") : buf_str(&contents),
                          .folder = folder,
                          .failure = r,
                          .stamp = stamp};
    return remember(files, ret);
}

static int find(struct files *files, const char *path, struct entry *ret, struct error *error)
{
    size_t position = map_get_number(&files->positions, hash_text(str_of(path)));
    *ret = (struct entry){.failure = -ENOENT};
    if (position)
        *ret = BUF_ITEMS(&files->entries, struct entry)[position - 1];
    else if (!files->sealed && read_entry(files, path, ret) < 0)
        return error_set(error, "%s: past the limit of %d files, or %zu MiB in all", path, FILES_COUNT_LIMIT,
                         ARENA_DEFAULT_LIMIT / MIB);
    if (ret->failure == -EFBIG)
        return error_set(error, "%s: larger than the limit of %zu MiB", path, FILES_SIZE_LIMIT / MIB);
    return ret->failure < 0 ? error_errno(error, ret->failure, "%s", path) : 0;
}

int files_read(struct files *files, const char *path, struct str *ret, struct error *error)
{
    struct entry entry;
    TRY(find(files, path, &entry, error));
    if (entry.folder)
        return error_errno(error, EISDIR, "%s", path);
    *ret = entry.contents;
    return 0;
}

int files_visit(struct files *files, const char *path, files_visitor *visit, void *context,
                struct error *error)
{
    struct entry entry;
    TRY(find(files, path, &entry, error));
    if (!entry.folder)
        return visit(context, entry.path.ptr, entry.contents, error);
    const char *slash = str_ends(entry.path, STR("/")) ? "" : "/";
    for (struct str name, contents = STR_NONE; str_split(&entry.contents, '\0', &name);) {
        const char *member = arena_printf(&files->arena, "%s%s%s", path, slash, name.ptr).ptr;
        if (!member)
            return error_errno(error, ENOMEM, "%s", path);
        TRY(files_read(files, member, &contents, error));
        TRY(visit(context, member, contents, error));
    }
    return 0;
}

int files_export(const struct files *files)
{
    CLEANUP(buf_done) struct buf out = {0};
    for (size_t i = 0; i < BUF_COUNT(&files->entries, struct entry); i++) {
        const struct entry *entry = &BUF_ITEMS(&files->entries, struct entry)[i];
        struct exported_entry header = {.path_len = (uint32_t)entry->path.len,
                                        .contents_len = (uint32_t)entry->contents.len,
                                        .folder = entry->folder,
                                        .failure = entry->failure};
        BUF_PUSH(&out, header);
        buf_add(&out, entry->path);
        buf_add(&out, entry->contents);
    }
    return out.failed ? -EFBIG : memory_file("sandwatch-files", buf_str(&out));
}

int files_import(struct files *files, int fd)
{
    CLEANUP(buf_done) struct buf all = {0};
    TRY(read_memory_file(fd, &all));
    struct exported_entry header;
    for (struct str rest = buf_str(&all); rest.len >= sizeof header;) {
        memcpy(&header, rest.ptr, sizeof header);
        rest = str_skip(rest, sizeof header);
        struct entry entry = {.path = str_head(rest, header.path_len),
                              .contents = str_head(str_skip(rest, header.path_len), header.contents_len),
                              .folder = header.folder,
                              .failure = header.failure};
        rest = str_skip(rest, entry.path.len + entry.contents.len);
        TRY(remember(files, &entry));
    }
    files->sealed = true;
    return 0;
}

void files_done(struct files *files)
{
    arena_done(&files->arena);
    buf_done(&files->entries);
    map_done(&files->positions);
}
