#include "runsc/identity.h"

#include <fcntl.h>
#include <glob.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <time.h>

#include "base/io.h"
#include "base/units.h"

#define REWRITE_TIMEOUT (5 * MILLISECOND)
#define SEPARATOR "_sandbox:"
#define SUFFIX ".state"
/* A file's time lags the clock by up to a timer tick. */
#define TIMESTAMP_SLACK (20 * MILLISECOND)

void identity_done(struct identity *identity)
{
    free(identity->root);
    free(identity->id);
    buf_done(&identity->state_file);
    *identity = (struct identity){0};
}

static int read_proc(pid_t pid, const char *name, struct buf *out)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return read_file(path, out);
}

/* In clock ticks since boot. Fails for a zombie. */
static int read_start_ticks(pid_t pid, int64_t *ret)
{
    enum { STATE = 3, START_TIME = 22 };
    CLEANUP(buf_done) struct buf status = {0};
    TRY(read_proc(pid, "stat", &status));
    struct str rest = str_skip(str_of(strrchr(buf_text(&status), ')')), 2), field = STR_NONE;
    for (int number = STATE; number <= START_TIME && str_split(&rest, ' ', &field); number++)
        if (number == STATE && (str_is(field, "Z") || str_is(field, "X")))
            return -ESRCH;
    return str_to_int(field, ret);
}

static int64_t ticks_to_time(int64_t ticks)
{
    struct timespec uptime;
    clock_gettime(CLOCK_BOOTTIME, &uptime);
    return clock_wall() - (uptime.tv_sec * SECOND + uptime.tv_nsec) + ticks * (SECOND / sysconf(_SC_CLK_TCK));
}

static int64_t token_of(pid_t pid, int64_t ticks)
{
    CLEANUP(buf_done) struct buf text = {0};
    uint64_t hash[crypto_generichash_BYTES_MIN / sizeof(uint64_t)];
    (void)read_file("/proc/sys/kernel/random/boot_id",
                    &text); /* without it, a token may recur after a reboot */
    buf_printf(&text, "%d %" PRId64, pid, ticks);
    crypto_generichash((unsigned char *)hash, sizeof hash, (const unsigned char *)buf_text(&text), text.len,
                       NULL, 0);
    return (int64_t)(hash[0] >> 1 | 1);
}

/* A sandbox process's command line ends with its id. The process can rewrite it, so it is only ever a hint.
 */
static void read_claimed_id(pid_t pid, char id[static NAME_MAX + 1])
{
    CLEANUP(buf_done) struct buf cmdline = {.limit = MIB};
    struct str last = STR_NONE;
    if (read_proc(pid, "cmdline", &cmdline) == 0 && strcmp(buf_text(&cmdline), "runsc-sandbox") == 0)
        for (struct str rest = buf_str(&cmdline); str_split(&rest, '\0', &last);)
            ;
    str_copy(id, NAME_MAX + 1, last);
}

static bool is_plain_id(struct str id)
{
    return id.len && id.len <= NAME_MAX && !str_contains(id, STR("/")) && !str_contains(id, STR("\0"));
}

struct reading {
    struct buf text;
    struct container_state state;
    int64_t changed;
};

static void reading_done(struct reading *reading)
{
    buf_done(&reading->text);
}

