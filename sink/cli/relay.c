#include "cli/relay.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/units.h"
#include "calls/call.h"

#define BLOCK (64 * KIB)
/* So that a background process that prints without end costs the host little. */
#define DROP_INTERVAL (10 * MILLISECOND)

static struct stat status_of(int fd)
{
    struct stat status = {0};
    fstat(fd, &status);
    return status;
}

/* The same pipe or terminal, with flags of its own. */
static int reopen(int fd, int flags)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return open(path, flags | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

static int open_input(struct relays *relays)
{
    struct relay *relay = &relays->each[STDIN_FILENO];
    int *theirs = &relays->theirs[STDIN_FILENO], ends[2];
    /* What the call does not read of a pipe stays there, for our caller. */
    if (!relays->records_input && S_ISFIFO(status_of(STDIN_FILENO).st_mode) &&
        (*theirs = reopen(STDIN_FILENO, O_RDONLY)) >= 0)
        return 0;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    fcntl(ends[1], F_SETFL, O_NONBLOCK);
    *theirs = ends[0];
    relay->to = ends[1];
    relay->from = relays->hold_limit && isatty(STDIN_FILENO) ? -1 : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    if (relay->from < 0)
        closep(&relay->to);
    else if (S_ISREG(status_of(STDIN_FILENO).st_mode))
        relays->unread = fcntl(ends[0], F_DUPFD_CLOEXEC, 0);
    return 0;
}

static int open_output(struct relays *relays, int fd)
{
    struct stat out = status_of(STDOUT_FILENO), err = status_of(STDERR_FILENO);
    int ends[2];
    bool share_a_file = !relays->hold_limit && out.st_dev == err.st_dev && out.st_ino == err.st_ino;
    if (fd == STDERR_FILENO && (relays->merges || share_a_file)) {
        relays->theirs[fd] =
            fcntl(relays->theirs[STDOUT_FILENO], F_DUPFD_CLOEXEC, 0); /* which keeps their order */
        return relays->theirs[fd] < 0 ? -errno : 0;
    }
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    relays->theirs[fd] = ends[1];
    relays->each[fd] = (struct relay){.from = ends[0],
                                      .to = relays->hold_limit ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0),
                                      .holds = relays->hold_limit,
                                      .bytes.limit = relays->hold_limit + 2 * BLOCK};
    return 0;
}

int relays_open(struct relays *relays, size_t hold_limit)
{
    relays->hold_limit = hold_limit;
    relays->is_terminal = !hold_limit && !relays->records_input && isatty(STDIN_FILENO) &&
                          isatty(STDOUT_FILENO) && isatty(STDERR_FILENO);
    for (int fd = 0; fd < STDIO_COUNT; fd++)
        if (!relays->is_terminal)
            TRY(fd == STDIN_FILENO ? open_input(relays) : open_output(relays, fd));
        else if ((relays->theirs[fd] = reopen(fd, O_RDWR)) < 0)
            return -errno;
    return 0;
}

void relays_close_theirs(struct relays *relays)
{
    for (int fd = 0; fd < STDIO_COUNT; fd++)
        closep(&relays->theirs[fd]);
}

static struct str unwritten(const struct relay *relay)
{
    return relay->holds ? STR("") : str_skip(buf_str(&relay->bytes), relay->written);
}

void relays_prepare(const struct relays *relays, struct pollfd polled[static STDIO_COUNT])
{
    for (int fd = 0; fd < STDIO_COUNT; fd++) {
        const struct relay *relay = &relays->each[fd];
        polled[fd] = unwritten(relay).len ? (struct pollfd){.fd = relay->to, .events = POLLOUT}
                                          : (struct pollfd){.fd = relay->from, .events = POLLIN};
    }
}

static void end_relay(struct relay *relay)
{
    closep(&relay->from);
    closep(&relay->to);
}

/* Once it holds nearly its half of the limit, it keeps a quarter of that from each end. */
static void drop_middle(struct relay *relay, size_t limit)
{
    struct buf *bytes = &relay->bytes;
    size_t kept = limit / 8;
    if (bytes->len + BLOCK <= limit / 2)
        return;
    memmove(bytes->data + kept, bytes->data + bytes->len - kept, kept);
    relay->cut_at = kept;
    relay->dropped += bytes->len - 2 * kept;
    buf_truncate(bytes, 2 * kept);
}

