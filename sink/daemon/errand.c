/* Actions on a watched sandbox, and the other errands for which we run runsc. */
#include <stdio.h>

#include "daemon/supervisor.h"

#define ERRAND_LIMIT 8
#define ATTACH_PATIENCE (5 * SECOND)
#define LISTING_PATIENCE (2 * SECOND)

void watch_report(struct watch *watch, enum action action, const struct outcome *outcome)
{
    json_t *report =
        json_pack("{si,sI,sI,so,so}", "status", outcome->status, "started", (json_int_t)outcome->started,
                  "finished", (json_int_t)outcome->finished, "method", json_text(str_of(outcome->method)),
                  "detail", json_text(str_of(outcome->detail)));
    int64_t uid = control_report(watch, action, outcome);
    json_put(report, "operator", uid < 0 ? NULL : json_integer(uid));
    channel_send_json(watch->supervisor->channel, MESSAGE(TO_WORKER_OUTCOME, watch->token, action), report);
}

static void on_deed_done(void *context, enum action action, const struct outcome *outcome)
{
    struct watch *watch = context;
    watch->deeds[action] = NULL;
    if (action == ACTION_KILL)
        watch->kill_outcome = *outcome;
    log_info("%s of sandbox %s: %s after %s%s%s", action_names[action], watch->identity.id,
             status_names[outcome->status], duration_format(outcome->finished - outcome->started).text,
             outcome->detail[0] ? "; " : "", outcome->detail);
    watch_report(watch, action, outcome);
}

/* Its state file may have appeared since it connected. The pinned pidfd vouches for the pid. */
static void try_to_verify(struct watch *watch)
{
    CLEANUP(identity_done) struct identity identity = {0};
    if (watch->pidfd >= 0 &&
        identity_of_pid(&watch->supervisor->config->runsc_roots, watch->pid, &identity) == 0 &&
        !pidfd_has_ended(watch->pidfd))
        watch_verify(watch, &identity);
}

/* Says why not, if the action is not to be taken. */
static struct outcome objection(struct watch *watch, enum action action, bool by_operator)
{
    struct supervisor *supervisor = watch->supervisor;
    if (supervisor->config->audit && !by_operator)
        return (struct outcome){STATUS_AUDIT};
    if (!watch->identity.id)
        try_to_verify(watch);
    if (!watch->identity.id)
        return (struct outcome){
            STATUS_REFUSED, .detail = "no state file under the runsc roots names the process that sent this"};
    if (pidfd_has_ended(watch->pidfd))
        return (struct outcome){STATUS_GONE};
    if (action == ACTION_KILL && !by_operator &&
        !kill_limit_admits(&supervisor->kill_limit, supervisor->config->max_kills_per_minute,
                           clock_steady())) {
        log_warning("not killing sandbox %s: the limit of %" PRId64 " kills a minute has been reached",
                    watch->identity.id, supervisor->config->max_kills_per_minute);
        return (struct outcome){STATUS_AUDIT,
                                .detail = "not killed: the limit on kills a minute has been reached"};
    }
    return (struct outcome){STATUS_NONE};
}

void watch_act(struct watch *watch, enum action action, bool by_operator)
{
    struct supervisor *supervisor = watch->supervisor;
    if (watch->deeds[action])
        return; /* its outcome answers this request too */
    struct outcome outcome = objection(watch, action, by_operator);
    if (outcome.status == STATUS_NONE &&
        deed_start(&supervisor->loop, supervisor->config, (struct target){&watch->identity, watch->pidfd},
                   action, on_deed_done, watch, &watch->deeds[action]) < 0)
        outcome = (struct outcome){STATUS_FAILED, .detail = "out of memory"};
    if (outcome.status != STATUS_NONE)
        watch_report(watch, action, &outcome);
}

void watch_attach(struct watch *watch)
{
    if (watch->errand != ERRAND_ATTACH)
        watch->wants_attach = true;
}

