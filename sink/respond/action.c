#include "respond/action.h"

#include <poll.h>
#include <stdio.h>
#include <sys/syscall.h>

#define SIGKILL_PATIENCE (5 * SECOND)
#define PAUSE_PATIENCE (5 * SECOND)

struct deed {
    uv_timer_t timer;
    struct target target;
    enum action action;
    struct command *runsc;
    struct outcome outcome;
    deed_callback *callback;
    void *context;
};

int pidfd_pin(pid_t pid)
{
    long fd = syscall(SYS_pidfd_open, pid, 0);
    return fd < 0 ? -errno : (int)fd;
}

bool pidfd_has_ended(int pidfd)
{
    return poll(&(struct pollfd){pidfd, POLLIN, 0}, 1, 0) > 0;
}

bool kill_limit_admits(struct kill_limit *limit, int64_t per_minute, int64_t now)
{
    size_t most = (size_t)per_minute;
    if (most && most <= KILL_WINDOW_LIMIT && limit->total >= most &&
        now - limit->times[(limit->total - most) % KILL_WINDOW_LIMIT] < MINUTE)
        return false;
    limit->times[limit->total++ % KILL_WINDOW_LIMIT] = now;
    return true;
}

static void on_closed(uv_handle_t *timer)
{
    free(timer->data);
}

static void finish(struct deed *deed, enum action_status status)
{
    /* A runsc that outlived its target could find a new sandbox under the same id. */
    command_cancel(STEAL(deed->runsc));
    deed->outcome.status = status;
    deed->outcome.finished = clock_wall();
    uv_close((uv_handle_t *)&deed->timer, on_closed);
    deed->callback(deed->context, deed->action, &deed->outcome);
}

void deed_target_ended(struct deed *deed)
{
    finish(deed, deed->action == ACTION_KILL ? STATUS_DONE : STATUS_GONE);
}

static void on_verdict_due(uv_timer_t *timer)
{
    struct deed *deed = timer->data;
    finish(deed, deed->outcome.status);
}

static void conclude_after(struct deed *deed, enum action_status status, int64_t delay)
{
    deed->outcome.status = status;
    uv_timer_start(&deed->timer, on_verdict_due, (uint64_t)(delay / MILLISECOND), 0);
}

static void explain(struct deed *deed, const char *what, const char *why)
{
    snprintf(deed->outcome.detail, sizeof deed->outcome.detail, "%s%s", what, why);
}

/* A pidfd cannot come to mean another process, so this is safe whatever has happened to the id. */
static void send_sigkill(struct deed *deed)
{
    command_cancel(STEAL(deed->runsc));
    str_copy(deed->outcome.method, sizeof deed->outcome.method, STR("sigkill"));
    bool sent = syscall(SYS_pidfd_send_signal, deed->target.pidfd, SIGKILL, NULL, 0) == 0 || errno == ESRCH;
    if (!sent)
        explain(deed, "cannot send SIGKILL: ", strerror(errno));
    conclude_after(deed, STATUS_FAILED, sent ? SIGKILL_PATIENCE : 0);
}

static void on_kill_deadline(uv_timer_t *timer)
{
    explain(timer->data, "it outlived the deadline for runsc kill", "");
    send_sigkill(timer->data);
}

static void give_up_on_runsc(struct deed *deed, const char *what, const char *why)
{
    explain(deed, what, why);
    if (deed->action == ACTION_KILL)
        send_sigkill(deed);
    else
        conclude_after(deed, STATUS_FAILED, 0);
}

static void on_runsc_done(void *context, const char *failure, int output)
{
    struct deed *deed = context;
    deed->runsc = NULL;
    if (pidfd_has_ended(deed->target.pidfd))
        deed_target_ended(deed);
    else if (failure)
        give_up_on_runsc(deed, "runsc failed: ", failure);
    else if (deed->action != ACTION_KILL)
        finish(deed, STATUS_DONE);
}

static void ask_runsc(struct deed *deed, const struct config *config)
{
    const struct identity *identity = deed->target.identity;
    const char *kill[] = {config->runsc, "--root",     identity->root, "kill",
                          "--all",       identity->id, "KILL",         NULL};
    const char *other[] = {config->runsc, "--root", identity->root, action_names[deed->action],
                           identity->id,  NULL};
    bool kills = deed->action == ACTION_KILL, paused;
    str_copy(deed->outcome.method, sizeof deed->outcome.method, STR("runsc"));
    if (identity_confirm(identity, &paused) < 0) {
        give_up_on_runsc(deed, "its state file does not name it now", "");
    } else if (kills && (paused || identity_is_ambiguous(identity))) {
        give_up_on_runsc(
            deed, paused ? "runsc cannot kill a paused sandbox" : "runsc could take its id for another's",
            "");
    } else if (!kills && paused == (deed->action == ACTION_PAUSE)) {
        conclude_after(deed, STATUS_DONE, 0);
    } else {
        int64_t patience = config->kill_deadline + PAUSE_PATIENCE;
        int r = command_start(deed->timer.loop, kills ? kill : other, patience, on_runsc_done, deed,
                              &deed->runsc);
        if (r < 0)
            give_up_on_runsc(deed, "cannot run runsc: ", strerror(-r));
        else if (kills)
            uv_timer_start(&deed->timer, on_kill_deadline, (uint64_t)(config->kill_deadline / MILLISECOND),
                           0);
    }
}

int deed_start(uv_loop_t *loop, const struct config *config, struct target target, enum action action,
               deed_callback *callback, void *context, struct deed **ret)
{
    struct deed *deed = malloc(sizeof *deed);
    if (!deed)
        return -ENOMEM;
    *deed = (struct deed){.timer.data = deed,
                          .target = target,
                          .action = action,
                          .outcome.started = clock_wall(),
                          .callback = callback,
                          .context = context};
    uv_timer_init(loop, &deed->timer);
    if (action == ACTION_KILL && config->sigkill_first)
        send_sigkill(deed);
    else
        ask_runsc(deed, config);
    *ret = deed;
    return 0;
}