/* Returns how much it read. */
static size_t fill(struct relays *relays, struct relay *relay, size_t most)
{
    char block[BLOCK];
    ssize_t len = read(relay->from, block, MIN(most, sizeof block));
    if (len <= 0) {
        if (len == 0 || errno != EAGAIN)
            end_relay(relay);
        return 0;
    }
    if (relays->records_input && relay == &relays->each[STDIN_FILENO] &&
        relays->input.len <= STORED_INPUT_LIMIT)
        buf_add_bytes(&relays->input, block, (size_t)len);
    if (!relay->holds) {
        buf_clear(&relay->bytes);
        relay->written = 0;
    }
    if (relay->holds && relays->keeps_ends)
        drop_middle(relay, relays->hold_limit);
    size_t held = relays->each[STDOUT_FILENO].bytes.len + relays->each[STDERR_FILENO].bytes.len;
    relays->has_overflowed |= relay->holds && held + (size_t)len > relays->hold_limit;
    if (!relay->holds || !relays->has_overflowed)
        buf_add_bytes(&relay->bytes, block, (size_t)len);
    return (size_t)len;
}

/* Our caller's descriptor may block, but is sure to take this much once it is ready. */
static void empty(struct relay *relay)
{
    bool never_blocks = fcntl(relay->to, F_GETFL) & O_NONBLOCK || S_ISREG(status_of(relay->to).st_mode);
    struct str bytes = str_head(unwritten(relay), never_blocks ? BLOCK : PIPE_BUF);
    ssize_t len = write(relay->to, bytes.ptr, bytes.len);
    if (len >= 0)
        relay->written += (size_t)len;
    else if (errno != EAGAIN)
        end_relay(relay);
}

void relays_advance(struct relays *relays, const struct pollfd polled[static STDIO_COUNT])
{
    for (int fd = 0; fd < STDIO_COUNT; fd++)
        if (polled[fd].revents && polled[fd].events == POLLOUT)
            empty(&relays->each[fd]);
        else if (polled[fd].revents)
            fill(relays, &relays->each[fd], BLOCK);
}

static size_t bytes_in_pipe(int fd)
{
    int waiting = 0;
    ioctl(fd, FIONREAD, &waiting);
    return (size_t)waiting;
}

static void flush(struct relay *relay)
{
    if (unwritten(relay).len && write_all(relay->to, unwritten(relay)) < 0)
        end_relay(relay);
    relay->written = relay->bytes.len;
}

/* Takes what is in the pipe now, and no more. Returns true if something still has it open for writing. */
static bool finish_output(struct relays *relays, struct relay *relay)
{
    flush(relay);
    for (size_t left = bytes_in_pipe(relay->from); left && relay->from >= 0; flush(relay))
        left -= fill(relays, relay, left);
    struct pollfd end = {.fd = relay->from, .events = POLLIN};
    return relay->from >= 0 && (poll(&end, 1, 0) == 0 || end.revents != POLLHUP);
}

/* Without a reader, a server that the call left running would die of its next line of log. */
static void serve_background(struct relays *relays)
{
    struct pollfd polled[STDIO_COUNT];
    sigset_t none;
    if (fork() != 0)
        return;
    setsid();
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    (void)!chdir("/");
    int last = STDERR_FILENO;
    for (int fd = STDOUT_FILENO; fd < STDIO_COUNT; fd++) {
        last = MAX(last, MAX(relays->each[fd].from, relays->each[fd].to));
        buf_done(&relays->each[fd].bytes);
    }
    const struct relay *out = &relays->each[STDOUT_FILENO], *err = &relays->each[STDERR_FILENO];
    closefrom(last + 1);
    for (int fd = 0; fd <= last; fd++)
        if (fd != out->from && fd != out->to && fd != err->from && fd != err->to)
            close(fd);
    relays->has_overflowed = true;
    while (out->from >= 0 || err->from >= 0) {
        relays_prepare(relays, polled);
        poll(polled, STDIO_COUNT, -1);
        relays_advance(relays, polled);
        if (relays->hold_limit)
            clock_sleep(DROP_INTERVAL);
    }
    _exit(0);
}

void relays_finish(struct relays *relays)
{
    struct relay *input = &relays->each[STDIN_FILENO];
    end_relay(input);
    if (relays->unread >= 0)
        lseek(STDIN_FILENO, -(off_t)(bytes_in_pipe(relays->unread) + unwritten(input).len), SEEK_CUR);
    bool out_is_open = finish_output(relays, &relays->each[STDOUT_FILENO]);
    if (finish_output(relays, &relays->each[STDERR_FILENO]) || out_is_open)
        serve_background(relays);
}

void relays_done(struct relays *relays)
{
    relays_close_theirs(relays);
    closep(&relays->unread);
    buf_done(&relays->input);
    for (int fd = 0; fd < STDIO_COUNT; fd++) {
        end_relay(&relays->each[fd]);
        buf_done(&relays->each[fd].bytes);
    }
}
