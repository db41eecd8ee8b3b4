#include "worker/secrets/vault.h"

#define REWRITE_INTERVAL (30 * SECOND)
#define TOKEN_LINE "sandbox "

void vault_open(struct worker *worker, int fd)
{
    CLEANUP(buf_done) struct buf text = {0};
    struct vault *vault = &worker->vault;
    struct buf *lines = NULL;
    int64_t token;
    vault->fd = fd;
    vault_read(vault, &text);
    for (struct str rest = buf_str(&text), line; str_split(&rest, '\n', &line);)
        if (str_starts(line, STR(TOKEN_LINE)) && str_to_int(str_skip(line, strlen(TOKEN_LINE)), &token) == 0)
            lines = map_get_or_add(&vault->inherited, (uint64_t)token, sizeof *lines, SIZE_MAX);
        else if (lines)
            buf_printf(lines, "%.*s\n", STR_ARG(line));
}

static bool free_lines(void *lines, void *context)
{
    if (lines)
        buf_done(lines);
    free(lines);
    return true;
}

void vault_restore(struct worker_sandbox *sandbox)
{
    struct buf *lines = map_remove(&sandbox->worker->vault.inherited, (uint64_t)sandbox->token);
    if (lines && !lines->failed)
        holdings_read_lines(&sandbox->piped.holdings, buf_str(lines), STR(""));
    free_lines(lines, NULL);
    sandbox->piped.holdings.memory.is_kept = true;
}

void vault_sync(struct worker *worker)
{
    worker->vault.has_garbage |= worker->vault.inherited.count > 0;
    worker->vault.is_synced = true;
    vault_done(worker);
}

/* All of it goes to the end before the start is given up, so a crash loses nothing. */
void vault_tick(struct worker *worker)
{
    struct vault *vault = &worker->vault;
    struct worker_sandbox *sandbox;
    if (!vault->is_synced || (vault->end && !vault->has_garbage) || clock_steady() < vault->next_rewrite)
        return;
    vault->next_rewrite = clock_steady() + REWRITE_INTERVAL;
    vault->has_garbage = false;
    if (!vault->end)
        vault_set_start(vault, 0);
    off_t start = vault->end;
    MAP_FOREACH (sandbox, &worker->sandboxes) {
        holdings_add_memory_lines(&sandbox->piped.holdings);
        vault_flush(vault, sandbox->token, &sandbox->piped.holdings);
    }
    if (vault->end)
        vault_set_start(vault, start);
}

void vault_done(struct worker *worker)
{
    map_prune(&worker->vault.inherited, free_lines, NULL);
    map_done(&worker->vault.inherited);
}
