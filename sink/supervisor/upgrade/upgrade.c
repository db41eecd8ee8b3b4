#include "supervisor/upgrade/upgrade.h"

#include "supervisor/notify.h"
#include "supervisor/reload/reload.h"

#define CHECK_TIMEOUT (2 * MINUTE)
#define ACTIONS_TIMEOUT (8 * SECOND)
#define FLUSH_WARNING (3 * SECOND)

static void give_up(struct supervisor *supervisor, const struct error *why)
{
    log_error("not upgrading: %s", why->text);
    supervisor->upgrade.step = UPGRADE_NONE;
}

static void on_program_checked(void *context, const char *failure, int output)
{
    struct supervisor *supervisor = context;
    struct error error;
    supervisor->upgrade.check = NULL;
    if (failure) {
        error_format(&error, "%s did not pass its check: %s", supervisor->named_program.text, failure);
        give_up(supervisor, &error);
        return;
    }
    supervisor->upgrade.step = UPGRADE_NONE;
    notify_systemd("RELOADING=1");
    supervisor_enter(supervisor, PHASE_UPGRADING, ACTIONS_TIMEOUT);
}

/* Once it has replaced us, a program that rejects our configuration would leave every connection unread. */
static int check_program(struct supervisor *supervisor, struct error *error)
{
    CLEANUP(freep)
    char **argv = arguments_repeat(supervisor->arguments, supervisor->named_program.text, "--check");
    struct command_options options = {.argv = (const char *const *)argv,
                                      .deadline = CHECK_TIMEOUT,
                                      .callback = on_program_checked,
                                      .context = supervisor};
    int r = argv ? command_start(&supervisor->loop, &options, &supervisor->upgrade.check) : -ENOMEM;
    supervisor->upgrade.step = UPGRADE_CHECKS_PROGRAM;
    return r < 0 ? error_errno(error, r, "%s", supervisor->named_program.text) : 0;
}

static void on_config_read(void *context, struct snapshot *snapshot, const struct error *failure)
{
    CLEANUP(snapshot_freep) struct snapshot *owned = snapshot;
    struct supervisor *supervisor = context;
    struct error error;
    supervisor->upgrade.load = NULL;
    /* A config that we cannot read may be meant for the new program, which is about to check it. */
    if ((owned && reload_check_fixed_settings(supervisor, &owned->config, &error) < 0) ||
        check_program(supervisor, &error) < 0)
        give_up(supervisor, &error);
}

void upgrade_store_flushed(struct supervisor *supervisor)
{
    struct load_options options = {
        .arguments = supervisor->arguments, .callback = on_config_read, .context = supervisor};
    if (supervisor->upgrade.step != UPGRADE_AWAITS_STORE || supervisor->phase >= PHASE_UPGRADING)
        return;
    supervisor->upgrade.step = UPGRADE_READS_CONFIG;
    if (load_start(&supervisor->loop, &options, &supervisor->upgrade.load) < 0)
        give_up(supervisor, &(struct error){.text = "out of memory"});
}

/* A worker that stopped while the store cannot be written would take what is queued with it. */
static void await_store(struct supervisor *supervisor)
{
    if (worker_channel(supervisor))
        channel_send(worker_channel(supervisor), &MESSAGE(TO_WORKER_FLUSH, 0, 0));
    else if (supervisor->counters->worker_missing) /* the new program may be the cure */
        upgrade_store_flushed(supervisor);
}

void upgrade_request(struct supervisor *supervisor)
{
    if (supervisor->upgrade.step != UPGRADE_NONE || supervisor->phase >= PHASE_UPGRADING)
        return;
    supervisor->upgrade.step = UPGRADE_AWAITS_STORE;
    supervisor->upgrade.asked = clock_steady();
    await_store(supervisor);
}

void upgrade_tick(struct supervisor *supervisor)
{
    if (supervisor->upgrade.step != UPGRADE_AWAITS_STORE)
        return;
    if (supervisor->upgrade.asked && clock_steady() - supervisor->upgrade.asked > FLUSH_WARNING) {
        log_warning("the upgrade is waiting until the store can be written; detection and response go on");
        supervisor->upgrade.asked = 0;
    }
    await_store(supervisor);
}

void upgrade_cancel(struct supervisor *supervisor)
{
    load_cancel(STEAL(supervisor->upgrade.load));
    command_cancel(STEAL(supervisor->upgrade.check));
    supervisor->upgrade.step = UPGRADE_NONE;
}
