#include "supervisor/claims.h"

#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "base/tcp.h"
#include "ingest/socket.h"
#include "link/store_file.h"

/* The worker of a daemon that was killed holds the lock while it commits. */
#define LOCK_TIMEOUT (2 * SECOND)

/* The worker's user gets the store's files, and their folder if that is plainly ours. */
static int hand_over_store(const struct config *config, bool made_folder, struct error *error)
{
    static const char *const suffixes[] = {"", "-wal", "-shm", ".reserve", ".unstored"};
    const struct passwd *user = getpwnam(config->user);
    struct path path;
    if (!user)
        return error_set(error, "user: there is no user '%s'", config->user);
    str_copy(path.text, sizeof path.text, path_directory(str_of(config->db)));
    if ((made_folder || str_is(path_basename(str_of(path.text)), "sandwatch")) &&
        chown(path.text, user->pw_uid, user->pw_gid) < 0)
        return error_errno(error, errno, "cannot give %s to %s", path.text, config->user);
    for (size_t i = 0; i < COUNT(suffixes); i++) {
        struct stat status;
        snprintf(path.text, sizeof path.text, "%s%s", config->db, suffixes[i]);
        /* That user can plant links here. */
        CLEANUP(closep) int fd = open(path.text, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink == 1 &&
            fchownat(fd, "", user->pw_uid, user->pw_gid, AT_EMPTY_PATH) < 0)
            return error_errno(error, errno, "cannot give %s to %s", path.text, config->user);
    }
    return 0;
}

static int claim_store(struct supervisor *supervisor, const struct config *config, struct error *error)
{
    int made_folder = make_parent_folders(config->db, 0700), r = store_file_inspect(config->db, error);
    if (made_folder < 0)
        return error_errno(error, made_folder, "cannot make the folder for %s", config->db);
    if (r < 0 && r != -ENOENT)
        return r;
    int64_t deadline = clock_steady() + LOCK_TIMEOUT;
    while ((supervisor->store_lock = store_file_lock(config->db, error)) == -EBUSY &&
           clock_steady() < deadline)
        clock_sleep(20 * MILLISECOND);
    TRY(supervisor->store_lock);
    return config->user ? hand_over_store(config, made_folder, error) : 0;
}

int claim_calls_listener(struct supervisor *supervisor, struct error *error)
{
    const struct config *config = supervisor->config;
    if (!config->calls_listen || supervisor->calls_fd >= 0)
        return 0;
    bool is_path = config->calls_listen[0] == '/';
    TRY(supervisor->calls_fd = is_path ? socket_listen_to_all(config->calls_listen, error)
                                       : tcp_listen(config->calls_listen, error));
    log_info("the API for tool calls is at %s and its token is in %s",
             is_path ? config->calls_listen : tcp_address(supervisor->calls_fd).text,
             config->calls_token_file ? config->calls_token_file
                                      : beside_socket(config, CALLS_TOKEN_SUFFIX).text);
    return 0;
}

int claim_paths(struct supervisor *supervisor, struct error *error)
{
    const struct config *config = supervisor->config;
    struct path folder = beside_socket(config, WATCHED_SUFFIX);
    TRY(socket_check_vacant(config->socket, error));
    TRY(socket_check_vacant(beside_socket(config, CONTROL_SUFFIX).text, error));
    TRY(claim_store(supervisor, config, error));
    int r = make_parent_folders(config->socket, 0755);
    if (r < 0 || (mkdir(folder.text, 0700) < 0 && errno != EEXIST))
        return error_errno(error, r < 0 ? r : errno, "%s", folder.text);
    supervisor->watched_folder = open(folder.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);
    if (supervisor->watched_folder < 0)
        return error_errno(error, errno, "%s", folder.text);
    if (flock(supervisor->watched_folder, LOCK_EX | LOCK_NB) < 0)
        return error_set(error, "%s: another sandwatch is starting there", config->socket);
    if (config->listen) {
        TRY(supervisor->http_fd = tcp_listen(config->listen, error));
        log_info("the console is at http%s://%s/ and its token is in %s", config->tls_key ? "s" : "",
                 tcp_address(supervisor->http_fd).text,
                 config->token_file ? config->token_file : beside_socket(config, TOKEN_SUFFIX).text);
    }
    return 0;
}

void claims_check(struct supervisor *supervisor)
{
    struct stat status;
    bool present =
        stat(supervisor->config->socket, &status) == 0 && status.st_ino == supervisor->socket_inode;
    if (!present && supervisor->counters->listening)
        log_error("%s has been removed or replaced, so new sandboxes cannot reach us; restart sandwatch",
                  supervisor->config->socket);
    counter_set(&supervisor->counters->listening, present);
}