static void conclude(struct watch *watch, enum errand errand, const char *failure, int output)
{
    if (errand == ERRAND_LIST) {
        channel_send(watch->supervisor->channel,
                     &(struct message){TO_WORKER_LISTING, 0, watch->token, .fd = failure ? -1 : output});
        return;
    }
    struct outcome outcome = {!failure       ? STATUS_DONE
                              : watch->ended ? STATUS_GONE
                                             : STATUS_FAILED,
                              watch->attach_began, clock_wall(), "runsc"};
    snprintf(outcome.detail, sizeof outcome.detail, "%s", failure ? failure : "");
    if (outcome.status == STATUS_FAILED && !watch->attach_failed)
        log_warning("cannot attach to sandbox %s: %s", watch->identity.id, failure);
    /* It still streams, but without points that the rules need. Each new try extends the gap. */
    if (outcome.status == STATUS_FAILED && watch->was_outdated && watch->stream_count) {
        watch->outdated = true;
        watch_tell_gap(watch, GAP_RECONFIGURED, watch->attach_began);
    }
    watch->attach_failed = failure != NULL;
    watch_report(watch, ACTION_ATTACH, &outcome);
}

static void end_errand(struct watch *watch, const char *failure, int output)
{
    enum errand errand = watch->errand;
    watch->runsc = NULL;
    watch->errand = ERRAND_NONE;
    watch->supervisor->errands--;
    conclude(watch, errand, failure, output);
}

static void on_errand_done(void *context, const char *failure, int output)
{
    struct watch *watch = context;
    end_errand(watch, failure, output);
    errands_start(watch->supervisor);
}

void errand_cancel(struct watch *watch)
{
    if (watch->runsc) {
        command_cancel(watch->runsc);
        end_errand(watch, "it has ended", -1);
    }
    if (watch->wants_attach)
        conclude(watch, ERRAND_ATTACH, "it has ended", -1);
    if (watch->wants_listing)
        conclude(watch, ERRAND_LIST, "it has ended", -1);
    watch->wants_attach = watch->wants_listing = false;
}

static void start_errand(struct watch *watch)
{
    struct supervisor *supervisor = watch->supervisor;
    const struct identity *identity = &watch->identity;
    const char *runsc = supervisor->config->runsc;
    struct path session = beside_socket(supervisor->config, SESSION_SUFFIX);
    const char *attach[] = {runsc,     "--root",   identity->root, "trace",      "create",
                            "--force", "--config", session.text,   identity->id, NULL};
    const char *list[] = {runsc, "--root", identity->root, "trace", "procfs", identity->id, NULL};
    enum errand errand = watch->wants_attach ? ERRAND_ATTACH : ERRAND_LIST;
    bool paused;
    if (errand == ERRAND_ATTACH) {
        watch->was_outdated = watch->outdated;
        watch->wants_attach = watch->outdated = false;
        watch->attach_began = clock_wall();
    } else {
        watch->wants_listing = false;
    }
    int r = identity_confirm(identity, &paused);
    if (r == 0 || r == -EAGAIN)
        r = command_start(&supervisor->loop, errand == ERRAND_ATTACH ? attach : list,
                          errand == ERRAND_ATTACH ? ATTACH_PATIENCE : LISTING_PATIENCE, on_errand_done, watch,
                          &watch->runsc);
    if (r < 0) {
        conclude(watch, errand, strerror(-r), -1);
        return;
    }
    watch->errand = errand;
    supervisor->errands++;
}

void errands_start(struct supervisor *supervisor)
{
    struct watch *watch;
    MAP_FOREACH (watch, &supervisor->watches) {
        if (supervisor->errands >= ERRAND_LIMIT)
            return;
        watch->wants_attach &= supervisor->phase < DRAINING;
        if (!watch->errand && ((watch->wants_attach && supervisor->phase == RUNNING) ||
                               (watch->wants_listing && !watch->wants_attach)))
            start_errand(watch);
    }
}

struct watch *errand_attaching(const struct supervisor *supervisor, pid_t peer)
{
    struct watch *watch;
    if (supervisor->errands)
        MAP_FOREACH (watch, &supervisor->watches)
            if (watch->errand == ERRAND_ATTACH && command_pid(watch->runsc) == peer)
                return watch;
    return NULL;
}
