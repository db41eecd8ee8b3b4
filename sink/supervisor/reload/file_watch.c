#include "supervisor/reload/file_watch.h"

struct file_watch {
    uv_work_t work;
    struct buf paths; /* each ends in a NUL */
    /* The stamps of them all together. While it is looking, only the thread touches `latest`. */
    uint64_t loaded, previous, latest;
    enum { IDLE, LOOKING, ABANDONED } state;
};

struct file_watch *file_watch_new(const struct files *files)
{
    struct file_watch *watch = calloc(1, sizeof *watch);
    struct file_stamp stamp;
    if (!watch)
        return NULL;
    for (size_t i = 0; (stamp = files_stamp_at(files, i)).path; i++) {
        buf_add_bytes(&watch->paths, stamp.path, strlen(stamp.path) + 1);
        watch->loaded = hash_join(watch->loaded, stamp.value);
    }
    watch->previous = watch->latest = watch->loaded;
    watch->work.data = watch;
    return watch;
}

static void look_off_loop(uv_work_t *work)
{
    struct file_watch *watch = work->data;
    watch->latest = 0;
    for (struct str rest = buf_str(&watch->paths), path; str_split(&rest, '\0', &path);)
        watch->latest = hash_join(watch->latest, file_stamp_now(path.ptr));
}

static void on_looked(uv_work_t *work, int status)
{
    struct file_watch *watch = work->data;
    bool is_abandoned = watch->state == ABANDONED;
    watch->state = IDLE;
    if (is_abandoned)
        file_watch_free(watch);
}

bool file_watch_poll(struct file_watch *watch, uv_loop_t *loop)
{
    if (watch->state != IDLE)
        return false;
    bool is_due = watch->latest != watch->loaded && watch->latest == watch->previous;
    watch->previous = watch->latest;
    if (is_due)
        watch->loaded = watch->latest;
    watch->state = LOOKING;
    uv_queue_work(loop, &watch->work, look_off_loop, on_looked);
    return is_due;
}

void file_watch_free(struct file_watch *watch)
{
    if (watch && watch->state == LOOKING) {
        watch->state = ABANDONED;
    } else if (watch) {
        buf_done(&watch->paths);
        free(watch);
    }
}
