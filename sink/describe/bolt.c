#include "describe/bolt.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define MAGIC 0xED0CDAED
#define BRANCH_PAGE 1
#define BUCKET_ELEMENT 1
#define BUCKET_HEADER_SIZE 16
/* These bound the walk over a torn or damaged file, whose pages may form a circle. */
#define DEPTH_LIMIT 16
#define ELEMENT_LIMIT 4096
#define VALUE_LIMIT (4 * MIB)
#define TRIES 20

struct page_header {
    uint64_t id;
    uint16_t flags, count;
    uint32_t overflow;
};

struct meta_page {
    struct page_header header;
    uint32_t magic, version, page_size, flags;
    uint64_t root, sequence, free_list, page_count, transaction;
};

/* An offset counts from the element itself. */
union element {
    struct {
        uint32_t offset, key_size;
        uint64_t page;
    } branch;
    struct {
        uint32_t flags, offset, key_size, value_size;
    } leaf;
};

struct entry {
    struct str key;
    struct str content; /* a value, or the page of a branch or bucket */
    enum { VALUE, BRANCH, BUCKET } kind;
};

/* Past the end, all is zero. */
static void load(void *out, size_t size, struct str bytes)
{
    memset(out, 0, size);
    if (bytes.len >= size)
        memcpy(out, bytes.ptr, size);
}

static struct str page_at(const struct bolt *bolt, uint64_t number)
{
    return number < bolt->file.len / bolt->page_size ? str_skip(bolt->file, number * bolt->page_size)
                                                     : STR("");
}

int bolt_init(struct bolt *bolt, struct str file)
{
    struct meta_page first, second;
    load(&first, sizeof first, file);
    load(&second, sizeof second, str_skip(file, first.page_size));
    if (first.magic != MAGIC || first.page_size < sizeof first)
        return -EBADMSG;
    const struct meta_page *latest =
        second.magic == MAGIC && second.transaction > first.transaction ? &second : &first;
    *bolt = (struct bolt){
        .file = file, .page_size = first.page_size, .transaction = latest->transaction, .root = latest->root};
    return 0;
}

/* A transaction's pages are not used again until a later one has been committed. */
bool bolt_has_changed(const struct bolt *bolt)
{
    struct bolt now;
    return bolt_init(&now, bolt->file) < 0 || now.transaction != bolt->transaction;
}

static bool entry_at(const struct bolt *bolt, struct str page, size_t i, struct entry *ret)
{
    struct page_header header;
    union element element;
    struct str at = str_skip(page, sizeof header + i * sizeof element);
    load(&header, sizeof header, page);
    load(&element, sizeof element, at);
    if (i >= header.count || at.len < sizeof element)
        return false;
    if (header.flags & BRANCH_PAGE) {
        *ret = (struct entry){.key = str_head(str_skip(at, element.branch.offset), element.branch.key_size),
                              .content = page_at(bolt, element.branch.page),
                              .kind = BRANCH};
        return true;
    }
    at = str_skip(at, element.leaf.offset);
    *ret = (struct entry){.key = str_head(at, element.leaf.key_size),
                          .content = str_head(str_skip(at, element.leaf.key_size), element.leaf.value_size),
                          .kind = VALUE};
    if (element.leaf.flags & BUCKET_ELEMENT) {
        uint64_t root; /* 0 if the bucket's one page follows its header */
        load(&root, sizeof root, ret->content);
        ret->content = root ? page_at(bolt, root) : str_skip(ret->content, BUCKET_HEADER_SIZE);
        ret->kind = BUCKET;
    }
    return true;
}

/* Replaces a bucket with its entry for `key`. */
static bool descend(const struct bolt *bolt, struct entry *at, struct str key)
{
    for (int depth = 0; depth < DEPTH_LIMIT && at->kind != VALUE; depth++) {
        struct entry entry, last = {0};
        for (size_t i = 0; entry_at(bolt, at->content, i, &entry) && (!i || str_compare(entry.key, key) <= 0);
             i++)
            last = entry;
        *at = last;
        if (last.kind != BRANCH)
            return str_equal(last.key, key);
    }
    return false;
}

struct copying {
    const struct bolt *bolt;
    size_t elements, bytes;
};

static json_t *copy_entry(struct copying *copying, const struct entry *entry, int depth);

static void copy_page(struct copying *copying, struct str page, int depth, json_t *object)
{
    struct entry entry;
    for (size_t i = 0; depth < DEPTH_LIMIT && copying->elements++ < ELEMENT_LIMIT &&
                       entry_at(copying->bolt, page, i, &entry);
         i++) {
        JSON_AUTO json_t *key = json_text(str_head(entry.key, KIB));
        if (entry.kind == BRANCH)
            copy_page(copying, entry.content, depth + 1, object);
        else
            json_object_set_new(object, json_string_value(key), copy_entry(copying, &entry, depth + 1));
    }
}

static json_t *copy_entry(struct copying *copying, const struct entry *entry, int depth)
{
    if (entry->kind == VALUE) {
        copying->bytes += entry->content.len;
        return copying->bytes > VALUE_LIMIT ? NULL : json_text(entry->content);
    }
    json_t *object = json_object();
    copy_page(copying, entry->content, depth, object);
    return object;
}

json_t *bolt_get(const struct bolt *bolt, const char *const *path)
{
    struct entry at = {.content = page_at(bolt, bolt->root), .kind = BUCKET};
    for (; *path; path++)
        if (!descend(bolt, &at, str_of(*path)))
            return NULL;
    return copy_entry(&(struct copying){.bolt = bolt}, &at, 0);
}

static int read_once(int fd, const char *const *path, json_t **ret)
{
    struct stat status;
    struct bolt bolt;
    void *map = fstat(fd, &status) < 0 ? MAP_FAILED
                                       : mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED, fd, 0);
    if (map == MAP_FAILED)
        return -errno;
    int r = bolt_init(&bolt, (struct str){map, (size_t)status.st_size});
    JSON_AUTO json_t *found = r < 0 ? NULL : bolt_get(&bolt, path);
    if (r == 0 && bolt_has_changed(&bolt))
        r = -EAGAIN;
    munmap(map, (size_t)status.st_size);
    if (r == 0)
        *ret = STEAL(found);
    return r;
}

int bolt_read(const char *file, const char *const *path, json_t **ret)
{
    CLEANUP(closep) int fd = open(file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return -errno;
    int r = -EAGAIN;
    for (int i = 0; i < TRIES && r == -EAGAIN; i++)
        r = read_once(fd, path, ret);
    return r;
}
