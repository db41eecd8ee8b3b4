#include "worker/confined/checker.h"

#include <uv.h>

#include "base/io.h"
#include "link/start.h"
#include "worker/confined/confine.h"
#include "worker/setup.h"

static void on_timer(uv_timer_t *timer)
{
    uv_close((uv_handle_t *)timer, NULL);
}

/* A library that needs what the filter forbids fails here, and not later in every worker. */
static int try_event_loop(struct error *error)
{
    uv_loop_t loop;
    uv_timer_t timer;
    int r = uv_loop_init(&loop);
    if (r < 0)
        return error_errno(error, r, "a confined worker cannot run here");
    uv_timer_init(&loop, &timer);
    uv_timer_start(&timer, on_timer, 1, 0);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
    return 0;
}

static int check(const struct arguments *arguments, json_t **ret, struct error *error)
{
    CLEANUP(setup_unrefp) struct setup *setup = NULL;
    CLEANUP(buf_done) struct buf session = {0};
    TRY(setup_new(arguments, CHILD_FD_FILES, &setup, error));
    const struct rulebook *rulebook = setup->rulebook;
    /* Anyone may check a config that is meant for root. */
    TRY(confine(&(struct confinement){.user = geteuid() == 0 ? rulebook->config.user : NULL}, error));
    TRY(try_event_loop(error));
    TRY(setup_compile(setup, error));
    rulebook_add_session(rulebook, &session);
    if (session.failed)
        return error_errno(error, ENOMEM, "the trace configuration");
    *ret = json_pack("{sI,sI,sI,sI,so}", "policies",
                     (json_int_t)BUF_COUNT(&rulebook->rules->policies, struct policy), "rules",
                     (json_int_t)rulebook->rules->count, "profiles", (json_int_t)rulebook->profiles.count,
                     "outputs", (json_int_t)setup->outputs.count, "session", json_text(buf_str(&session)));
    return 0;
}

int checker_run(const struct arguments *arguments, struct error *error)
{
    CLEANUP(buf_done) struct buf text = {0};
    JSON_AUTO json_t *answer = NULL;
    if (check(arguments, &answer, error) < 0)
        answer = json_pack("{so}", "error", json_text(str_of(error->text)));
    json_add(&text, answer);
    int r = write_all(STDOUT_FILENO, buf_str(&text));
    return r < 0 ? error_errno(error, r, "cannot answer") : 0;
}