static int read_state(const char *root, struct str container, const char *sandbox, struct reading *reading)
{
    char path[PATH_MAX];
    struct stat status;
    snprintf(path, sizeof path, "%s/%.*s" SEPARATOR "%s" SUFFIX, root, STR_ARG(container), sandbox);
    if (!is_plain_id(container) || stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return -ENOENT;
    reading->changed = status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec;
    buf_clear(&reading->text);
    TRY(read_file(path, &reading->text));
    return state_file_scan(buf_str(&reading->text), &reading->state);
}

/* runsc rewrites the file as a container starts, which is just when its first point arrives. */
static int read_state_with_retries(const struct identity *identity, struct str container,
                                   struct reading *reading)
{
    int64_t deadline = clock_steady() + REWRITE_TIMEOUT;
    int r;
    while ((r = read_state(identity->root, container, identity->id, reading)) == -EAGAIN &&
           clock_steady() < deadline)
        clock_sleep(250 * MICROSECOND);
    return r;
}

int identity_load(const char *root, const char *id, pid_t pid, struct identity *ret)
{
    CLEANUP(reading_done) struct reading reading = {0};
    char claimed[NAME_MAX + 1];
    int64_t ticks;
    TRY(read_state(root, str_of(id), id, &reading));
    pid_t stated = reading.state.pid;
    if (!stated || (pid && stated != pid) || reading.state.status == CONTAINER_STOPPED ||
        (reading.state.id.ptr && !str_is(reading.state.id, id)) || read_start_ticks(stated, &ticks) < 0)
        return -ENOENT;
    /* A state file outlives its sandbox, and the pid is then reused, by a process younger than the file. The
     * command line settles it when a step of the clock has made an old process look young. */
    read_claimed_id(stated, claimed);
    if (strcmp(claimed, id) != 0 && ticks_to_time(ticks) > reading.changed + TIMESTAMP_SLACK)
        return -ENOENT;
    struct identity identity = {.root = strdup(root),
                                .id = strdup(id),
                                .pid = stated,
                                .token = token_of(stated, ticks),
                                .started = ticks_to_time(ticks),
                                .state_changed = reading.changed,
                                .status = reading.state.status};
    if (!identity.root || !identity.id) {
        identity_done(&identity);
        return -ENOMEM;
    }
    identity.state_file = reading.text;
    reading.text = (struct buf){0};
    *ret = identity;
    return 0;
}

void roots_visit(const struct strings *roots, bool (*visit)(void *context, const char *root), void *context)
{
    for (size_t i = 0; i < roots->count; i++) {
        CLEANUP(globfree) glob_t found = {0};
        if (!str_ends(str_of(roots->items[i]), STR("/*"))) {
            if (access(roots->items[i], F_OK) == 0 && visit(context, roots->items[i]))
                return;
        } else if (glob(roots->items[i], GLOB_ONLYDIR, NULL, &found) == 0) {
            for (size_t match = 0; match < found.gl_pathc; match++)
                if (visit(context, found.gl_pathv[match]))
                    return;
        }
    }
}

/* A root container's file is named ID_sandbox:ID.state. */
static bool next_root_container(DIR *folder, char id[static NAME_MAX + 1])
{
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        struct str name = str_of(entry->d_name);
        size_t fixed = strlen(SEPARATOR SUFFIX), len = name.len > fixed ? (name.len - fixed) / 2 : 0;
        if (len && str_ends(name, STR(SUFFIX)) && str_starts(str_skip(name, len), STR(SEPARATOR)) &&
            str_starts(str_skip(name, len + strlen(SEPARATOR)), str_head(name, len))) {
            str_copy(id, NAME_MAX + 1, str_head(name, len));
            return true;
        }
    }
    return false;
}

struct search {
    pid_t pid;
    char claimed[NAME_MAX + 1];
    struct identity *found;
    int result;
};

static bool try_claimed_id(void *context, const char *root)
{
    struct search *search = context;
    int r = identity_load(root, search->claimed, search->pid, search->found);
    if (r == 0 || r == -EAGAIN)
        search->result = r;
    return r == 0;
}

int identity_of_pid(const struct strings *roots, pid_t pid, struct identity *ret)
{
    struct search search = {.pid = pid, .found = ret, .result = -ENOENT};
    int64_t ticks;
    if (pid <= 0 || read_start_ticks(pid, &ticks) < 0)
        return -ENOENT;
    read_claimed_id(pid, search.claimed);
    if (search.claimed[0])
        roots_visit(roots, try_claimed_id, &search);

    return search.result;
}

