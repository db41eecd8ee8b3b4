#include "supervisor/control/leases.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/io.h"
#include "link/call.h"
#include "supervisor/actions/respond.h"

#define LEASE_SIZE_LIMIT (64 * KIB)
/* A holder that is alive and well asks first. */
#define HOLDERS_TURN (250 * MILLISECOND)
#define RETRY_INTERVAL SECOND
#define TRIES_REMEMBERED 4096
#define PID_FILE_LIFE (10 * MINUTE)

static struct path file_of(const struct supervisor *supervisor, int64_t key, const char *suffix)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/%" PRId64 "%s",
             beside_socket(supervisor->config, CALLS_SUFFIX).text, key, suffix);
    return path;
}

static int64_t age_of(const char *path)
{
    struct stat status;
    return stat(path, &status) < 0 ? 0 : clock_wall() - status.st_mtim.tv_sec * SECOND;
}

/* The pid file is left for a holder that has yet to read it. */
void leases_handle_call_over(struct supervised *sandbox, const struct message *message)
{
    int64_t key;
    if (message->text.len != sizeof key)
        return;
    memcpy(&key, message->text.ptr, sizeof key);
    unlink(file_of(sandbox->supervisor, key, LEASE_SUFFIX).text);
}

static void ask_to_stop(struct supervised *sandbox, json_t *call, int64_t pid, bool has_timed_out)
{
    json_put(call, "step", json_integer(STEP_STOP));
    json_put(call, "pid", json_integer(pid));
    json_put(call, "timed_out", json_boolean(has_timed_out));
    channel_send_json(worker_channel(sandbox->supervisor), MESSAGE(TO_WORKER_CALL, sandbox->token, 0),
                      json_incref(call));
    if (pid > 0)
        respond(sandbox, ACTION_KILL_CALL, BY_CALLER);
}

static void look_at_lease(struct supervisor *supervisor, int64_t key)
{
    struct path path = file_of(supervisor, key, LEASE_SUFFIX);
    CLEANUP(buf_done) struct buf text = {.limit = LEASE_SIZE_LIMIT};
    CLEANUP(closep) int fd = open(path.text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    JSON_AUTO json_t *lease = read_all(fd, &text) < 0 ? NULL : json_parse(buf_str(&text));
    int64_t now = clock_steady(), deadline = json_int_at(lease, "deadline"), pid = 0;
    bool is_held = flock(fd, LOCK_SH | LOCK_NB) < 0,
         has_timed_out = deadline && now > deadline + HOLDERS_TURN;
    if ((is_held && !has_timed_out) || now < (int64_t)fading_map_get(&supervisor->lease_tries, (uint64_t)key))
        return;
    /* A runsc that has lost its parent still starts the call. */
    if (read_number(file_of(supervisor, key, "").text, &pid) < 0 && age_of(path.text) < CALL_START_TIMEOUT)
        return;
    struct supervised *sandbox = supervised_find_process(supervisor, (pid_t)json_int_at(lease, "header.pid"));
    if (json_int_at(lease, "format") != LEASE_FORMAT || !sandbox || !sandbox->identity.id ||
        !str_is(json_str_at(lease, "header.target"), sandbox->identity.id)) {
        unlink(path.text);
        return;
    }
    fading_map_put(&supervisor->lease_tries, (uint64_t)key, (uintptr_t)(now + RETRY_INTERVAL),
                   TRIES_REMEMBERED);
    ask_to_stop(sandbox, json_at(lease, "call"), pid, has_timed_out);
}

static void look_at_pid_file(const struct supervisor *supervisor, int64_t key)
{
    struct path path = file_of(supervisor, key, "");
    if (age_of(path.text) > PID_FILE_LIFE && access(file_of(supervisor, key, LEASE_SUFFIX).text, F_OK) < 0)
        unlink(path.text);
}

void leases_tick(struct supervisor *supervisor)
{
    if (supervisor->phase != PHASE_RUNNING || supervisor->worker.state != WORKER_SYNCED)
        return;
    CLEANUP(closedirp) DIR *folder = opendir(beside_socket(supervisor->config, CALLS_SUFFIX).text);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        struct str name = str_of(entry->d_name), digits = str_head(name, strcspn(name.ptr, "."));
        int64_t key;
        if (str_to_int(digits, &key) < 0)
            continue;
        if (str_ends(name, STR(LEASE_SUFFIX)))
            look_at_lease(supervisor, key);
        else
            look_at_pid_file(supervisor, key);
    }
}
