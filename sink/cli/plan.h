/* What an engine's files hold, and what they must hold for it to be watched. `setup --apply` carries a plan
 * out; `doctor` only reads it. */
#pragma once

#include <sys/stat.h>

#include "cli/commands.h"
#include "config/places.h"

#define PLAN_FILE_LIMIT 12
#define BACKUP_SUFFIX ".before-sandwatch"

struct plan {
    /* What the engine is to run. */
    struct path runsc, session;
    const char *root, *sysroot; /* the last may be empty */
    bool has_wrapper;

    struct change {
        struct path path;
        struct buf before, after;
        struct stat status; /* zeroed for a new file */
        mode_t mode;
    } changes[PLAN_FILE_LIMIT];
    size_t count;
    const char *reload; /* the verb by which systemctl has the engine's service take it up, or NULL */
    struct buf notes;   /* for the operator */
    json_t *faults;     /* of the files as they are: each has "text", "fix" and "is_grave" */
    const char *at_hand;
    struct error *error;
};

void plan_init(struct plan *plan, const struct config *config, struct error *error);
void plan_done(struct plan *plan);
/* Yields the text that the file is to have, which is empty for a new one. */
int plan_edit(struct plan *plan, const char *path, mode_t mode, struct buf **ret);
void plan_add_fault(struct plan *plan, bool is_grave, const char *fix, const char *format, ...) PRINTF(4);
/* Appends what its files hold now. */
void plan_add_texts(const struct plan *plan, struct buf *out);
/* Returns how many files have changed, and says so in `out`. */
int plan_carry_out(const struct plan *plan, struct buf *out);

/* An engine that ran `program`, and gave it `next` by our flag, is now to run the first, and give it the
 * second. So no runtime that the operator chose is dropped. Any of them may be missing. */
struct chain {
    struct str program, next;
};
struct chain plan_chain(const struct plan *plan, struct chain old);
/* gVisor has room for one monitor. */
void plan_note_session(struct plan *plan, struct str old);
