#include "track/descriptors.h"

#include "base/path.h"

#define SOCKETS_KEPT 16

struct file *file_new(struct sandbox *sandbox, const struct file *model)
{
    struct str name = str_head(model->name, PATH_LIMIT);
    struct file *file = sandbox_alloc(sandbox, sizeof *file + name.len);
    if (!file)
        return NULL;
    *file = *model;
    file->refs = 1;
    file->matched_rules = NULL;
    file->matched_count = 0;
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
        {.prefix = "/memfd:", .kind = FILE_MEMFD},
        {.prefix = "/", .kind = FILE_REGULAR},
        {.prefix = "pipe:", .kind = FILE_PIPE},
        {.prefix = "anon_inode:[eventfd", .kind = FILE_EVENT},
        {.prefix = "anon_inode:[signalfd", .kind = FILE_SIGNAL},
        {.prefix = "anon_inode:[timerfd", .kind = FILE_TIMER},
        {.prefix = "anon_inode:[inotify", .kind = FILE_INOTIFY},
        {.prefix = "host:", .kind = FILE_OTHER},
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

bool file_note_match(struct sandbox *sandbox, struct file *file, uint64_t rule)
{
    uint32_t count = file->matched_count;
    for (uint32_t i = 0; i < count; i++)
        if (file->matched_rules[i] == rule)
            return false;
    /* One that no descriptor holds will not be seen again. */
    uint64_t *longer = file->refs ? sandbox_alloc(sandbox, (count + 1) * sizeof rule) : NULL;
    if (!longer)
        return true;
    if (count)
        memcpy(longer, file->matched_rules, count * sizeof rule);
    sandbox_release(sandbox, file->matched_rules);
    longer[file->matched_count++] = rule;
    file->matched_rules = longer;
    return true;
}

void file_unref(struct sandbox *sandbox, struct file *file)
{
    if (file && --file->refs == 0) {
        file_set_resolved(sandbox, file, STR_NONE);
        sandbox_release(sandbox, file->matched_rules);
        sandbox_release(sandbox, file);
    }
}

static struct descriptor_set *set_new(struct sandbox *sandbox, const struct descriptor_table *owner,
                                      uint32_t capacity)
{
    struct descriptor_set *set = sandbox_alloc(sandbox, sizeof *set + capacity * sizeof *set->entries);
    if (set)
        *set = (struct descriptor_set){.refs = 1, .capacity = capacity, .owner = owner};
    return set;
}

static void set_append(struct descriptor_set *set, struct descriptor entry, bool keeps_rows)
{
    assert(set->count < set->capacity);
    if (!keeps_rows)
        entry.read_row = entry.write_row = 0;
    entry.file->refs++;
    set->entries[set->count++] = entry;
}

static void replace_set(struct sandbox *sandbox, struct descriptor_table *table, struct descriptor_set *next)
{
    struct descriptor_set *set = table->set;
    table->set = next;
    if (set->owner == table)
        set->owner = NULL;
    if (--set->refs)
        return;
    for (uint32_t i = 0; i < set->count; i++)
        file_unref(sandbox, set->entries[i].file);
    sandbox_release(sandbox, set);
}

/* Gives the table a set that is its alone, with room for `extra` more entries. */
static int unshare_set(struct sandbox *sandbox, struct descriptor_table *table, uint32_t extra)
{
    const struct descriptor_set *set = table->set;
    bool has_room = set->count + extra <= set->capacity;
    if (set->refs == 1 && set->owner == table && has_room)
        return 0;
    struct descriptor_set *copy = set_new(sandbox, table, set->count + (has_room ? 4 : MAX(set->count, 8)));
    if (!copy)
        return -ENOMEM;
    for (uint32_t i = 0; i < set->count; i++)
        set_append(copy, set->entries[i], set->owner == table);
    replace_set(sandbox, table, copy);
    return 0;
}

struct descriptor_table *descriptors_new(struct sandbox *sandbox, const struct descriptor_table *model)
{
    struct descriptor_table *table = sandbox_alloc(sandbox, sizeof *table);
    if (!table)
        return NULL;
    *table = (struct descriptor_table){.refs = 1, .set = model ? model->set : set_new(sandbox, table, 0)};
    if (model)
        table->set->refs++;
    if (!table->set)
        sandbox_release(sandbox, STEAL(table));
    return table;
}

void descriptors_unref(struct sandbox *sandbox, struct descriptor_table *table)
{
    if (!table || --table->refs)
        return;
    replace_set(sandbox, table, NULL);
    sandbox_release(sandbox, table);
}

/* Where `fd` is, or belongs. */
static uint32_t position(const struct descriptor_set *set, int64_t fd)
{
    uint32_t low = 0, high = set->count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (set->entries[middle].fd < fd)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct descriptor *descriptor_find(const struct descriptor_table *table, int64_t fd)
{
    const struct descriptor_set *set = table->set;
    uint32_t at = position(set, fd);
    return at < set->count && set->entries[at].fd == fd ? &set->entries[at] : NULL;
}

struct descriptor *descriptor_own(struct sandbox *sandbox, struct descriptor_table *table, int64_t fd)
{
    if (!descriptor_find(table, fd) || unshare_set(sandbox, table, 0) < 0)
        return NULL;
    return &table->set->entries[position(table->set, fd)];
}

struct descriptor *descriptor_set(struct sandbox *sandbox, struct group *group, int64_t fd, struct file *file,
                                  bool close_on_exec)
{
    struct descriptor_table *table = group->descriptors;
    if (!file || fd < 0 || fd > INT32_MAX) {
        file_unref(sandbox, file);
        return NULL;
    }
    bool is_new = !descriptor_find(table, fd);
    if ((is_new && table->set->count >= PROCESS_DESCRIPTOR_LIMIT) ||
        unshare_set(sandbox, table, is_new) < 0) {
        file_unref(sandbox, file);
        sandbox_gap(sandbox, group->process, GAP_EVICTED, 0, 1);
        return NULL;
    }
    struct descriptor_set *set = table->set;
    uint32_t at = position(set, fd);
    if (is_new)
        memmove(set->entries + at + 1, set->entries + at, (set->count++ - at) * sizeof *set->entries);
    else
        file_unref(sandbox, set->entries[at].file);
    set->entries[at] = (struct descriptor){.fd = (int32_t)fd, .close_on_exec = close_on_exec, .file = file};
    return &set->entries[at];
}

void descriptor_close(struct sandbox *sandbox, struct descriptor_table *table, int64_t fd)
{
    struct descriptor *entry = descriptor_own(sandbox, table, fd);
    if (!entry)
        return;
    file_unref(sandbox, entry->file);
    table->set->count--;
    memmove(entry, entry + 1, (size_t)(table->set->entries + table->set->count - entry) * sizeof *entry);
}

uint32_t descriptors_shrink(struct sandbox *sandbox, struct descriptor_table *table)
{
    const struct descriptor_set *set = table->set;
    uint32_t before = set->count, lowest_socket = set->count, sockets = 0;
    /* The highest are most likely the newest. */
    while (lowest_socket && sockets < SOCKETS_KEPT)
        sockets += file_is_ip(set->entries[--lowest_socket].file);
    struct descriptor_set *few =
        before > STDERR_FILENO + 1 + sockets ? set_new(sandbox, table, STDERR_FILENO + 1 + sockets) : NULL;
    if (!few)
        return 0;
    for (uint32_t i = 0; i < before; i++)
        if (set->entries[i].fd <= STDERR_FILENO || (i >= lowest_socket && file_is_ip(set->entries[i].file)))
            set_append(few, set->entries[i], set->owner == table);
    replace_set(sandbox, table, few);
    return before - few->count;
}

void descriptors_after_exec(struct sandbox *sandbox, struct group *group)
{
    struct descriptor_table *table = descriptors_new(sandbox, group->descriptors);
    if (!table)
        return;
    descriptors_unref(sandbox, group->descriptors);
    group->descriptors = table;
    const struct descriptor_set *set = table->set;
    uint32_t staying = 0;
    for (uint32_t i = 0; i < set->count; i++)
        staying += !set->entries[i].close_on_exec;
    struct descriptor_set *left = staying < set->count ? set_new(sandbox, table, staying + 4) : NULL;
    if (!left)
        return;
    for (uint32_t i = 0; i < set->count; i++)
        if (!set->entries[i].close_on_exec)
            set_append(left, set->entries[i], false);
    replace_set(sandbox, table, left);
}
