#include "runsc/paused.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/io.h"
#include "base/pidfd.h"
#include "runsc/container.h"
#include "runsc/identity.h"

#define DEATH_TIMEOUT_MS 10000
#define PAUSED "\"status\":\"paused\""
#define STOPPED "\"status\":\"stopped\""

static int end_sandbox(const char *root, const char *id, pid_t pid)
{
    CLEANUP(identity_done) struct identity identity = {0};
    CLEANUP(closep) int pidfd = pidfd_pin(pid);
    int r = pidfd < 0 ? -ENOENT : identity_load(root, id, pid, &identity);
    if (r < 0)
        return r == -ENOENT ? 0 : r;
    TRY(pidfd_kill(pidfd));
    return poll(&(struct pollfd){.fd = pidfd, .events = POLLIN}, 1, DEATH_TIMEOUT_MS) > 0 ? 0 : -ETIMEDOUT;
}

/* The file is otherwise left byte for byte, since it has numbers that our JSON library cannot hold. */
static int record_stop(const char *root, const char *id)
{
    CLEANUP(buf_done) struct buf text = {0}, changed = {0};
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s_sandbox:%s.lock", root, id, id);
    CLEANUP(closep) int lock = open(path, O_RDONLY | O_CLOEXEC);
    if (lock < 0 || flock(lock, LOCK_EX) < 0)
        return -errno;
    snprintf(path, sizeof path, "%s/%s_sandbox:%s.state", root, id, id);
    TRY(read_file(path, &text));
    const char *last = NULL; /* the spec, with its annotations, comes first */
    for (const char *at = buf_text(&text); (at = strstr(at, PAUSED)); at++)
        last = at;
    if (!last)
        return 0;
    buf_printf(&changed, "%.*s" STOPPED "%s", (int)(last - text.data), text.data, last + strlen(PAUSED));
    return changed.failed ? -ENOMEM : replace_file(path, buf_str(&changed), 0640);
}

static bool has_word(char **words, const char *const *wanted, size_t count)
{
    for (; *words; words++)
        if (str_index(str_of(*words), wanted, count) >= 0)
            return true;
    return false;
}

/* A pause stops a whole pod, and is noted only in the state file of its first container. */
static void find_sandbox(const char *root, const char *container, char id[static NAME_MAX + 1])
{
    JSON_AUTO json_t *state = NULL;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s_sandbox:%s.state", root, container, container);
    bool is_later = access(path, F_OK) < 0 &&
                    container_load(root, container, &state, &(struct error){0}) == 0 &&
                    str_is(json_str_at(state, "id"), container);
    str_copy(id, NAME_MAX + 1, is_later ? json_str_at(state, "sandbox.id") : str_of(container));
}

bool paused_intercept(const struct command_line *line)
{
    static const char *const commands[] = {"pause", "kill", "delete"},
                             *const fatal[] = {"9", "KILL", "SIGKILL"},
                             *const forced[] = {"--force", "-force"};
    CLEANUP(buf_done) struct buf text = {0};
    struct container_state state;
    char usual_root[PATH_MAX], path[PATH_MAX];
    char **words = line->words + line->subcommand;
    if (str_index(str_of(*words), commands, COUNT(commands)) < 0)
        return false;
    while (*++words && **words == '-')
        if (str_is(str_of(*words), "--pid") || str_starts(str_of(*words), STR("--pid=")))
            return false;
    const char *root = line->root ? line->root : container_usual_root(usual_root);
    char id[NAME_MAX + 1];
    if (!*words)
        return false;
    find_sandbox(root, *words, id);
    snprintf(path, sizeof path, "%s/%s_sandbox:%s.state", root, id, id);
    if (read_file(path, &text) < 0 || state_file_scan(buf_str(&text), &state) < 0 ||
        state.status != CONTAINER_PAUSED)
        return false;

    bool deletes = command_line_is(line, "delete");
    CLEANUP(identity_done) struct identity alive = {0};
    if (deletes && !has_word(line->words + line->subcommand, forced, COUNT(forced)) &&
        identity_load(root, id, state.pid, &alive) == 0)
        return false;
    /* One that has ended, as a restarted container's forerunner has, may be deleted without harm. */
    if (deletes && strcmp(id, *words) != 0)
        return false;
    /* A lesser signal would never be acted on, and the engine goes on to SIGKILL. */
    if (!deletes && !has_word(words + 1, fatal, COUNT(fatal)))
        return true;
    return end_sandbox(root, id, state.pid) == 0 && record_stop(root, id) == 0 && !deletes;
}
