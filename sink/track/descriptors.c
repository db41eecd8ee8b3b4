#include "track/descriptors.h"

#include "base/path.h"

struct file *file_new(struct sandbox *sandbox, const struct file *model)
{
    struct str name = str_head(model->name, PATH_LIMIT);
    struct file *file = sandbox_alloc(sandbox, sizeof *file + name.len);
    if (!file)
        return NULL;
    *file = *model;
    file->refs = 1;
    file->name = name.ptr ? (struct str){memcpy(file + 1, name.ptr, name.len), name.len} : STR_NONE;
    file->resolved = STR_NONE;
    file_set_resolved(sandbox, file, model->resolved);
    return file;
}

struct str file_tidy_report(struct str reported)
{
    if (!reported.len || reported.ptr[0] == '[')
        return STR_NONE;
    if (str_ends(reported, STR(" (deleted)")))
        reported.len -= sizeof " (deleted)" - 1;
    return str_head(reported, PATH_LIMIT);
}

struct file file_from_report(struct str reported)
{
    static const struct {
        const char *prefix;
        enum file_kind kind;
    } kinds[] = {
        {"/memfd:", FILE_MEMFD},
        {"/", FILE_REGULAR},
        {"pipe:", FILE_PIPE},
        {"anon_inode:[eventfd", FILE_EVENT},
        {"anon_inode:[signalfd", FILE_SIGNAL},
        {"anon_inode:[timerfd", FILE_TIMER},
        {"anon_inode:[inotify", FILE_INOTIFY},
        {"host:", FILE_OTHER},
    };
    struct file file = {.name = reported, .resolved = reported};
    for (size_t i = 0; i < COUNT(kinds) && !file.kind; i++)
        if (str_starts(reported, str_of(kinds[i].prefix)))
            file.kind = kinds[i].kind;
    return file;
}

void file_set_resolved(struct sandbox *sandbox, struct file *file, struct str resolved)
{
    if (file->resolved.ptr && file->resolved.ptr != file->name.ptr)
        sandbox_release(sandbox, file->resolved.ptr);
    file->resolved = STR_NONE;
    if (!resolved.len)
        return;
    if (str_equal(resolved, file->name)) {
        file->resolved = file->name;
        return;
    }
    char *copy = sandbox_alloc(sandbox, resolved.len);
    if (copy)
        file->resolved = (struct str){memcpy(copy, resolved.ptr, resolved.len), resolved.len};
}

void file_unref(struct sandbox *sandbox, struct file *file)
{
    if (file && --file->refs == 0) {
        file_set_resolved(sandbox, file, STR_NONE);
        sandbox_release(sandbox, file);
    }
}

static int reserve(struct sandbox *sandbox, struct descriptor_table *table, uint32_t capacity)
{
    struct descriptor *entries = sandbox_alloc(sandbox, capacity * sizeof *entries);
    if (!entries)
        return -ENOMEM;
    if (table->count)
        memcpy(entries, table->entries, table->count * sizeof *entries);
    sandbox_release(sandbox, table->entries);
    table->entries = entries;
    table->capacity = capacity;
    return 0;
}

struct descriptor_table *descriptors_new(struct sandbox *sandbox, const struct descriptor_table *model)
{
    struct descriptor_table *table = sandbox_alloc(sandbox, sizeof *table);
    if (!table)
        return NULL;
    *table = (struct descriptor_table){.refs = 1};
    if (!model || !model->count || reserve(sandbox, table, model->count + 2) < 0)
        return table;
    for (; table->count < model->count; table->count++) {
        const struct descriptor *entry = &model->entries[table->count];
        table->entries[table->count] = (struct descriptor){entry->fd, entry->close_on_exec, entry->file};
        entry->file->refs++;
    }
    return table;
}

void descriptors_unref(struct sandbox *sandbox, struct descriptor_table *table)
{
    if (!table || --table->refs)
        return;
    for (uint32_t i = 0; i < table->count; i++)
        file_unref(sandbox, table->entries[i].file);
    sandbox_release(sandbox, table->entries);
    sandbox_release(sandbox, table);
}

/* Where `fd` is, or belongs. */
static uint32_t position(const struct descriptor_table *table, int64_t fd)
{
    uint32_t low = 0, high = table->count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (table->entries[middle].fd < fd)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct descriptor *descriptor_find(const struct descriptor_table *table, int64_t fd)
{
    uint32_t at = position(table, fd);
    return at < table->count && table->entries[at].fd == fd ? &table->entries[at] : NULL;
}

struct descriptor *descriptor_set(struct sandbox *sandbox, struct group *group, int64_t fd, struct file *file,
                                  bool close_on_exec)
{
    struct descriptor_table *table = group->descriptors;
    if (!file || fd < 0 || fd > INT32_MAX) {
        file_unref(sandbox, file);
        return NULL;
    }
    uint32_t at = position(table, fd);
    if (at < table->count && table->entries[at].fd == fd) {
        file_unref(sandbox, table->entries[at].file);
    } else if (table->count >= PROCESS_DESCRIPTOR_LIMIT ||
               (table->count == table->capacity && reserve(sandbox, table, MAX(table->count * 2, 8)) < 0)) {
        file_unref(sandbox, file);
        sandbox_gap(sandbox, group->process, GAP_EVICTED, 0, 1);
        return NULL;
    } else {
        memmove(table->entries + at + 1, table->entries + at, (table->count++ - at) * sizeof *table->entries);
    }
    table->entries[at] = (struct descriptor){(int32_t)fd, close_on_exec, file};
    return &table->entries[at];
}

void descriptor_close(struct sandbox *sandbox, struct descriptor_table *table, struct descriptor *entry)
{
    file_unref(sandbox, entry->file);
    memmove(entry, entry + 1, (size_t)(table->entries + --table->count - entry) * sizeof *entry);
}

void descriptors_after_exec(struct sandbox *sandbox, struct group *group)
{
    struct descriptor_table *table = group->descriptors;
    if (table->refs > 1) {
        table = descriptors_new(sandbox, table);
        if (!table)
            return;
        descriptors_unref(sandbox, group->descriptors);
        group->descriptors = table;
    }
    uint32_t kept = 0;
    for (uint32_t i = 0; i < table->count; i++)
        if (table->entries[i].close_on_exec)
            file_unref(sandbox, table->entries[i].file);
        else
            table->entries[kept++] = (struct descriptor){table->entries[i].fd, false, table->entries[i].file};
    table->count = kept;
}
