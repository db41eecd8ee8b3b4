/* Replaces the running program, keeping every descriptor. What is handed over is JSON, which every later
 * release must be able to read: add members, and never change one. */
#include <fcntl.h>
#include <stdio.h>

#include "base/io.h"
#include "daemon/supervisor.h"

#define VARIABLE "SANDWATCH_HANDOVER"

static const struct {
    const char *name;
    size_t offset;
} descriptors[] = {
    {"listener", offsetof(struct supervisor, listener)},
    {"control", offsetof(struct supervisor, control_listener)},
    {"http", offsetof(struct supervisor, http_fd)},
    {"store_lock", offsetof(struct supervisor, store_lock)},
    {"watched_folder", offsetof(struct supervisor, watched_folder)},
};

static int *descriptor_at(struct supervisor *supervisor, size_t i)
{
    return (int *)(void *)((char *)supervisor + descriptors[i].offset);
}

static json_t *bequeath(int fd, struct buf *kept)
{
    BUF_PUSH(kept, fd);
    return json_integer(fd);
}

static json_t *describe_watch(const struct watch *watch, struct buf *kept)
{
    json_t *streams = json_array();
    for (const struct stream *stream = watch->streams; stream < watch->streams + watch->stream_count;
         stream++)
        json_array_append_new(streams, json_pack("{so,si,sI,sb}", "fd", bequeath(stream->fd, kept), "gap",
                                                 stream->gap, "gap_from", (json_int_t)stream->gap_from,
                                                 "was_read", stream->was_read));
    const struct identity *identity = &watch->identity;
    return json_pack("{sI,si,so,ss*,ss*,sI,sO*,so,sI,si,sb,sb}", "token", (json_int_t)watch->token, "pid",
                     watch->pid, "pidfd", bequeath(watch->pidfd, kept), "root", identity->root, "id",
                     identity->id, "identity_token", (json_int_t)identity->token, "facts", identity->facts,
                     "streams", streams, "blind_since", (json_int_t)watch->blind_since, "blind_cause",
                     watch->blind_cause, "outdated", watch->outdated || watch->wants_attach, "ended",
                     watch->ended);
}

static void set_inheritable(const struct buf *kept, bool inheritable)
{
    for (size_t i = 0; i < BUF_COUNT(kept, int); i++)
        if (BUF_ITEMS(kept, int)[i] >= 0)
            fcntl(BUF_ITEMS(kept, int)[i], F_SETFD, inheritable ? 0 : FD_CLOEXEC);
}

int upgrade_exec(struct supervisor *supervisor, struct error *error)
{
    CLEANUP(buf_done) struct buf kept = {0}, text = {0};
    JSON_AUTO json_t *state = json_pack("{so,s[],s[]}", "session", json_text(buf_str(&supervisor->session)),
                                        "watches", "newcomers");
    struct watch *watch;
    const struct newcomer *newcomer;
    bool whole = true;
    for (size_t i = 0; i < COUNT(descriptors); i++)
        json_put(state, descriptors[i].name, bequeath(*descriptor_at(supervisor, i), &kept));
    MAP_FOREACH (watch, &supervisor->watches) {
        whole &= json_array_append_new(json_at(state, "watches"), describe_watch(watch, &kept)) == 0;
        errand_cancel(watch);
    }
    TAILQ_FOREACH (newcomer, &supervisor->newcomers, link)
        whole &=
            json_array_append_new(json_at(state, "newcomers"),
                                  json_pack("{so,sb,sb}", "fd", bequeath(newcomer->fd, &kept), "shook_hands",
                                            newcomer->state != AWAITING_HANDSHAKE, "outdated",
                                            newcomer->session_version != supervisor->session_version)) == 0;
    json_add(&text, state);
    CLEANUP(closep)
    int handover = text.failed || !whole ? -ENOMEM : memory_file("sandwatch-handover", buf_str(&text));
    BUF_PUSH(&kept, handover);
    if (handover < 0 || kept.failed)
        return error_errno(error, handover, "cannot upgrade");

    char number[16];
    sigset_t ours, before;
    snprintf(number, sizeof number, "%d", handover);
    setenv(VARIABLE, number, true);
    set_inheritable(&kept, true);
    sigemptyset(&ours);
    for (size_t i = 0; i < COUNT(supervisor->signals); i++)
        sigaddset(&ours, supervisor->signals[i].signum);
    sigprocmask(SIG_BLOCK, &ours, &before); /* until the new program has handlers, any of them would end it */
    log_info("upgrading to %s, with %u sandboxes", supervisor->program, supervisor->watches.count);
    execv(supervisor->program, supervisor->arguments->raw);
    int code = errno;
    sigprocmask(SIG_SETMASK, &before, NULL);
    set_inheritable(&kept, false);
    unsetenv(VARIABLE);
    return error_errno(error, code, "cannot upgrade to %s", supervisor->program);
}