static bool scan_root(void *context, const char *root)
{
    const struct identity_visitor *visitor = context;
    CLEANUP(closedirp) DIR *folder = opendir(root);
    for (char id[NAME_MAX + 1]; next_root_container(folder, id);) {
        CLEANUP(identity_done) struct identity identity = {0};
        if (!(visitor->is_known && visitor->is_known(visitor->context, root, id)) &&
            identity_load(root, id, 0, &identity) == 0)
            visitor->visit(visitor->context, &identity);
    }
    return false;
}

void identity_scan(const struct strings *roots, const struct identity_visitor *visitor)
{
    roots_visit(roots, scan_root, (void *)visitor);
}

int identity_confirm(const struct identity *identity, bool *ret_paused)
{
    CLEANUP(reading_done) struct reading reading = {0};
    TRY(read_state_with_retries(identity, str_of(identity->id), &reading));
    if (reading.state.pid != identity->pid)
        return -ESRCH;
    *ret_paused = reading.state.status == CONTAINER_PAUSED;
    return 0;
}

bool identity_overrides_flags(const struct identity *identity)
{
    CLEANUP(reading_done) struct reading reading = {0};
    return read_state_with_retries(identity, str_of(identity->id), &reading) == 0 &&
           reading.state.overrides_flags;
}

bool identity_has_flag(const struct identity *identity, const char *flag)
{
    CLEANUP(buf_done) struct buf cmdline = {.limit = MIB};
    (void)read_proc(identity->pid, "cmdline", &cmdline);
    for (struct str rest = buf_str(&cmdline), word; str_split(&rest, '\0', &word);)
        if (str_is(word, flag))
            return true;
    return false;
}

void identity_runsc_argv(const struct identity *identity, const char *runsc, const char *const *words,
                         const char *argv[static RUNSC_ARGV_SIZE])
{
    size_t count = 0;
    argv[count++] = runsc;
    argv[count++] = "--root";
    argv[count++] = identity->root;
    if (identity_overrides_flags(identity))
        argv[count++] = "--allow-flag-override";
    do {
        assert(count < RUNSC_ARGV_SIZE);
        argv[count++] = *words;
    } while (*words++);
}

int identity_connect(const struct identity *identity)
{
    CLEANUP(reading_done) struct reading reading = {0};
    CLEANUP(closep) int file = -1;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    char path[PATH_MAX];
    TRY(read_state_with_retries(identity, str_of(identity->id), &reading));
    if (reading.state.pid != identity->pid)
        return -ESRCH;
    str_copy(path, sizeof path, reading.state.control_socket);
    if (path[0] && (file = open(path, O_PATH | O_CLOEXEC)) < 0) /* the path may be too long for an address */
        return -errno;
    int len = path[0] ? snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d", file)
                      : snprintf(address.sun_path, sizeof address.sun_path, "%crunsc-sandbox.%s", '\0',
                                 identity->id);
    if ((size_t)len >= sizeof address.sun_path)
        return -ENAMETOOLONG;
    CLEANUP(closep) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + (size_t)len);
    /* Whether an abstract name takes in its last NUL depends on the Go library that runsc was built with. */
    if (fd < 0 || (connect(fd, (struct sockaddr *)&address, size + 1) < 0 &&
                   connect(fd, (struct sockaddr *)&address, size) < 0))
        return -errno;
    return steal_fd(&fd);
}

bool identity_is_ambiguous(const struct identity *identity)
{
    CLEANUP(closedirp) DIR *folder = opendir(identity->root);
    struct str id = str_of(identity->id);
    unsigned starting_alike = 0;
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        starting_alike +=
            str_starts(str_of(entry->d_name), id) && str_ends(str_of(entry->d_name), STR(SUFFIX));
    return starting_alike != 1 || id.ptr[0] == '-';
}

int identity_read_container(const struct identity *identity, struct str container, struct buf *out)
{
    CLEANUP(reading_done) struct reading reading = {0};
    TRY(read_state_with_retries(identity, container, &reading));
    buf_add(out, buf_str(&reading.text));
    return out->failed ? -ENOMEM : 0;
}
