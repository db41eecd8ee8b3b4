/* Runs stored events past other rules, several sandboxes at once. Nothing is written, and no action is taken.
 */
#pragma once

#include "pipeline/pipeline.h"
#include "query/lists.h"

/* The host has sandboxes to run, too. */
#define BACKTEST_THREAD_LIMIT 4

struct backtest_thread {
    sqlite3 *db;               /* these two are its own, and are the caller's to set */
    struct pipeline *pipeline; /* with no store */
    struct error error;
    int64_t sandbox; /* the key of the one in hand, or 0 */
    struct backtest_queue *queue;
};

struct backtest {
    struct backtest_thread threads[BACKTEST_THREAD_LIMIT];
    /* Called on the thread that has finished a sandbox. */
    int (*after_each)(struct backtest_thread *thread);
    /* Optional. Calls never overlap, and the last is with 100. */
    void (*on_progress)(int percent);
};

int backtest_run(struct backtest *backtest, struct filter *filter, struct error *error);
/* Returns once every earlier sandbox is finished, which keeps output in order. The turn lasts until this one
 * is. */
void backtest_await_turn(struct backtest_thread *thread);