json_t *upgrade_inheritance(void)
{
    CLEANUP(buf_done) struct buf text = {0};
    int64_t number;
    if (str_to_int(str_of(getenv(VARIABLE)), &number) < 0)
        return NULL;
    unsetenv(VARIABLE);
    CLEANUP(closep) int fd = (int)number;
    return read_memory_file(fd, &text) < 0 ? NULL : json_parse(buf_str(&text));
}

static int inherit(const json_t *object, const char *name)
{
    int fd = json_at(object, name) ? (int)json_int_at(object, name) : -1;
    return fd >= 0 && fcntl(fd, F_SETFD, FD_CLOEXEC) == 0 ? fd : -1;
}

void upgrade_take_descriptors(struct supervisor *supervisor, const json_t *inheritance)
{
    for (size_t i = 0; i < COUNT(descriptors); i++)
        *descriptor_at(supervisor, i) = inherit(inheritance, descriptors[i].name);
    supervisor->absence = GAP_UPGRADE;
}

static void take_watch(struct supervisor *supervisor, const json_t *state, bool session_changed)
{
    const char *root = json_str_at(state, "root").ptr, *id = json_str_at(state, "id").ptr;
    const json_t *streams = json_at(state, "streams");
    CLEANUP(identity_done)
    struct identity identity = {root ? strdup(root) : NULL, id ? strdup(id) : NULL,
                                (pid_t)json_int_at(state, "pid"), json_int_at(state, "identity_token"),
                                .facts = json_incref(json_at(state, "facts"))};
    struct watch *watch = watch_new(supervisor, json_int_at(state, "token"), identity.pid,
                                    inherit(state, "pidfd"), identity.root && identity.id ? &identity : NULL);
    if (!watch)
        return;
    for (size_t i = 0; i < MIN(json_array_size(streams), WATCH_STREAM_LIMIT); i++) {
        const json_t *stream = json_array_get(streams, i);
        watch->streams[watch->stream_count++] =
            (struct stream){inherit(stream, "fd"), (int)json_int_at(stream, "gap"),
                            json_int_at(stream, "gap_from"), json_is_true(json_at(stream, "was_read"))};
    }
    watch_go_blind(watch, (enum gap_cause)(json_int_at(state, "blind_cause") % GAP_CAUSE_COUNT),
                   json_int_at(state, "blind_since"));
    watch->outdated = session_changed || json_is_true(json_at(state, "outdated"));
    watch->ended = json_is_true(json_at(state, "ended"));
}

void upgrade_take_sandboxes(struct supervisor *supervisor, const json_t *inheritance)
{
    const json_t *watches = json_at(inheritance, "watches"), *newcomers = json_at(inheritance, "newcomers");
    bool session_changed = !str_equal(json_str_at(inheritance, "session"), buf_str(&supervisor->session));
    for (size_t i = 0; i < json_array_size(watches); i++)
        take_watch(supervisor, json_array_get(watches, i), session_changed);
    for (size_t i = 0; i < json_array_size(newcomers); i++) {
        const json_t *state = json_array_get(newcomers, i);
        struct newcomer *newcomer =
            admission_add(supervisor, inherit(state, "fd"), json_is_true(json_at(state, "shook_hands")));
        if (newcomer && (session_changed || json_is_true(json_at(state, "outdated"))))
            newcomer->session_version = 0;
    }
}
