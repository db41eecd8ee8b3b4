/* `mcp`: runs an MCP server, and stands between it and the client on our stdio. */
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "cli/asker.h"
#include "link/call.h"
#include "mcp/session.h"

#define BLOCK (64 * KIB)
#define TICK (100 * MILLISECOND)
/* The command may have an image to pull. */
#define SANDBOX_PATIENCE (2 * MINUTE)
/* For what is still in the pipes of a server that has ended. Its children may hold them open. */
#define DRAIN_PATIENCE (2 * SECOND)

enum { FROM_CLIENT, FROM_SERVER, FROM_LOG, TICKER, STRAND_COUNT };

struct strand {
    struct asker asker;
    struct mcp_link link;
    void (*take)(const struct mcp_link *link, struct str lines);
    int fd;
    atomic_bool is_over;
};

static int ask(void *asker, struct question *question, struct error *error)
{
    return asker_ask(asker, question, error);
}

static int make_begin(void *context, json_t **ret, struct error *error)
{
    const struct asker *asker = context;
    return asker_make_begin(asker->config, asker->config->sandbox, ret, error);
}

/* Adds the block to the unfinished line, and hands on those that it ends. A log's lines go together, since a
 * secret can span them. */
static void take_block(struct strand *strand, struct buf *line, struct str block)
{
    void *(*find)(const void *, int, size_t) = strand->take == mcp_from_server_log ? memrchr : memchr;
    for (const char *end; block.len && (end = find(block.ptr, '\n', block.len));) {
        buf_add(line, str_head(block, (size_t)(end - block.ptr)));
        strand->take(&strand->link, line->failed ? STR_NONE : buf_str(line));
        buf_done(line);
        *line = (struct buf){.limit = MCP_LINE_LIMIT};
        block = str_skip(block, (size_t)(end - block.ptr) + 1);
    }
    buf_add(line, block);
}

static void *read_lines(void *context)
{
    struct strand *strand = context;
    struct mcp_pipe *to_server = &strand->link.session->to_server;
    CLEANUP(buf_done) struct buf line = {.limit = MCP_LINE_LIMIT};
    char block[BLOCK];
    for (ssize_t len; (len = read(strand->fd, block, sizeof block)) > 0;)
        take_block(strand, &line, (struct str){block, (size_t)len});
    if (line.len)
        take_block(strand, &line, STR("\n"));
    if (strand->fd == STDIN_FILENO) {
        pthread_mutex_lock(&to_server->lock);
        closep(&to_server->fd);
        pthread_mutex_unlock(&to_server->lock);
    }
    strand->is_over = true;
    return NULL;
}

/* `ours` gets our ends of its stdin, stdout and stderr. */
static int start_server(char **argv, int ours[static 3], pid_t *ret, struct error *error)
{
    CLEANUP(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t redirections;
    int theirs[] = {-1, -1, -1}, r = 0;
    posix_spawn_file_actions_init(&redirections);
    for (int fd = 0, ends[2]; r == 0 && fd <= STDERR_FILENO; fd++) {
        if (pipe2(ends, O_CLOEXEC) < 0)
            return error_errno(error, errno, "pipe");
        ours[fd] = ends[fd == STDIN_FILENO];
        theirs[fd] = ends[fd != STDIN_FILENO];
        r = posix_spawn_file_actions_adddup2(&redirections, theirs[fd], fd);
    }
    r = r ? r : posix_spawnp(ret, argv[0], &redirections, NULL, argv, environ);
    for (size_t i = 0; i < COUNT(theirs); i++)
        closep(&theirs[i]);
    return r ? error_errno(error, r, "cannot run %s", argv[0]) : 0;
}

/* Returns its exit status. */
static int attend_server(pid_t server, const sigset_t *signals, struct strand *strands)
{
    struct mcp_session *session = strands[TICKER].link.session;
    int status;
    while (waitpid(server, &status, WNOHANG) != server) {
        int number = sigtimedwait(signals, NULL, TIMESPEC(TICK));
        if (number > 0 && number != SIGCHLD)
            kill(server, number);
        if (strands[FROM_SERVER].is_over)
            session->server_has_ended = true;
        mcp_tick(&strands[TICKER].link);
    }
    session->server_has_ended = true;
    int64_t deadline = clock_steady() + DRAIN_PATIENCE;
    while (!(strands[FROM_SERVER].is_over && strands[FROM_LOG].is_over) && clock_steady() < deadline)
        clock_sleep(MILLISECOND);
    mcp_tick(&strands[TICKER].link);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int command_mcp(struct invocation *invocation)
{
    static struct mcp_session session = {
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .to_client = {.lock = PTHREAD_MUTEX_INITIALIZER, .fd = STDOUT_FILENO},
        .to_server.lock = PTHREAD_MUTEX_INITIALIZER};
    static struct strand strands[STRAND_COUNT] = {[FROM_CLIENT].take = mcp_from_client,
                                                  [FROM_SERVER].take = mcp_from_server,
                                                  [FROM_LOG].take = mcp_from_server_log};
    static const int attended[] = {SIGINT, SIGTERM, SIGHUP, SIGCHLD};
    const struct config *config = invocation->config;
    JSON_AUTO json_t *trial = NULL;
    int pipes[] = {-1, -1, -1};
    sigset_t signals;
    pid_t server;
    if (!config->sandbox)
        return usage_error(invocation,
                           "give --sandbox, with the id or name of the sandbox that the server runs in");
    TRY(asker_make_begin(config, config->sandbox, &trial, invocation->error));
    for (struct strand *strand = strands; strand < strands + STRAND_COUNT; strand++) {
        TRY(asker_init(&strand->asker, invocation));
        strand->link = (struct mcp_link){
            .session = &session, .ask = ask, .make_begin = make_begin, .context = &strand->asker};
    }
    signal(SIGCHLD, SIG_DFL);
    TRY(start_server((char **)invocation->operands.items, pipes, &server, invocation->error));
    signal(SIGPIPE, SIG_IGN);
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT(attended); i++)
        sigaddset(&signals, attended[i]);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    session.requests = json_object();
    session.timeout = config->timeout ? config->timeout : USUAL_DECLARED_TIMEOUT;
    session.patient_until = clock_steady() + MIN(SANDBOX_PATIENCE, session.timeout);
    session.to_server.fd = pipes[STDIN_FILENO];
    for (int i = 0; i < TICKER; i++) {
        pthread_t thread;
        strands[i].fd = i == FROM_CLIENT ? STDIN_FILENO : pipes[i];
        if (pthread_create(&thread, NULL, read_lines, &strands[i]) != 0 || pthread_detach(thread) != 0)
            kill(server, SIGTERM);
    }
    _exit(attend_server(server, &signals, strands)); /* a thread may still be waiting for the client */
}
